import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roost.condor.config import lookup
from roost.condor.config.source import SHARED_FILE, choose_source
from roost.condor.config.templates import TEMPLATES
from roost.errors import RoostError


def test_with_no_configuration_a_lookup_loads_no_reader(home):
    code = (
        "import sys; from roost.condor.config import lookup; print(lookup('A'), 'roost.condor.language' in sys.modules)"
    )
    env = {**os.environ, "_CONDOR_SCRATCH_DIR": "/tmp", "_CONDOR_B": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "None False\n"


def test_a_broken_file_leaves_the_variables(write_config, monkeypatch):
    write_config("A = 1\nnonsense\n")
    monkeypatch.setenv("_condor_b", "2")
    assert (lookup("A"), lookup("B")) == (None, "2")


def test_a_file_as_windows_saves_it(tmp_path, write_config):
    write_config("")
    (tmp_path / "condor_config").write_bytes(
        b"\xef\xbb\xbf[Site]\r\nold : x, \\\r\n y\r\nUSE role:execute \r\nA=$(OLD)"
    )
    assert (lookup("a"), lookup("DAEMON_LIST")) == ("x, y", "MASTER STARTD")


def test_a_local_file_may_name_more(tmp_path, write_config):
    (tmp_path / "a").write_text(f"X = $(X) a\nLOCAL_CONFIG_FILE = $(LOCAL_CONFIG_FILE) {tmp_path}/b")
    (tmp_path / "b").write_text("X = $(X) b")
    write_config("X = 0\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)/a")
    assert lookup("X") == "0 a b"


def test_a_user_has_a_file_of_their_own(tmp_path, home, monkeypatch):
    (tmp_path / ".condor").mkdir()
    (tmp_path / ".condor/user_config").write_text("A = mine")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert lookup("A") == "mine"
    monkeypatch.setenv("CONDOR_CONFIG", "ONLY_ENV")
    assert lookup("A") is None


def test_the_systems_file_is_only_for_shared_pools(home, monkeypatch):
    there = {SHARED_FILE}
    monkeypatch.setattr(os.path, "exists", there.__contains__)
    assert choose_source(home, {}).path == ""
    there.add(home.shared_mark)
    assert choose_source(home, {}).path == SHARED_FILE


@pytest.mark.parametrize("title", [f"{kind} : {name}" for kind, names in TEMPLATES.items() for name in names])
def test_every_template_gives_valid_settings_or_a_warning(settings_of, warnings, title):
    settings_of(
        f"BIG = Cpus > 1\nuse {title}{'(BIG)' * title.endswith('_If')}\nSTART = $(START) || $(BIG)", joined=True
    )
    assert [("condor_config:2, use" in it and "not supported" in it) for it in warnings] in ([], [True])


NAMES = """NUM_CPUS MEMORY RESERVED_MEMORY NUM_SLOTS SLOT_TYPE_1 NUM_SLOTS_TYPE_1 STARTD_ATTRS START SLOT1_START A
    MACHINE_RESOURCE_A DAEMON_LIST COLLECTOR_HOST COLLECTOR_PORT NETWORK_INTERFACE ALLOW_WRITE DENY_WRITE STARTD_NAME
    A_LIMIT SYSTEM_PERIODIC_HOLD SYSTEM_PERIODIC_HOLD_NAMES EXECUTE STARTD.A LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"""
PIECES = [*'0129-/%=,:()[]*@"# A', "$(A)", "cpus", "1e99", "COLLECTOR", "$INT(A)", "é"]
VALUES = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=6))
def test_any_file_is_taken_or_refused_in_words(settings_of, lines):
    with suppress(RoostError):
        assert settings_of("\n".join(f"{name} = {value}" for name, value in lines.items()), joined=True).name
