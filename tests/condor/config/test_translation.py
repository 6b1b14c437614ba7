import asyncio
import os
import re
from pathlib import Path

import pytest

from roost.classad import Ad, parse
from roost.cli.gather import MustJoinError
from roost.condor.config.knobs import FIELDS, KNOBS, knob_of
from roost.errors import InputError
from roost.server.door_rules import broken_rule
from roost.settings import Settings, SlotSettings

ELSEWHERE = "203.0.113.9"  # Reserved for documentation. Nothing is sent to it.


def holds(attributes, name, **facts):
    ad = Ad({**{key: parse(text, old=True) for key, text in attributes.items()}, **facts})
    return parse(name).evaluate(ad)


def test_the_table_and_the_settings_agree():
    assert {field for knob in KNOBS for field in knob.fills.split()} == FIELDS.keys() <= {*Settings.__struct_fields__}
    for knob in KNOBS:
        for name in knob.names.split():
            assert knob_of(re.sub(r"<name>|\*", "X", name).replace("<N>", "1")) is knob, name


def test_the_guide_names_every_setting_that_works():
    guide = (Path(__file__).parents[3] / "docs/guides/condor-config.md").read_text()
    assert [knob.names for knob in KNOBS if knob.fills and not any(it in guide for it in knob.names.split())] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NUM_CPUS = 2 * 3\nMEMORY = 4096\nRESERVED_MEMORY = 96", {"cpus": 6, "memory_mb": 4000}),
        ("NUM_CPUS = 4\nSTARTD.NUM_CPUS = $(NUM_CPUS) - 1\nSCHEDD.NUM_CPUS = 9", {"cpus": 3}),
        ("NUM_CPUS =\nMEMORY = 0", {"cpus": None, "memory_mb": None, "listen": None, "worker": True}),
        ("PRIORITY_HALFLIFE = 60.0\nNEGOTIATOR_CONSIDER_PREEMPTION = True", {"half_life_s": 60, "preemption": True}),
        ("use FEATURE : StaticSlots", {"static_slots": True, "slots": []}),
        ("use FEATURE : StaticSlots(1, 3)", {"static_slots": False, "slots": [SlotSettings(count=3)]}),
        ("NUM_CPUS = 4\nNUM_SLOTS = 9", {"slots": [SlotSettings(count=4)]}),
        (
            "MACHINE_RESOURCE_Cams = a, b, c\nOFFLINE_MACHINE_RESOURCE_Cams = b\n"
            "use FEATURE : PartitionableSlot(2, Mem = 2 GB, swap=1%, disk=auto, 1/4)",
            {
                "resources": {"cams": 2},
                "slots": [SlotSettings(shares={"cpus": "1/4", "memory": "2048", "cams": "1/4"}, partitionable=True)],
            },
        ),
        ("MACHINE_RESOURCE_INVENTORY_Cams = echo DetectedCams=3", {"resources": {"cams": 3}}),
        ("MACHINE_RESOURCE_NAMES = a\nMACHINE_RESOURCE_a = 1\nMACHINE_RESOURCE_b = 1", {"resources": {"a": 1}}),
        ("use ROLE : CentralManager", {"listen": "0.0.0.0:9618", "worker": False, "may_submit": False}),
        ("use ROLE : Personal", {"listen": "127.0.0.1:0", "worker": True, "may_submit": True}),
        ("DAEMON_LIST = collector\nCONDOR_HOST = $(FULL_HOSTNAME):9700", {"listen": "0.0.0.0:9700"}),
        ("DAEMON_LIST = COLLECTOR\nNETWORK_INTERFACE = lo", {"listen": "127.0.0.1:9618"}),
        (
            "COLLECTOR_NAME = Lab\nUID_DOMAIN = a\nFILESYSTEM_DOMAIN = $(UID_DOMAIN)",
            {"title": "Lab", "filesystem_domain": "a"},
        ),
        (
            "Big.Matlab_LIMIT = 2\nCONCURRENCY_LIMIT_DEFAULT = 5\nCONCURRENCY_LIMIT_DEFAULT_Big = 1.5",
            {"concurrency_limits": {"big.matlab": 2, "*": 5, "big.*": 1.5}},
        ),
        ("use SECURITY : HOST_BASED", {"allow_join": {}}),
        ("ALLOW_DAEMON = condor@*\nALLOW_ADMINISTRATOR = head", {"allow_join": {}}),
    ],
)
def test_knobs(settings_of, text, expected):
    settings = settings_of(text)
    assert {field: getattr(settings, field) for field in expected} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("MEMORY = 4 GB", "no unit"),
        ("NUM_CPUS = 4 # cores", "a comment needs a line of its own"),
        ("NUM_CPUS = 99999999", "65536"),
        ("START = Owner ==", "START is not a ClassAd expression"),
        ("SLOT_TYPE_1 = lasers=2", "declare other resources"),
        ("START = $(START2)\nSTART2 = $(START3)\nSTART3 = $(START)", "circle"),
        ("use ROLE : Exec", "does not recognise 'Exec'"),
        ("CONDOR_HOST = a:b", "HOST:PORT"),
    ],
)
def test_a_complaint_names_the_line(settings_of, line, message):
    with pytest.raises(InputError, match=rf"(?s)condor_config:[2-4]: .*{message}"):
        settings_of(f"NUM_SLOTS_TYPE_1 = 1\n{line}")


