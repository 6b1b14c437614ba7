"""The HTTP side: a table of routes, each a plain function of a connection and its parameters, run in a thread."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from typing import Any, TypeVar, get_type_hints

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

from roost.client.connection import Connection
from roost.errors import InputError, RefusedError, RoostError, shorten
from roost.home import Home
from roost.web import guard, jobs, metrics, output, overview
from roost.web.overview import Json, Query
from roost.web.watch import Watch

T = TypeVar("T")

API = "/api/v1"
ROUTES: dict[tuple[str, str], Callable[[Connection, Any], Json]] = {
    ("GET", "/pool"): overview.pool,
    ("GET", "/trend"): overview.trend,
    ("GET", "/users"): overview.users,
    ("GET", "/batches"): jobs.batches,
    ("GET", "/jobs"): jobs.jobs,
    ("GET", "/jobs/{id}"): jobs.job,
    ("GET", "/jobs/{id}/why"): jobs.why,
    ("GET", "/jobs/{id}/output"): output.output,
    ("GET", "/jobs/{id}/dag"): jobs.dag,
    ("POST", "/jobs/{id}/{action:hold|release|remove}"): jobs.act,
}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
STATUSES = {"invalid": 400, "no_key": 401, "denied": 403, "unknown_job": 404, "wrong_state": 409, "too_large": 413}
PATIENCE_S = 3
SILENCE_S = 120


class Orders(msgspec.Struct):
    """What `roost web` hands to the process that it starts."""

    key: str
    metrics_key: str
    names: list[str]  # The host names under which the page is served.


class Changes(Query):
    after: str = ""


class Site:
    def __init__(self, home: Home, orders: Orders, watch: Watch) -> None:
        self._home, self._orders, self._watch = home, orders, watch
        self.app = app = web.Application(middlewares=[self._guarded])
        for file in (files("roost.web") / "page").iterdir():  # Read now, since an upgrade may replace them.
            if kind := TYPES.get(file.name.rpartition(".")[2]):
                app.router.add_get(f"/{file.name.removesuffix('index.html')}", partial(_file, file.read_bytes(), kind))
        for (method, path), function in ROUTES.items():
            app.router.add_route(method, API + path, partial(self._route, function))
        app.router.add_get(f"{API}/changes", self._changes)
        app.router.add_get("/metrics", self._metrics)

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            guard.check_host(request, self._orders.names)
            response = await handler(request)
        except web.HTTPClientError as error:
            response = _refusal(error.status, "no_route", RoostError(f"there is no such route for {request.method}"))
        except RoostError as error:
            code = (
                error.code
                if isinstance(error, RefusedError)
                else "invalid"
                if isinstance(error, InputError)
                else "away"
            )
            response = _refusal(STATUSES.get(code, 503), code, error)
        response.headers.update(guard.HEADERS)
        return response

    def _admit(self, request: web.Request, kind: type[T], *other_keys: str) -> T:
        guard.check_site(request)
        guard.check_key(request, self._orders.key, *other_keys)
        if request.body_exists:
            raise InputError("no route takes a body", fix="put the parameters in the query string")
        try:
            return msgspec.convert({**request.query, **request.match_info}, kind, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InputError(f"cannot read the parameters: {shorten(str(error))}") from None

    def _ask(self, work: Callable[[Connection], T]) -> Awaitable[T]:
        def connected() -> T:
            with Connection(self._home, start=False, patience_s=PATIENCE_S, silence_s=SILENCE_S) as connection:
                return work(connection)

        return asyncio.to_thread(connected)

    async def _route(self, function: Callable[[Connection, Any], Json], request: web.Request) -> web.Response:
        query = self._admit(request, get_type_hints(function)["query"])
        return web.json_response(await self._ask(lambda connection: function(connection, query)))

    async def _changes(self, request: web.Request) -> web.Response:
        return web.json_response({"mark": await self._watch.change(self._admit(request, Changes).after)})

    async def _metrics(self, request: web.Request) -> web.Response:
        self._admit(request, Query, self._orders.metrics_key)
        encode, kind = choose_encoder(request.headers.get("Accept", ""))
        body = await self._ask(lambda connection: encode(metrics.Pool(connection)))
        return web.Response(body=body, headers={"Content-Type": kind})


async def _file(body: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8")


def _refusal(status: int, code: str, error: RoostError) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == STATUSES["no_key"] else {}
    body = {"error": {"code": code, "cause": error.cause, "fix": error.fix}}
    return web.json_response(body, status=status, headers=headers)
