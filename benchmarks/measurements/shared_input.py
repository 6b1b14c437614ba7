"""An input that many jobs share should cross the network once for each worker."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from benchmarks.bench import CORES, Bench
from benchmarks.measurements.large_input import comparing_job, write_noise
from benchmarks.pool import LISTEN, NO_WORKER, cores, running_pool
from benchmarks.processes import MB
from benchmarks.results import FLAT, Figure, Goal, Result, expect
from roost.settings import split_address

WORKERS = 2


def measure(bench: Bench) -> Result:
    jobs, size_mb = bench.scaled(40, least=8), bench.scaled(20)
    received = Figure("sent to the workers", "MB", bench.repeat(lambda: _received_mb(jobs, size_mb), 1))
    return Result(
        f"{jobs} jobs on {WORKERS} workers share an input of {size_mb} MB. A proxy counts the bytes on the wire.",
        [received],
        [Goal("copies for each worker", received.median / size_mb / WORKERS, "x", "at most", FLAT)],
    )


def _received_mb(jobs: int, size_mb: int) -> float:
    with contextlib.ExitStack() as cleanup, running_pool(NO_WORKER, LISTEN) as pool:
        proxy = cleanup.enter_context(_counting_proxy(split_address(pool.info()["address"])))
        for number in range(WORKERS):
            via = f"--via=127.0.0.1:{proxy.server_address[1]}"
            pool.add_node(f"worker-{number}", "join", pool.invite(), via, *cores(CORES))
        write_noise(source := pool.folder / "input", size_mb)
        pool.run_jobs(comparing_job(source), jobs)
        hosts = {slot.partition("@")[2] for slot in pool.run("condor_history", "-af", "LastRemoteHost").split()}
        expect("workers that ran jobs", len(hosts), WORKERS)
        return sum(proxy.returned) / MB


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    target: tuple[str, int]
    returned: list[int]  # The sizes of the blocks that went back to callers.


class _Carrier(socketserver.BaseRequestHandler):
    server: _Proxy

    def handle(self) -> None:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(self.server.target) as target:
            outward = threading.Thread(target=_copy, args=(self.request, target, []), daemon=True)
            outward.start()
            _copy(target, self.request, self.server.returned)
            outward.join()


def _copy(source: socket.socket, target: socket.socket, sizes: list[int]) -> None:
    with contextlib.suppress(OSError):
        while block := source.recv(1 << 20):
            sizes.append(len(block))
            target.sendall(block)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _counting_proxy(target: tuple[str, int]) -> Iterator[_Proxy]:
    with _Proxy(("127.0.0.1", 0), _Carrier) as proxy:
        proxy.target, proxy.returned = target, []
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
