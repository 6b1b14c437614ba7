"""A whole pool in one process, repeatable from a seed: a while of faults and meddling, then peace until all is done.

Each seed has only some kinds of fault. With all at once, the drastic ones would hide what the mild ones can do.
"""

import contextlib
import gc
import logging
import os
import tempfile
import time
from collections import Counter
from random import Random
from unittest.mock import patch

from roost.classad import values
from roost.core import births
from roost.core.pool import Site
from roost.store.store import Store
from tests.simulation import faults, invariants, keeper, server
from tests.simulation.machine import Machine
from tests.simulation.timeline import Timeline
from tests.simulation.users import Users
from tests.support.core import OWNER

STORM_S = 80
DRAINED_WITHIN_S = 900


class World(logging.Handler):
    def __init__(self, seed, only_faults=None):
        super().__init__(logging.WARNING)
        self.random = Random(seed)
        self.counts = Counter()
        self.timeline = Timeline()
        self.nature = self.timeline.process  # It does whatever no process of the pool does.
        self.site = Site(
            name="n1", node="n1", owner=OWNER.user, down_after_s=9, lease_s=24, concurrency_limits={"licence": 2}
        )
        self.witness = invariants.Witness(self)
        self.users = Users(self)
        self.disk_full_until = 0.0  # The store's.
        self.stormy = True
        self._faults = self.random.sample(list(faults.WEIGHTS), self.random.randint(2, len(faults.WEIGHTS)))
        self._faults = only_faults or self._faults
        self._possible = {}  # For each mishap, whether this seed has it.

    def live(self):
        """Raises AssertionError, or whatever the code under test raised, if a promise is broken."""
        with tempfile.TemporaryDirectory(prefix="roost-simulation-") as self.folder, self._pretending():
            os.mkdir(spool := f"{self.folder}/spool")
            self.spool, self.store = spool, Store(":memory:", self.site)
            self.machines = {name: Machine(self, name, cpus) for name, cpus in (("n1", 2), ("n2", 2), ("n3", 3))}
            self.server = server.Server(self)
            try:
                self.timeline.run_for(1)
                self._storm()
                self._drain()
                self.witness.close_the_case()
            finally:
                self._end()
        return self

    def happens(self, mishap, chance):
        if mishap not in self._possible:
            self._possible[mishap] = self.random.random() < 0.7
        if happens := self.stormy and self._possible[mishap] and self.random.random() < chance:
            self.counts[mishap] += 1
            self.timeline.process.say(mishap)
        return happens

    def tempt_fate(self, moment, machine, chance):
        """A fault may strike this machine at once, since chance alone would seldom find so short a moment."""
        if self.happens(f"a fault strikes as {moment}", chance):
            self.nature.later(0, self._strike, machine)

    def some_machine(self):
        return self.random.choice(list(self.machines.values()))

    def local_delay_s(self):
        return self.random.choice([0.00005, 0.0005, 0.005])

    def disk_is_full(self):
        return self.timeline.now < self.disk_full_until

    def fail(self, error):
        """For errors that the server's own handlers would otherwise swallow."""

        def raise_it():
            raise error

        self.nature.later(0, raise_it)

    def emit(self, record):
        if record.exc_info and self.server.alive:
            self.fail(record.exc_info[1])

    def _strike(self, machine=None):
        (fault,) = self.random.choices(self._faults, [faults.WEIGHTS[it] for it in self._faults])
        machine = machine or self.some_machine()
        self.nature.say(fault.__name__, machine.name)
        if name := fault(self, machine):
            self.counts[f"fault: {name}"] += 1

    def _storm(self):
        random, users = self.random, self.users
        deeds = {self._strike: 12, users.submit: 12, users.meddle: 24, users.manage: 2, users.clear_the_way: 6}
        for deed in (deed for deed, times in deeds.items() for _ in range(times)):
            # They bunch together, so that one falls within the few milliseconds for which another is under way.
            self.nature.later(random.randrange(0, STORM_S, 2) + random.expovariate(random.choice([1, 200])), deed)
        self.timeline.run_for(STORM_S + 4)

    def _drain(self):
        self.stormy, self.server.fate = False, None
        if self.server.host.clock_error_s < 0:  # Otherwise a job that was to start in ten seconds would wait a day.
            self.server.host.clock_error_s = 0
        for _ in range(DRAINED_WITHIN_S // 4):
            self.users.clear_the_way()
            self.timeline.run_for(4)
            if not (unfinished := self._unfinished()):
                return
        raise AssertionError(f"it never finishes: {unfinished}")

    def _unfinished(self):
        machines = self.machines.values()
        return (
            {cluster: it.present() for cluster, it in self.store.pool.submissions.items()}
            or self.users.unanswered
            or [it.name for it in machines if not (it.worker.alive and it.worker.node.welcome)]
            or [task for it in machines for task in it.worker.node.tasks]
            or not self.server.alive
            or self.server.engine.standstill
            or self.store.outbox.waiting()
        )

    def _end(self):
        self.server.die()
        self.server.bury()
        for process in [process for machine in self.machines.values() for process in machine.keepers.values()]:
            process.die()
        self.store.close()

    @contextlib.contextmanager
    def _pretending(self):
        timeline, log = self.timeline, logging.getLogger("roost")
        stand_ins = [
            (time, "time", timeline.date),
            (time, "time_ns", lambda: int(timeline.date() * 1e9)),
            (time, "monotonic", lambda: timeline.now),
            (values, "_clock", timeline.date),
            (os, "fsync", lambda descriptor: None),
            (os, "fdatasync", lambda descriptor: None),
            (births, "SLICE", self.random.choice([4, births.SLICE])),
            (log, "handlers", [self]),
            (log, "propagate", False),
            *server.stand_ins(self),
            *keeper.stand_ins(timeline),
        ]
        with contextlib.ExitStack() as stack:
            for stand_in in stand_ins:
                stack.enter_context(patch.object(*stand_in))
            # The pool keeps a program's pace by a weak reference, so collection must not come at will.
            gc.disable()
            stack.callback(gc.enable)
            yield
