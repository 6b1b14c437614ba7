"""A node's present settings under HTCondor's names, for `condor_config_val`."""

from __future__ import annotations

import json

from roost.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PLAIN = {
    "NUM_CPUS": "cpus",
    "MEMORY": "memory_mb",
    "EXECUTE": "execute",
    "FILESYSTEM_DOMAIN": "filesystem_domain",
    "UID_DOMAIN": "uid_domain",
    "COLLECTOR_NAME": "title",
    "STARTD_NAME": "name",
}
_POLICY = ("start", "rank", "suspend", "continue", "preempt", "kill")


def running_values(home: Home) -> dict[str, str]:
    """A home that was never used answers for the pool that a command would start in it."""
    settings, membership = _read(home.published), _read(home.membership)
    daemons = {
        "MASTER": True,
        "COLLECTOR NEGOTIATOR": not home.joined,
        "SCHEDD": settings.get("may_submit", True),
        "STARTD": settings.get("worker", True),
    }
    values = {"DAEMON_LIST": " ".join(name for name, runs in daemons.items() if runs)}
    values |= {"CONDOR_HOST": "$(FULL_HOSTNAME)", "MEMORY": "$(DETECTED_MEMORY)"}
    if membership:
        values["CONDOR_HOST"] = membership["addresses"][0]
    values |= {knob: str(settings[field]) for knob, field in _PLAIN.items() if settings.get(field)}
    if (port := (settings.get("listen") or ":0").rpartition(":")[2]) != "0":
        values["COLLECTOR_PORT"] = port
    if settings.get("slots"):
        values["NUM_SLOTS"] = str(sum(kind["count"] for kind in settings["slots"]))
    elif settings.get("static_slots"):
        values["NUM_SLOTS"] = "$(NUM_CPUS)"
    values |= {f"MACHINE_RESOURCE_{name}": str(amount) for name, amount in settings.get("resources", {}).items()}
    values |= {
        f"{name.upper()}_LIMIT": f"{limit:g}"
        for name, limit in settings.get("concurrency_limits", {}).items()
        if "*" not in name
    }
    for name, text in settings.get("system_policy", {}).items():
        words = (
            name.upper().replace("PERIODIC", "PERIODIC_").replace("REASON", "_REASON").replace("SUBCODE", "_SUBCODE")
        )
        values[f"SYSTEM_{words}"] = text
    attributes = settings.get("attributes", {})
    if published := [name for name in attributes if name.lower() not in _POLICY]:
        values["STARTD_ATTRS"] = " ".join(published)
    return {**attributes, **values}


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            found: dict[str, Any] = json.loads(file.read())
    except (OSError, ValueError):
        return {}
    return found
