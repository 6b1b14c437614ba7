import contextlib
import os
import subprocess

import pytest

from roost.cli.processes import MARK, members
from roost.home import Home

UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


@contextlib.contextmanager
def daemon(home, *prefix, setup="true"):
    """It does not exec once it is ready, as it would have no environment meanwhile."""
    command = [
        *prefix,
        "sh",
        "-c",
        f"{setup} && echo ready && read line",
    ]
    env = {**os.environ, MARK: home.path}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if process.stdout.readline() != b"ready\n":
            pytest.skip("this user cannot make mount namespaces")
        yield process.pid


def test_a_home_with_the_same_path_in_another_mount_namespace_is_another_home(tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    with daemon(home) as ours, daemon(home, *UNSHARE, setup=f"mount -t tmpfs none {home.path}"):
        assert [process.pid for process in members(home)] == [ours]


def test_the_processes_of_a_deleted_home_are_still_found(tmp_path):
    home = Home(tmp_path / "gone")
    with daemon(home) as ours:
        assert [process.pid for process in members(home)] == [ours]
