import pytest

pytestmark = pytest.mark.clients


def test_a_diamond_with_a_retry_and_a_dag_inside(user):
    user.run_example("pycondor")
    first, *sides, last = user.sh.read("order.txt").split()
    assert (first, sorted(sides), last) == ("top", ["inner", "left"], "bottom")
    # Two DAGs and four steps succeed, and one step fails first.
    assert sorted(user.history("ExitCode")) == ["0"] * 6 + ["1"]


def test_a_job_with_several_argument_lists(user):
    job = 'pycondor.Job("say", "/bin/echo", output=".", log=".").add_arg("a", name="a").add_arg("b c", name="b")'
    user.sh("python", stdin=f"import pycondor\n{job}.build_submit(fancyname=False)")
    assert user.history("ExitCode") == ["0", "0"]
    assert (user.sh.read("say_a.output"), user.sh.read("say_b.output")) == ("a\n", "b c\n")
