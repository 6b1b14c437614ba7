"""Every parser gives a result or a short refusal for a fixed set of spoilt inputs."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("inputs", [100, pytest.param(2000, marks=[pytest.mark.heavy, pytest.mark.timeout(900)])])
def test_no_input_shows_a_fault(tmp_path, inputs):
    done = python("-m", "tools.fuzz", f"--seeded={inputs}", f"--keep={tmp_path}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_fuzzed_text_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "outside").write_text("A = 1\n")
    script = f"""
import tempfile
from tools.fuzz.fence import Fence
from tools.fuzz.targets import config
fence = Fence(tempfile.mkdtemp(dir="{tmp_path}"))
for text in (b"include command : touch {tmp_path}/ran", b"include : {tmp_path}/outside"):
    try:
        with fence.up():
            config(text)
    except Exception as error:
        print(error.cause)
"""
    said = python("-c", script).stdout.splitlines()
    assert [line.rpartition(": ")[2] for line in said] == ["not while fuzzing"] * 2
    assert not (tmp_path / "ran").exists()
