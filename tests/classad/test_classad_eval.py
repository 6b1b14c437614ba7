"""`classad_eval` as a user runs it, and the reference page, whose examples and function list are checked."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from roost.classad.functions.table import FUNCTIONS

PAGE = (Path(__file__).parents[2] / "docs/reference/classads.md").read_text()


def classad_eval(*arguments, cwd=None):
    command = [Path(sys.executable).with_name("classad_eval"), *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(("line", "output"), re.findall(r"^\$ classad_eval (.*)\n((?:[^$`].*\n)*)", PAGE, re.MULTILINE))
def test_the_examples_in_the_reference(line, output):
    assert classad_eval(*shlex.split(line)) == (0, output, "")


def test_the_reference_lists_every_function():
    section = PAGE.partition("## Functions")[2].partition("\n## ")[0]
    assert {function.name for function in FUNCTIONS.values()} <= set(re.findall(r"`(\w+)", section))


def test_files_replace_the_context_and_may_be_in_any_format(tmp_path):
    (tmp_path / "job").write_bytes(b'\xef\xbb\xbfWant = 2\r\nCmd = "\xff"\r\n\r\nWant = 9\r\n')
    (tmp_path / "slot").write_text('[{"Cpus": 4}]')
    arguments = ["x = 1", "-f", "job", "-target-file", "slot", "Cpus - Want", "-q", "-debug", "x"]
    output = '[ Cmd = "\\377"; Want = 2 ]\n[ Cpus = 4 ]\n2\nundefined\n'
    assert classad_eval(*arguments, cwd=tmp_path) == (0, output, "x = undefined\n")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 255, "nothing to evaluate"),
        (["-quite", "1"], 255, "did you mean -quiet?"),
        (["-file"], 255, "needs PATH"),
        (["-file", "absent", "1"], 1, "absent: No such file"),
        (["-file", "bad", "1"], 1, "bad:2: cannot read 'b ='"),
        (["a = "], 1, "expected a value"),
        (['"\\d" +'], 1, '"\\d" +'),
    ],
)
def test_faults(tmp_path, arguments, status, words):
    (tmp_path / "bad").write_text("a = 1\nb = \n")
    result = classad_eval(*arguments, cwd=tmp_path)
    assert result[:2] == (status, "")
    assert words in result[2]
    assert "Traceback" not in result[2]
