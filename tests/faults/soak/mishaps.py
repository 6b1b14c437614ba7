"""The faults. Each strikes one machine, lasts a while, and is undone; faults on different machines overlap."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.faults.lab import send

DOWN_AFTER_S, LEASE_S = 15, 25
BRIEF_S, LONG_S = 6, 40  # Within the lease, and past it and its margin.


def kill(role):
    def strike(machine):
        send(machine.processes(role)[-1:], signal.SIGKILL)

    return strike


def freeze(seconds, *roles):
    def strike(machine):
        with machine.frozen(*roles):
            time.sleep(seconds)

    return strike


def partition(seconds):
    def strike(machine):
        with machine.cut_off():
            time.sleep(seconds)

    return strike


def cut_transfers(machine):
    """Slow enough that what is under way is still under way when its connection goes."""
    with machine.slowed("200kbit"):
        time.sleep(BRIEF_S * 2)
        kill("relay" if machine is not machine.lab.head else "server")(machine)


def reboot(machine):
    machine.reboot()


# Each with its weight.
ON_A_WORKER = {
    "worker killed": (3, kill("worker")),
    "relay killed": (2, kill("relay")),
    "keeper killed": (3, kill("keeper")),
    "file helper killed": (1, kill("files")),
    "node rebooted": (2, reboot),
    "brief partition": (2, partition(BRIEF_S)),
    "partition past the lease": (2, partition(LONG_S)),
    "brief freeze": (1, freeze(BRIEF_S, "worker", "relay", "keeper")),
    "freeze past the lease": (1, freeze(LONG_S, "worker", "relay")),
    "transfers cut": (1, cut_transfers),
}
ON_THE_HEAD = {
    "server killed": (8, kill("server")),
    "head's worker killed": (3, kill("worker")),
    "file helper killed": (2, kill("files")),
    "head rebooted": (1, reboot),
    "server frozen briefly": (2, freeze(BRIEF_S, "server")),
    "server frozen past the lease": (1, freeze(LONG_S, "server")),
    "transfers cut": (2, cut_transfers),
}


class Mishaps:
    def __init__(self, head, workers, chance):
        self.counts = Counter()
        self._head, self._workers, self._chance = head, workers, chance
        self._busy = {machine: threading.Lock() for machine in (head, *workers)}
        self._threads = ThreadPoolExecutor(len(self._busy))
        self._struck = []

    def step(self):
        machine = self._head if self._chance.random() < 0.25 else self._chance.choice(self._workers)
        table = ON_THE_HEAD if machine is self._head else ON_A_WORKER
        [name] = self._chance.choices(list(table), [weight for weight, _ in table.values()])
        if self._busy[machine].acquire(blocking=False):
            self.counts[name] += 1
            print(time.strftime("%T"), f"{machine.name}: {name}", flush=True)
            self._struck.append(self._threads.submit(self._strike, table[name][1], machine))

    def _strike(self, strike, machine):
        try:
            strike(machine)
        finally:
            self._busy[machine].release()

    def heal(self):
        """Return when every fault is over. One that could not be made or undone raises its error here."""
        self._threads.shutdown()
        for future in self._struck:
            future.result()
