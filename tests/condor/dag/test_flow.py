"""Random DAGs with random results, and no processes."""

from random import Random

import pytest

from roost.condor.dag.flow import JOB, POST, PRE, Flow, Result, State
from roost.condor.dag.graph import Dag, Node, Script
from roost.condor.dag.progress import Progress, Recorder


def random_dag(chance):
    dag = Dag()
    for number in range(12):
        scripts = {step: Script(["x"]) for step in (PRE, POST) if chance.random() < 0.3}
        dag.nodes[str(number)] = node = Node(number, str(number), "", "", "", scripts=scripts, pre_skip=2)
        node.retries, node.noop = chance.randrange(3), chance.random() < 0.1
    nodes = list(dag.nodes.values())
    for cut in (chance.randrange(2, 11) for _ in range(6)):
        dag.link(chance.sample(nodes[:cut], 2), chance.sample(nodes[cut:], 2), False, "")
    return dag


def parents(node):
    return [it for link in node.incoming for it in link.parents]


@pytest.mark.parametrize("seed", range(100))
def test_a_manager_that_starts_again_at_every_step_repeats_and_skips_nothing(seed):
    chance = Random(seed)
    dag = random_dag(chance)
    flow = Flow(dag, {})
    while flow.wanted:
        again = Flow(dag, dict(flow.results))
        assert (again.states, again.tries, set(again.wanted)) == (flow.states, flow.tries, set(flow.wanted))
        flow.wanted.rotate(chance.randrange(12))
        node, step = flow.wanted.pop()
        assert flow.key(node, step) not in flow.results
        assert all(flow.states[it.number] == State.DONE for it in parents(node))
        flow.record(node, step, Result(chance.choice([0, 0, 0, 1, 2])))
    for node in dag.nodes.values():
        state = flow.states[node.number]
        if any(flow.states[it.number] != State.DONE for it in parents(node)):
            assert state == State.FUTILE
            continue
        pre, job, post = (flow.results.get(flow.key(node, it), Result(0)).code for it in (PRE, JOB, POST))
        succeeded = pre == 2 or (pre == 0 and (post if POST in node.scripts else job) == 0)
        assert state == (State.DONE if succeeded else State.ERROR)
        assert succeeded or flow.tries[node] == node.retries
    assert flow.exit_code == (State.ERROR in flow.states)


def test_a_progress_file_that_is_torn_anywhere_keeps_its_whole_lines_and_can_go_on(tmp_path):
    path = tmp_path / "progress"
    (progress := Progress(1, "id", "secret", [])).create(str(path))
    recorder = Recorder(str(path), progress)
    for name in "AB":
        recorder.add((name, 0, JOB), Result(0, "", 2, (0,)))
    recorder.save()
    whole = path.read_bytes()
    for size in range(progress.size, len(whole) + 1, 5):
        path.write_bytes(whole[:size])
        recorder = Recorder(str(path), Progress.read(str(path)))
        recorder.add(("C", 0, JOB), Result(0, "", 3, (0,)))
        recorder.save()
        names = [name for name, _, _ in Progress.read(str(path)).results]
        assert names == [*"AB"[: whole[:size].count(b"\n") - 1], "C"]
