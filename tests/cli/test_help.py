"""Every command's --help, and completion in real shells."""

import contextlib
import os
import re
import shutil
import sys
from importlib.metadata import distribution

import pytest

from roost.cli.main import SUBCOMMANDS
from tests.support.pool import base_environment
from tests.support.shell import Shell
from tests.support.terminal import Terminal

SCRIPTS = {it.name: it for it in distribution("roost").entry_points if it.group == "console_scripts"}
SHELLS = {
    "bash": ("bash --norc", 'eval "$(roost completion bash)"'),
    "zsh": ("zsh -f", 'autoload compinit; compinit -uD; eval "$(roost completion zsh)"'),
    "fish": ("fish --no-config", "set fish_autosuggestion_enabled 0; roost completion fish | source"),
}
COMPLETIONS = {
    "doc": "doctor",
    "logs --fo": "logs --follow",
    "watch 12 --on": "watch 12 --once",
    "usage --by g": "usage --by group",
    "usage --by=g": "usage --by=group",
    "service unin": "service uninstall",
    "run my": "run my.sub",
    "submit --each-line my": "submit --each-line my.sub",
    "import t": "import torque",
    "jobs my": "jobs my",
}


@pytest.mark.parametrize("command", [*SCRIPTS, *(f"roost {it.name}" for it in SUBCOMMANDS)])
def test_help_says_what_a_command_is_for_fits_the_terminal_and_starts_nothing(command, capsys, monkeypatch, tmp_path):
    words = command.split()
    monkeypatch.setattr(sys, "argv", [*words, "--help"])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "60")
    with pytest.raises(SystemExit) as end:
        sys.exit(SCRIPTS[words[0]].load()())
    text, errors = capsys.readouterr()
    assert (end.value.code, errors, os.listdir(tmp_path)) == (0, "", [])
    assert text.lower().startswith(f"usage: {command}")
    assert re.search(r"^[A-Z][a-z]+,? [a-z]", text, re.MULTILINE), "no sentence on what it does"
    assert max(map(len, text.splitlines())) <= 60


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    sh, (start, load) = Shell(tmp_path, base_environment(tmp_path), 30), SHELLS[shell]
    sh.write("my.sub", "")
    echo = 'function roost; echo "<$argv>"; end' if shell == "fish" else 'roost() { echo "<$*>"; }'
    with contextlib.closing(Terminal(sh, start, columns=200)) as terminal:
        terminal.type(f"{load}; {echo}; roost loaded\n")
        terminal.expect("<loaded>")
        for typed, completed in COMPLETIONS.items():
            terminal.type(f"roost {typed}\t\n")
            assert terminal.expect(r"<([a-z][^<>]*)>")[1] == completed