def test_toml_and_flags_win(home, settings_of, warnings):
    home.create()
    Path(home.config).write_text('memory_mb = 5\n[attributes]\nSTART = "false"\n')
    text = "NUM_CPUS = 2\nMEMORY = 9\nNUM_SLOTS = 2\nSTART = true\nRANK = 1"
    settings = settings_of(text, cpus=3, static_slots=False)
    assert (settings.cpus, settings.memory_mb, settings.slots) == (3, 5, [])
    assert settings.attributes == {"START": "false", "Rank": "1"}
    assert sum("is overridden by" in warning for warning in warnings) == 3


def test_an_old_files_leftovers_do_no_harm(tmp_path, settings_of, warnings):
    settings = settings_of(f"""
        RELEASE_DIR = /nowhere
        LOCAL_DIR = {tmp_path}/var
        EXECUTE = $(LOCAL_DIR)/execute
        STEM = /x
        PROCD_ADDRESS = $(STEM)/pipe
        MAX_SHADOW_LOG = 1000
        TRANSFERER = $(LIBEXEC)/condor_transferer
        FLOCK_TO = $(FULL_HOSTNAME)
        PREEMPTION_REQUIREMENTS = False
        """)
    assert (settings.execute, warnings) == (f"{tmp_path}/var/execute", [])


def test_what_is_not_honoured_is_named(settings_of, warnings):
    settings = settings_of("NUM_CPU = 2\nWANT_HOLD = true\nEXECUTE = /dev/null/x\nSTARTD_ATTRS = A B\nA = two words")
    assert (settings.execute, settings.attributes) == (None, {})
    for expected in (":1: NUM_CPU .* NUM_CPUS", ":2: WANT_HOLD", ":3: EXECUTE", ":4: .* B, which is not set", ":5: A"):
        assert re.search(expected, "\n".join(warnings))


@pytest.mark.parametrize(
    "text",
    [f"CONDOR_HOST = {ELSEWHERE}", f"use ROLE : CentralManager\nCONDOR_HOST = {ELSEWHERE}", "use ROLE : Execute"],
)
def test_a_node_whose_server_is_elsewhere_starts_no_pool(settings_of, text):
    with pytest.raises(MustJoinError, match="roost join TOKEN"):
        settings_of(text)
    assert settings_of(text, joined=True).listen is None


