"""A whole pool in one process, repeatable from a seed: the real core, scheduler, store and worker logic, with a pretend
clock, network and programs, and with faults between any two steps."""

from random import Random

from roost.core import attempts, effects, leases
from roost.core.reports import Ended, Started
from roost.protocol import link
from roost.server.launching import Launcher
from tests.simulation import invariants, users
from tests.simulation.machine import Machine
from tests.support.core import Core, offer


class World:
    def __init__(self, seed):
        self.random = Random(seed)
        self.core = Core(down_after_s=6, lease_s=20, concurrency_limits={"licence": 2})
        self.launcher = Launcher(self.core.pool)
        self.heartbeat_s = leases.heartbeat_s(self.core.site)
        self.faulty = True
        self.accepted = []
        self.tasks_started = set()
        self.machines = {}
        self.machines = {name: Machine(self, name, offer(FileSystemDomain=name)) for name in ("n1", "n2", "n3")}
        self._posted = {}

    @property
    def now(self):
        return self.core.now

    def happens(self, chance):
        return self.faulty and self.random.random() < chance

    def duration_s(self, task):
        """A submission's jobs are mostly alike, so that short ones are held ready."""
        return Random(task[0] if self.random.random() < 0.9 else task[1]).choice([0.002, 0.002, 0.2, 3, 30])

    def run(self, steps):
        def some_machine():
            return self.random.choice(list(self.machines.values()))

        deeds = {
            lambda: self.pass_time(self.random.choice([0.01, 0.01, 0.1, 1, 2])): 60,
            lambda: self.hear(some_machine()): 120,
            lambda: some_machine().receive(): 120,
            lambda: some_machine().dial(): 30,
            self.commit: 120,
            lambda: users.submit(self): 8,
            lambda: users.meddle(self): 15,
            lambda: users.manage(self): 2,
            lambda: users.patrol(self): 3,
            lambda: users.clear_the_way(self): 2,
            self.crash_server: 1,
            lambda: some_machine().hang_up(): 2,
            lambda: some_machine().restart_worker(): 1,
            lambda: some_machine().reboot(): 0.5,
            lambda: (it := some_machine()).keepers and it.kill_keeper(self.random.choice(list(it.keepers))): 0.5,
            lambda: setattr(some_machine(), "cut_off", self.random.random() < 0.4): 2,
        }
        for deed in self.random.choices(list(deeds), list(deeds.values()), k=steps):
            deed()

    def heal_and_drain(self):
        self.faulty = False
        for round_ in range(5000):
            for machine in self.machines.values():
                machine.cut_off = False
                machine.dial()
                while machine.outbound or machine.inbound:
                    self.hear(machine)
                    self.commit()
                    machine.receive()
            if round_ % 5 == 0:
                users.clear_the_way(self)
            self.commit()
            if not self.core.pool.submissions and not any(it.worker.tasks for it in self.machines.values()):
                return
            self.pass_time(1)
        raise AssertionError(f"these never finished: {invariants.snapshot(self.core.pool)['submissions']}")

    def pass_time(self, seconds):
        self.commit()
        self.core.pass_time(seconds)
        for machine in self.machines.values():
            machine.work(seconds)
        leases.on_tick(self.core.step)
        invariants.no_job_runs_twice_at_once(self.machines.values())

    # The server's part, without its sockets

    def crash_server(self):
        self.core.restart()
        self.launcher, self._posted = Launcher(self.core.pool), {}
        for machine in self.machines.values():
            machine.hang_up()

    def hear(self, machine):
        if machine.cut_off or not machine.outbound:
            return
        for message in machine.outbound.pop(0):
            if isinstance(message, link.Hello):
                self._greet(machine, message)
            elif machine.greeted:
                self._hear(machine, message)

    def _greet(self, machine, hello):
        self.commit(may_crash=False)
        if machine.worker.linked:
            keep = leases.on_connected(
                self.core.step, machine.name, hello.offer, hello.waiting, hello.started, hello.ended
            )
            machine.greeted = True
            self._post(machine.name, link.Welcome(machine.name, self.heartbeat_s, self.core.site.lease_s, keep))

    def _hear(self, machine, message):
        step = self.core.step
        leases.on_heard(step, step.pool.nodes[machine.name])
        match message:
            case Started():
                attempts.on_started(step, machine.name, message)
            case Ended():
                attempts.on_ended(step, machine.name, message)
            case link.Delivered(task, trouble):
                attempts.on_delivered(step, machine.name, task, trouble)
            case link.Heartbeat():
                self._post(machine.name, link.Renew())

    def commit(self, may_crash=True):
        core = self.core
        new = [it.cluster for it in core.step.new_submissions]
        done = core.commit()
        self.accepted += new
        invariants.nothing_is_booked_twice(core.pool)
        if self.happens(0.02):
            invariants.the_store_equals_memory(core)
        if may_crash and done and self.happens(0.01):
            self.crash_server()
            return
        for effect in done:
            self._carry_out(effect)
        posted, self._posted = self._posted, {}
        for name, messages in posted.items():
            self.machines[name].inbound.append(messages)

    def _carry_out(self, effect):
        if isinstance(effect, effects.HangUp):
            self.machines[effect.node].hang_up()
        elif isinstance(effect, effects.Tell):
            self._post(effect.node, effect.order)
        elif isinstance(effect, effects.Begin | effects.Deliver) and (addressed := self.launcher.message(effect)):
            self._post(*addressed)

    def _post(self, name, message):
        if self.machines[name].greeted:
            self._posted.setdefault(name, []).append(message)

    # What the machines tell us

    def on_hung_up(self, machine):
        if machine.greeted:
            machine.greeted = False
            self._posted.pop(machine.name, None)
            if node := self.core.pool.nodes.get(machine.name):
                leases.on_disconnected(node)

    def on_started(self, task):
        assert task not in self.tasks_started, "an attempt's number was used twice"
        self.tasks_started.add(task)

    def on_delivery(self, chore, trouble):
        job = self.core.pool.find(*chore.task[:2])
        assert chore.archive == repr(chore.task).encode()
        assert job is None or job.attempts == chore.task[2], "a stale attempt delivered its outputs"
