"""The macros that every configuration may use without defining them: defaults, and facts about this machine."""

from __future__ import annotations

import os
import re
import sys

from roost import hardware
from roost.condor.language import Macro
from roost.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.condor.config.table import Configuration

DEFAULT = "<Default>"
DETECTED = "<Detected>"

DEFAULTS = {
    "DAEMON_LIST": "MASTER",
    "COLLECTOR_HOST": "$(CONDOR_HOST)",
    "COLLECTOR_PORT": "9618",
    "COLLECTOR_NAME": "My Pool - $(CONDOR_HOST)",
    "NETWORK_INTERFACE": "*",
    "UID_DOMAIN": "$(FULL_HOSTNAME)",
    "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
    "NUM_CPUS": "$(DETECTED_CPUS_LIMIT)",
    "RESERVED_MEMORY": "0",
    "BIN": "$(RELEASE_DIR)/bin",
    "SBIN": "$(BIN)",
    "LIB": "$(RELEASE_DIR)/lib",
    "LIBEXEC": "$(RELEASE_DIR)/libexec",
    "LOG": "$(LOCAL_DIR)/logs",
    "RUN": "$(LOCAL_DIR)/run",
    "LOCK": "$(RUN)",
    "SPOOL": "$(LOCAL_DIR)/spool",
    "EXECUTE": "$(LOCAL_DIR)/execute",
    "ETC": "$(CONFIG_ROOT:$(LOCAL_DIR))",
    "SEC_TOKEN_SYSTEM_DIRECTORY": "$(ETC)/tokens.d",
    "USER_CONFIG_FILE": "user_config",
    "REQUIRE_LOCAL_CONFIG_FILE": "true",
    "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP": r"^([.#].*|.*~|.*\.(pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$",
    "CONDOR_Q_DASH_BATCH_IS_DEFAULT": "true",
    "CONDOR_Q_ONLY_MY_JOBS": "true",
    "START": "True",
    "SUSPEND": "False",
    "CONTINUE": "True",
    "PREEMPT": "False",
    "KILL": "False",
    "WANT_SUSPEND": "True",
    "WANT_VACATE": "True",
    # The vocabulary in which policies are usually written.
    "MINUTE": "60",
    "HOUR": "3600",
    "StateTimer": "(time() - EnteredCurrentState)",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "ActivationTimer": "(time() - (JobStart ?: time()))",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "StartIdleTime": "15 * $(MINUTE)",
    "ContinueIdleTime": "5 * $(MINUTE)",
    "MaxSuspendTime": "10 * $(MINUTE)",
    "MaxVacateTime": "10 * $(MINUTE)",
    "NonCondorLoadAvg": "(LoadAvg - CondorLoadAvg)",
    "CpuIdle": "($(NonCondorLoadAvg) <= $(BackgroundLoad))",
    "CpuBusy": "($(NonCondorLoadAvg) >= $(HighLoad))",
    "CpuBusyTimer": "($(CpuBusy) ? $(ActivityTimer) : 0)",
    "KeyboardBusy": "(KeyboardIdle < $(MINUTE))",
    "KeyboardNotBusy": "(!$(KeyboardBusy))",
    "ConsoleBusy": "(ConsoleIdle < $(MINUTE))",
    "JustCpu": "($(CpuBusy) && $(KeyboardNotBusy))",
    "MachineBusy": "($(CpuBusy) || $(KeyboardBusy))",
    "IsVanilla": "(TARGET.JobUniverse == 5)",
    "SmallJob": "(TARGET.ImageSize < 15 * 1024)",
}


def own_addresses() -> list[tuple[str, str]]:
    """(interface, address), with those that other machines can reach first."""
    import socket

    import psutil

    found = [
        (interface, each.address)
        for interface, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6) and "%" not in each.address
    ]
    return sorted(found, key=lambda it: (it[0] == "lo", ":" in it[1]))


def _address(*, six: bool) -> str:
    return next((address for _, address in own_addresses() if (":" in address) == six), "")