@pytest.mark.parametrize("rule", ["DENY_WRITE = *", "HOSTDENY_DAEMON = 127.*, ::1, here", "ALLOW_WRITE = elsewhere"])
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_no_rule_keeps_out_the_servers_own_machine(settings_of, rule, address):
    assert asyncio.run(broken_rule(settings_of(rule).allow_join, address, "here")) is None


def test_what_is_detected_is_what_a_container_may_use(settings_of, monkeypatch):
    monkeypatch.setattr("roost.hardware.detect_cpus", lambda: 1)
    monkeypatch.setattr("roost.hardware.detect_memory_mb", lambda: 600)
    settings = settings_of("NUM_CPUS = 3 * $(DETECTED_CPUS) * $(DETECTED_PHYSICAL_CPUS)\nRESERVED_MEMORY = 100")
    assert (settings.cpus, settings.memory_mb) == (3, 500)


def test_allow_and_deny_narrow_who_may_join(settings_of):
    rules = settings_of("ALLOW_WRITE = me@lab/10.1.*\nHOSTALLOW_WRITE = 10.2.0.0/255.255.0.0\nDENY_WRITE = 10.1.0.9")
    addresses = ("10.1.0.1", "10.2.3.4", "127.0.0.1", "10.3.0.1", "10.1.0.9")
    verdicts = [asyncio.run(broken_rule(rules.allow_join, address, os.uname().nodename)) for address in addresses]
    assert verdicts == [None, None, None, "ALLOW_WRITE or HOSTALLOW_WRITE", "DENY_WRITE"]


def test_slots_may_have_values_of_their_own(settings_of):
    text = "NUM_SLOTS_TYPE_1 = 2\nNUM_SLOTS_TYPE_3 = 1\nSLOT_TYPE_3_START = false\nSTARTD_ATTRS = A\nA = 1\nSLOT2_A = 7"
    attributes = settings_of(text).attributes
    assert [holds(attributes, "{Start, A}", SlotID=n) for n in (1, 2, 3)] == [[True, 1], [True, 7], [False, 1]]


def test_a_desktop_lends_its_idle_time(settings_of):
    policy = settings_of("use POLICY : Desktop").attributes
    idle = {"LoadAvg": 1.1, "CondorLoadAvg": 1.0, "KeyboardIdle": 1000, "EnteredCurrentActivity": 0}
    assert holds(policy, "{Start, Suspend, Continue, Preempt}", **idle) == [True, False, True, False]
    typing = idle | {"KeyboardIdle": 3, "Activity": "Suspended"}
    assert holds(policy, "{Start, Suspend, Continue, Preempt}", **typing) == [False, True, False, True]
    assert holds(policy, "{Start, Suspend}", **idle | {"LoadAvg": 2.0}) == [False, True]


def test_working_hours(settings_of):
    policy = settings_of("use POLICY : Desktop_Hours(9, 17, 1, 5)").attributes
    times = [(1, 8 * 60), (1, 12 * 60), (1, 18 * 60), (0, 12 * 60)]
    verdicts = [holds(policy, "{Start, Preempt}", ClockDay=day, ClockMin=minute) for day, minute in times]
    assert verdicts == [[True, False], [False, True], [True, False], [True, False]]


def test_the_first_named_expression_that_is_true_gives_the_reason(settings_of):
    policy = settings_of("""
        SYSTEM_PERIODIC_HOLD_NAMES = Big
        SYSTEM_PERIODIC_HOLD_Big = Size > 9
        SYSTEM_PERIODIC_HOLD_Big_REASON = "big"
        SYSTEM_PERIODIC_HOLD = Age > 9
        SYSTEM_PERIODIC_HOLD_REASON = "old"
        """).system_policy
    assert holds(policy, "{PeriodicHold, PeriodicHoldReason}", Size=10, Age=10) == [True, "big"]
    assert holds(policy, "{PeriodicHold, PeriodicHoldReason}", Age=10) == [True, "old"]
