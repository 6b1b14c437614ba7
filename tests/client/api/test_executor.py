"""Functions as jobs."""

import concurrent.futures
import os
import threading
import time
from pathlib import Path

import cloudpickle
import pytest

import roost


@pytest.fixture(autouse=True)
def functions_travel_by_value(request):
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)


def until_go():
    while not os.path.exists("go"):
        time.sleep(0.05)
    return "went"


def fail(error):
    raise error


def test_results_and_exceptions_come_back(pool, capsys):
    with roost.Executor(pool) as executor:
        squares = executor.map(lambda a, b: a * b, range(5), range(5), chunksize=3)
        printed = executor.submit(print, "said", end="!")
        raised = executor.submit(fail, KeyError("lost"))
        unpicklable = executor.submit(lambda: fail(ValueError(threading.Lock())))
        killed = executor.submit(lambda: os.kill(os.getpid(), 9))
    assert (list(squares), printed.result(0)) == ([0, 1, 4, 9, 16], None)
    assert "said!" in capsys.readouterr().err
    assert repr(raised.exception(0)) == "KeyError('lost')"
    assert ", in fail\n" in str(raised.exception().__cause__)
    assert "cannot be pickled: ValueError" in str(unpicklable.exception(0))
    assert "killed by signal 9" in str(killed.exception(0))
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(print)


def test_waiting_calls_can_be_cancelled_and_running_ones_cannot(pool, sh):
    executor = roost.Executor(pool, cpus=2)
    try:
        running = [executor.submit(until_go) for _ in range(3)]
        waiting = [executor.submit(lambda: Path("ran").touch()) for _ in range(3)]
        sh.until(lambda: all(it.running() for it in running), "the pool to fill")
        assert (running[0].cancel(), waiting[0].cancel(), waiting[0].cancel()) == (False, True, True)
        executor.shutdown(wait=False, cancel_futures=True)
        assert concurrent.futures.wait(waiting, 60).done == set(waiting)
        assert all(it.cancelled() for it in waiting)
    finally:
        Path("go").touch()
        executor.shutdown()
    assert [it.result(0) for it in running] == ["went"] * 3
    assert not Path("ran").exists()


def test_a_node_without_the_interpreter_fails_the_call(pool):
    with roost.Executor(pool, python="/no/such/python") as executor:
        assert "/no/such/python" in str(executor.submit(print).exception(60))


def test_an_interrupt_stops_the_calls(pool):
    with pytest.raises(KeyboardInterrupt), roost.Executor(pool) as executor:
        call = executor.submit(until_go)
        raise KeyboardInterrupt
    assert "interrupted" in str(call.exception(0))


@pytest.mark.heavy
def test_calls_and_modules_reach_a_node_that_shares_no_disk(new_pool, tmp_path, monkeypatch):
    pool = new_pool().up("head", "--no-worker", "--listen", "127.0.0.1:0")
    pool.home("far").mkdir()
    (pool.home("far") / "roost.toml").write_text('filesystem_domain = "elsewhere"\n')
    pool.join("far")
    monkeypatch.chdir(tmp_path)
    Path("helper.py").write_text("import os\nwhere = os.getcwd()\n")
    with roost.Executor(roost.connect(pool.home()), inputs=["helper.py"]) as executor:
        where, size = executor.submit(lambda data: (__import__("helper").where, len(data)), bytes(10**6)).result(60)
    assert Path(where).is_relative_to(pool.home("far")) and size == 10**6
