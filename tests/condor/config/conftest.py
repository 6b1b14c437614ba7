import os
import textwrap

import pytest

from roost.cli.gather import gather
from roost.condor.config.source import choose_source
from roost.home import Home
from tests.support.pool import base_environment
from tests.support.shell import Shell


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An unused home, with no configuration of the developer's in sight."""
    for name in list(os.environ):
        if name.upper().startswith(("_CONDOR_", "CONDOR_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "home"))
    return Home.current()


@pytest.fixture
def write_config(tmp_path, home, monkeypatch):
    def write_config(text):
        (tmp_path / "condor_config").write_text(textwrap.dedent(text).lstrip("\n"))
        monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))

    return write_config


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def settings_of(home, write_config, warnings):
    def settings_of(text, joined=False, **flags):
        write_config(text)
        return gather(home, flags | choose_source(home, {}).as_flags(), joined=joined, warn=warnings.append)

    return settings_of


@pytest.fixture
def offline(tmp_path):
    """A shell with no pool."""
    return Shell(tmp_path, {**base_environment(tmp_path), "ROOST_HOME": str(tmp_path / "home")}, 30)
