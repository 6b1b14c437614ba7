"""What befalls a pool. Each returns the name under which it is counted, or None if it is counted when it strikes."""

SPANS_S = [0.5, 5, 12, 20, 35, 50]  # On both sides of the time after which a node is down, and of the lease.


def kill_server(world, machine):
    world.server.die()
    return "the server dies between steps"


def doom_server(world, machine):
    world.server.fate = world.random.choice(["before a commit", "within a commit", "after a commit"])


def fill_disk(world, machine):
    world.disk_full_until = world.timeline.now + world.random.choice(SPANS_S)
    return "the store's disk is full"


def freeze_server(world, machine):
    world.server.freeze_for(world.random.choice(SPANS_S))
    return "the server freezes"


def cut_connections(world, machine):
    """Either end may learn of it much later than the other."""
    for pipe in (pipe for cable in machine.cables for pipe in cable):
        world.counts["fault: a message is lost"] += pipe.cut(world.random.choice([0, 0, 1, 15]))
    machine.cables = []
    return "connections are cut"


def partition(world, machine):
    machine.cut_off_until = max(machine.cut_off_until, world.timeline.now + world.random.choice(SPANS_S))
    return "a node is cut off"


def kill_worker(world, machine):
    machine.restart_worker(world.random.choice([0.05, 0.05, *SPANS_S]))
    return "a worker dies"


def freeze_worker(world, machine):
    machine.worker.freeze_for(world.random.choice(SPANS_S))
    return "a worker freezes"


def stop_worker(world, machine):
    world.witness.excuse(machine)
    machine.worker.later(0, machine.worker.leave, world.random.choice(SPANS_S))
    return "a worker is shut down"


def kill_helper(world, machine):
    machine.worker.helper.die()
    return "a file helper dies"


def kill_keeper(world, machine):
    if not machine.keepers:
        return None
    world.witness.excuse(machine)
    world.random.choice(list(machine.keepers.values())).die()
    return "a keeper dies"


def terminate_keeper(world, machine):
    if not machine.keepers:
        return None
    world.witness.excuse(machine)
    keeper = world.random.choice(list(machine.keepers.values()))
    keeper.later(0, keeper.terminate)
    return "a keeper is sent SIGTERM"


def freeze_keeper(world, machine):
    if not machine.keepers:
        return None
    world.witness.excuse(machine)
    keeper = world.random.choice(list(machine.keepers.values()))
    keeper.was_frozen = True
    keeper.freeze_for(world.random.choice(SPANS_S))
    return "a keeper freezes"


def reboot(world, machine):
    world.witness.excuse(machine)
    cut_connections(world, machine)
    machine.restart_worker(world.random.choice(SPANS_S))
    for keeper in list(machine.keepers.values()):
        keeper.die()
    if machine is world.server.host:
        world.server.die()
    return "a node reboots"


def jump_clock(world, machine):
    jump_s = world.random.choice([-1, 1]) * world.random.choice([2, 40, 3600, 86400])
    machine.clock_error_s += jump_s
    return f"a clock jumps {'forward' if jump_s > 0 else 'back'}"


WEIGHTS = {
    kill_server: 1,
    doom_server: 3,
    fill_disk: 0.5,
    freeze_server: 1,
    cut_connections: 4,
    partition: 3,
    kill_worker: 2,
    freeze_worker: 1,
    stop_worker: 0.5,
    kill_helper: 1,
    kill_keeper: 1,
    terminate_keeper: 0.5,
    freeze_keeper: 0.5,
    reboot: 1,
    jump_clock: 1,
}
