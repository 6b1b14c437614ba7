"""Workers as detached Ray actors, which hold their cores, memory and GPUs for as long as they live."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import msgspec

from roost.core.loans import Size
from roost.errors import RoostError
from roost.protocol.borrowing import ORDER_VARIABLE, OVERHEAD_MB, WORKER, Order, Sight, Source, Standing

NAMESPACE = "roost"
ANSWER_S = 1.0  # An actor that takes longer has yet to be placed.


def _holder() -> type:
    """Made in a function, so that it travels whole: Ray's own Python need not have Roost."""

    class Holder:
        def __init__(self, command: list[str], variables: dict[str, str]) -> None:
            import os
            import subprocess
            import tempfile

            self.said = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
            self.worker = subprocess.Popen(
                ["env", *command],  # It says why a Python cannot be run. An actor that raises takes that with it.
                env=os.environ | variables,
                stdin=subprocess.PIPE,  # The worker stops when that ends, as it does with the actor.
                stdout=self.said,
                stderr=self.said,
                start_new_session=True,
            )

        def standing(self) -> tuple[str, str]:
            if (status := self.worker.poll()) is None:
                return "running", ""
            self.said.seek(0)
            return "ended", " ".join(self.said.read()[-400:].split()) or f"it exited with status {status}"

    return Holder


class Ray:
    def __init__(self, source: Source, ray: Any) -> None:
        self._source, self._ray = source, ray

    def look(self, names: list[str]) -> Sight:
        ray = self._ray
        with self._connected():
            totals = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            room = [
                Size(int(it.get("CPU", 0)), (int(it.get("memory", 0)) >> 20) - OVERHEAD_MB, int(it.get("GPU", 0)))
                for it in totals
            ]
            asked = {name: actor.standing.remote() for name in names if (actor := self._actor(name))}
            answered = ray.wait(list(asked.values()), num_returns=len(asked), timeout=ANSWER_S)[0] if asked else []
            return Sight(room, {name: self._standing(it, it in answered) for name, it in asked.items()})

    def start(self, order: Order) -> None:
        with self._connected():
            self._ray.remote(_holder()).options(
                name=order.name,
                lifetime="detached",
                num_cpus=order.size.cpus,
                num_gpus=order.size.gpus,
                memory=(order.size.memory_mb + OVERHEAD_MB) << 20,
            ).remote([self._source.python, *WORKER, "tied"], {ORDER_VARIABLE: msgspec.json.encode(order).decode()})

    def stop(self, name: str) -> None:
        with self._connected():
            if actor := self._actor(name):
                self._ray.kill(actor)

    def _actor(self, name: str) -> Any:
        with contextlib.suppress(ValueError):
            return self._ray.get_actor(name)
        return None

    def _standing(self, answer: object, is_there: bool) -> Standing:
        try:
            return Standing(*self._ray.get(answer)) if is_there else Standing("waiting", "Ray has yet to place it")
        except self._ray.exceptions.ActorUnavailableError:
            return Standing("running")  # It may come back.
        except self._ray.exceptions.RayError as error:
            return Standing("ended", _gist(error))

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        address = self._source.address or "auto"
        try:
            if not self._ray.is_initialized():
                self._ray.init(address, namespace=NAMESPACE, logging_level=logging.ERROR, log_to_driver=False)
            yield
        except Exception as error:  # Ray raises many kinds.
            fix = "check that `ray status` works on the pool's server, or give --address"
            raise RoostError(f"Ray, at {address}: {_gist(error)}", fix=fix) from None


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[-300:] or type(error).__name__


def open_provider(source: Source) -> Ray:
    try:
        import ray
    except ImportError:
        fix = "install Roost with its extra, as in: pip install '.[ray]'"
        raise RoostError("Ray is not installed beside Roost", fix=fix) from None
    return Ray(source, ray)