def _full_hostname(config: Configuration) -> str:
    host = config.text("NETWORK_HOSTNAME") or os.uname().nodename
    domain = "" if "." in host else (config.text("DEFAULT_DOMAIN_NAME") or "").strip(".")
    return f"{host}.{domain}" if domain else host


def _physical_cores() -> int:
    import psutil

    usable = hardware.detect_cpus()
    return min(psutil.cpu_count(logical=False) or usable, usable)


def _user() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return ""


def _release(key: str) -> str:
    import platform

    try:
        return platform.freedesktop_os_release().get(key, "")
    except OSError:
        return ""


def _version(part: int) -> int:
    return int([*re.findall(r"\d+", _release("VERSION_ID")), 0, 0][part])


FACTS: dict[str, Callable[[Configuration], object]] = {
    "FULL_HOSTNAME": _full_hostname,
    "HOSTNAME": lambda config: _full_hostname(config).partition(".")[0],
    "IP_ADDRESS": lambda _: _address(six=False) or _address(six=True),
    "IPV4_ADDRESS": lambda _: _address(six=False),
    "IPV6_ADDRESS": lambda _: _address(six=True),
    "IP_ADDRESS_IS_IPV6": lambda _: str(not _address(six=False)).lower(),
    "DETECTED_CORES": lambda _: hardware.detect_cpus(),
    "DETECTED_CPUS": lambda _: hardware.detect_cpus(),
    "DETECTED_PHYSICAL_CPUS": lambda _: _physical_cores(),
    "DETECTED_CPUS_LIMIT": lambda _: hardware.detect_cpus(),
    "DETECTED_MEMORY": lambda _: hardware.detect_memory_mb(),
    "ARCH": lambda _: {"x86_64": "X86_64", "i686": "INTEL"}.get(os.uname().machine, os.uname().machine),
    "OPSYS": lambda _: "LINUX",
    "OPSYSLEGACY": lambda _: "LINUX",
    "OPSYSNAME": lambda _: (_release("NAME") or "LINUX").replace("Red Hat", "RedHat").split()[0],
    "OPSYSSHORTNAME": lambda _: "$(OPSYSNAME)",
    "OPSYSLONGNAME": lambda _: _release("PRETTY_NAME"),
    "OPSYSMAJORVER": lambda _: _version(0),
    "OPSYSVER": lambda _: _version(0) * 100 + _version(1),
    "OPSYSANDVER": lambda _: "$(OPSYSNAME)$(OPSYSMAJORVER)",
    "UNAME_ARCH": lambda _: os.uname().machine,
    "UNAME_OPSYS": lambda _: os.uname().sysname,
    "USERNAME": lambda _: _user(),
    "REAL_UID": lambda _: os.getuid(),
    "REAL_GID": lambda _: os.getgid(),
    "PID": lambda _: os.getpid(),
    "PPID": lambda _: os.getppid(),
    "CondorIsAdmin": lambda _: str(os.geteuid() == 0).lower(),
    "IsLinux": lambda _: "true",
    "IsWindows": lambda _: "false",
    "IsMacOS": lambda _: "false",
    "SUBSYSTEM": lambda config: config.subsystem,
    "LOCALNAME": lambda config: config.local_name or config.subsystem,
    "TILDE": lambda _: os.path.expanduser("~condor").removeprefix("~condor"),
    "RELEASE_DIR": lambda _: sys.prefix,
    "LOCAL_DIR": lambda _: Home.current().path,
    "SEC_TOKEN_DIRECTORY": lambda _: os.path.expanduser("~/.condor/tokens.d"),
}

NAMES = {name.lower(): name for name in (*DEFAULTS, *FACTS)}


def predefined(name: str, config: Configuration) -> Macro | None:
    if (spelt := NAMES.get(name.lower())) is None:
        return None
    if spelt in DEFAULTS:
        return Macro(spelt, DEFAULTS[spelt], DEFAULT)
    return Macro(spelt, str(FACTS[spelt](config)), DETECTED)
