"""What each release has promised still holds. See docs/reference/stability.md, and `tools.release`."""

import json
import re
import sys

import pytest

from tests.support.pool import base_environment
from tests.support.shell import Shell
from tools.release import FOLDER, stored, surface

RELEASES = sorted(it.parent for it in FOLDER.glob("*/names.txt"))


@pytest.fixture(params=RELEASES, ids=lambda it: it.name)
def release(request):
    return request.param


def batches(sh):
    listed = json.loads(sh("roost jobs --json").stdout)
    return {
        it["name"]: {key: it[key] for key in ("waiting", "held", "succeeded", "failed") if it[key]} for it in listed
    }


def test_its_pool_opens_and_runs_and_no_stable_name_is_gone(release):
    with stored.opened(release / "pool") as sh:
        found = batches(sh)
        del found["dag"]  # It carries on by itself.
        assert found == {
            "items": {"succeeded": 2, "failed": 1},
            "script": {"succeeded": 1},
            "held": {"held": 1},
            "array": {"waiting": 3},
            "after": {"waiting": 1},
        }
        assert "resources_max.walltime = 01:00:00" in sh("qstat -Qf slow").stdout
        assert [it["expires_at"] for it in json.loads(sh("roost access --json").stdout)["invitations"]] == [None]

        stored.finish(sh)
        assert sh.read("copy.txt") == "one\n"
        assert sh.read("all.txt").splitlines() == ["1 slow", "2 slow", "3 slow"]
        assert sh.read("steps.txt").split() == ["a", "b", "c"]

        promised = surface.from_text((release / "names.txt").read_text(encoding="utf-8"))
        assert surface.to_text(promised - surface.names(sh)) == ""


def test_its_program_runs(release, tmp_path):
    sh = Shell(tmp_path, base_environment(tmp_path), stored.PATIENCE_S)
    assert sh(f'"{sys.executable}" "{release}/program.py"').stdout == "ok\n"


def test_its_pool_names_no_folder_of_a_machine(release):
    text = "".join(it.read_text(encoding="utf-8") for it in (release / "pool").rglob("*") if it.is_file())
    assert set(re.findall(r"""(?<=[\s"'=:])/\w[\w/]*""", text)) <= {"/bin", "/bin/sh", "/usr/bin", "/dev/null"}
    assert set(re.findall(r'"(?:owner|made_by)":"(.*?)"', text)) == {"@USER@"}
