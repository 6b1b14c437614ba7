"""A client of `roost web`, as a script would be, and a real browser."""

import contextlib
import json
import shutil
import urllib.error
import urllib.request
from typing import NamedTuple
from urllib.parse import urlencode

QUIET_CHROMIUM = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Site:
    def __init__(self, url):
        self.url = url.strip()
        self.address, _, self.key = self.url.partition("/#key=")

    def request(self, path, method="GET", *, key=None, timeout=60, **headers):
        """An empty `key` sends none."""
        key = self.key if key is None else key
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        request = urllib.request.Request(self.address + path, headers=headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, dict(response.headers), response.read().decode())

    def get(self, path, **parameters):
        reply = self.request(f"/api/v1/{path}?{urlencode(parameters)}")
        assert reply.status == 200, reply.text
        return reply.json

    def post(self, path, **headers):
        return self.request(f"/api/v1/{path}", "POST", **headers)

    def ids(self, kind, **parameters):
        """Of every page."""
        found = []
        while True:
            page = self.get(kind, **parameters)
            found += [it["id"] for it in page[kind]]
            if page["next"] is None:
                return found
            parameters["start"] = page["next"]


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium, so that `chromium` is on PATH"
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM.split())) as browser,
    ):
        yield browser
