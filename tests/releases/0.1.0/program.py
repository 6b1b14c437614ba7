"""A program written for Roost 0.1.0. It must run unchanged on every later release, so do not edit it."""

from pathlib import Path

import roost

with roost.temporary_pool(cpus=2, memory_mb=2048) as pool:
    (node,) = pool.nodes()
    assert (node.up, node.cpus, node.free_cpus, node.memory_mb, node.gpus) == (True, 2, 2, 2048, 0)

    script = 'echo "$GREETING $ROOST_INDEX $ROOST_ITEM_word"; test -e {word}'
    Path("one").touch()
    batch = pool.sweep(["sh", "-c", script], [{"word": "one"}, {"word": "two"}], env={"GREETING": "hi"}, max_running=1)
    statuses = {it.job.index: it for it in roost.as_completed(batch, timeout=60)}
    assert (statuses[0].ok, statuses[0].stdout(), statuses[0].node) == (True, "hi 0 one\n", node.name)
    assert (statuses[1].state, statuses[1].exit_code, statuses[1].signal) == ("failed", 1, None)
    progress = batch.wait(timeout=60)
    assert (progress.size, progress.succeeded, progress.failed, progress.ok) == (2, 1, 1, False)
    assert [it.job for it in batch.failures()] == [batch[1]] == [pool.job(f"{batch.id}.1")]

    Path("two").touch()
    again = batch.retry()
    copy = pool.submit(["cp", "two", "three"], inputs=["two"], after=again, cpus=1, memory_mb=100, time_s=60)
    assert copy.wait(timeout=60).ok
    assert Path("three").exists()

    held = pool.submit(["true"], held=True, name="later", queue="batch", output=None)
    assert held.status().state == "held"
    assert [(it.batch.id, it.held) for it in pool.batches()] == [(held.batch.id, 1)]
    assert (held.remove("not needed"), held.wait(timeout=60).state) == (1, "removed")

    with roost.connect(pool.home) as same, roost.Executor(same) as executor:
        assert executor.submit(pow, 2, 10).result() == 1024

    try:
        pool.batch(999)
    except roost.RoostError:
        print("ok")
