"""The expressions of a configuration: a machine's attributes and policy, and the pool's policy and limits for jobs."""

from __future__ import annotations

import re

from roost.classad import parse
from roost.condor.config.machine import slot_types
from roost.condor.config.table import Configuration
from roost.condor.language import constants
from roost.errors import InputError, quote

Exceptions = dict[str, list[tuple[str, str]]]  # By lower-case name: which slots, and the knob that is theirs.

# Each knob, and the machine's attribute that it becomes.
MACHINE_POLICY = {
    "START": "Start",
    "RANK": "Rank",
    "SUSPEND": "Suspend",
    "CONTINUE": "Continue",
    "PREEMPT": "Preempt",
    "KILL": "Kill",
    "WANT_SUSPEND": "WantSuspend",
    "WANT_VACATE": "WantVacate",
    "MaxJobRetirementTime": "MaxJobRetirementTime",
    "MachineMaxVacateTime": "MachineMaxVacateTime",
}
# What HTCondor's slots have and policies read. A node gets one of these only if its policy mentions it.
_STAND_INS = {
    "CpuIsBusy": "$(CpuBusy)",
    "CpuBusyTime": "$(CpuBusyTimer)",
    "TotalJobRunTime": "$(ActivationTimer)",
    "WANT_SUSPEND": "$(WANT_SUSPEND)",
    "WANT_VACATE": "$(WANT_VACATE)",
    "Suspend": "False",
    "State": '"Unclaimed"',  # As START sees it. A slot with a job has its own.
    "Activity": '"Idle"',
}
_ACTIONS = ("Hold", "Release", "Remove", "Vacate")
_NOT_LIMITS = ("detected_cpus", "arc_gahp_command")


def attributes(config: Configuration) -> dict[str, str] | None:
    exceptions = _exceptions(config)
    found = _published(config, exceptions)
    found |= {name: text for knob, name in MACHINE_POLICY.items() if (text := _by_slot(config, knob, exceptions))}
    if "Preempt" in found and found.get("MaxJobRetirementTime", "0") != "0" and _may_be_true(found["Preempt"]):
        found["Preempt"] = f"({found['Preempt']}) && time() - JobStart >= MY.MaxJobRetirementTime"
    if "MachineMaxVacateTime" in found:
        found["Kill"] = f"({found.get('Kill', False)}) || time() - EnteredCurrentActivity >= MY.MachineMaxVacateTime"
    mentioned = set(re.findall(r"\w+", " ".join(found.values()).lower())) - set(map(str.lower, found))
    found |= {name: config.expand(text) for name, text in _STAND_INS.items() if name.lower() in mentioned}
    return found or None


def _may_be_true(text: str) -> bool:
    """A plain False stays one, so that the server need not look at this machine's jobs."""
    return text.lower() != "false"


def _published(config: Configuration, exceptions: Exceptions) -> dict[str, str]:
    """As in HTCondor, an attribute that cannot be published is left out, and the node starts."""
    found = {}
    for knob in (match[0] for match in config.names(r"(SLOT\d+_|SLOT_TYPE_\d+_)?STARTD_(ATTRS|EXPRS)")):
        for name in config.words(knob):
            try:
                if not (name.isascii() and name.isidentifier()):
                    raise InputError(f"{quote(name)} cannot be the name of an attribute")
                if (text := _by_slot(config, name, exceptions)) is None and (text := config.value(name)):
                    _check(config, name, text)
                if text:
                    found[name] = text
                else:
                    config.warn(knob, f"{knob} names {name}, which is not set")
            except InputError as error:
                config.warnings.append(f"{error.where or config.where(knob)}: {error.cause}, so it is not published")
    return found


def _exceptions(config: Configuration) -> Exceptions:
    """SLOT<N>_name, and after it SLOT_TYPE_<N>_name, stand in for `name` on those slots."""
    found: Exceptions = {}
    for match in config.names(r"SLOT(\d{1,6})_(\w+)"):
        found.setdefault(match[2].lower(), []).append((f"MY.SlotID == {int(match[1])}", match[0]))
    tests, first = {}, 1
    for kind, count in slot_types(config):
        tests[kind] = f"MY.SlotID >= {first} && MY.SlotID < {first + count}"
        first += count
    for match in config.names(r"SLOT_TYPE_(\d{1,6})_(\w+)"):
        if test := tests.get(int(match[1])):
            found.setdefault(match[2].lower(), []).append((test, match[0]))
    return found


def _by_slot(config: Configuration, name: str, exceptions: Exceptions) -> str | None:
    cases = exceptions.get(name.lower(), ())
    own = [f"{test} ? ({text}) : " for test, knob in cases if (text := _expression(config, knob))]
    common = _expression(config, name)
    return "".join(own) + f"({common or config.value(name) or 'undefined'})" if own else common


def _expression(config: Configuration, knob: str) -> str | None:
    text = config.text(knob)
    return text and _check(config, knob, text)


def _check(config: Configuration, knob: str, text: str) -> str:
    try:
        parse(text, old=True)
    except InputError as error:
        cause = f"{knob} is not a ClassAd expression: {error.cause}"
        fix = f"it expands to {quote(text)}; a string needs double quotes, and a comment a line of its own"
        raise InputError(cause, where=config.where(knob), fix=fix) from None
    return text


def system_policy(config: Configuration) -> dict[str, str] | None:
    """Named expressions are joined into one, and the first that is true gives the reason and the subcode."""
    found = {}
    for action in _ACTIONS:
        stem = f"SYSTEM_PERIODIC_{action.upper()}"
        knobs = [*(f"{stem}_{name}" for name in config.words(f"{stem}_NAMES")), stem]
        tests = {knob: text for knob in knobs if (text := _expression(config, knob))}
        if not any(map(_may_be_true, tests.values())):
            continue
        joined = " || ".join(f"({text})" for text in tests.values())
        found[f"Periodic{action}"] = joined if len(tests) > 1 else joined[1:-1]
        for detail in ("Reason", "SubCode"):
            values = [(test, _expression(config, f"{knob}_{detail}")) for knob, test in tests.items()]
            if any(value for _, value in values):
                cases = "".join(f"(({test}) ?: false) ? ({value or 'undefined'}) : " for test, value in values[:-1])
                found[f"Periodic{action}{detail}"] = f"{cases}({values[-1][1] or 'undefined'})"
    return found or None


def concurrency_limits(config: Configuration) -> dict[str, float] | None:
    limits = {}
    for match in config.names(r"CONCURRENCY_LIMIT_DEFAULT(?:_(\w+))?|([\w.]+)_LIMIT"):
        name = (match[2] or (f"{match[1]}.*" if match[1] else "*")).lower()
        if name in _NOT_LIMITS or (text := config.text(match[0])) is None:
            continue
        if (limit := constants.number(text)) is None or limit < 0:
            config.warn(match[0], f"{match[0]} is not a number, so it is no concurrency limit")
        else:
            limits[name] = float(limit)
    return limits or None
