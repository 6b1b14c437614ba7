"""What `use CATEGORY : name(arguments)` stands for.

In a template, `$(1)` is the first argument, `$(1:default)` that or a default, `$(1?)` whether it was given, and
`$(2+)` the arguments from the second on.
"""

from __future__ import annotations

import re

from roost.errors import InputError, quote


def _lacking(advice: str) -> str:
    return f"warning : this template is not supported by Roost. {advice}"


_NO_MEANING = "# This has no meaning in Roost."
_BY_INVITATION = "# Nothing to set: machines join by invitation, and all traffic between them is encrypted."
_NO_HOLD = _lacking("Set SYSTEM_PERIODIC_HOLD on the server instead.")
_NO_HOOKS = _lacking("It runs no hooks: publish the values with STARTD_ATTRS, and run condor_reconfig.")
_NO_SERVICE = _lacking("It has no such service.")
_NO_TRANSFORMS = _lacking("It does not transform jobs: give a queue defaults with qmgr.")

TEMPLATES = {
    "ROLE": {
        "CentralManager": "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR",
        "Execute": "DAEMON_LIST = $(DAEMON_LIST) STARTD",
        "Submit": "DAEMON_LIST = $(DAEMON_LIST) SCHEDD",
        "Personal": """
            CONDOR_HOST = 127.0.0.1
            COLLECTOR_HOST = $(CONDOR_HOST):0
            DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD""",
        "get_htcondor_central_manager": "use ROLE : CentralManager",
        "get_htcondor_execute": "use ROLE : Execute",
        "get_htcondor_submit": "use ROLE : Submit",
    },
    "FEATURE": {
        "StaticSlots": """
            NUM_SLOTS_TYPE_$(1:1) = $(2:$(NUM_CPUS))
            SLOT_TYPE_$(1:1) = $(3+)
            SLOT_TYPE_$(1:1)_PARTITIONABLE = false""",
        "PartitionableSlot": """
            NUM_SLOTS_TYPE_$(1:1) = 1
            SLOT_TYPE_$(1:1) = $(2+:100%)
            SLOT_TYPE_$(1:1)_PARTITIONABLE = true""",
        "GPUs": "MACHINE_RESOURCE_INVENTORY_GPUs = $(LIBEXEC)/condor_gpu_discovery",
        "POLICY_HOURS_TO_START": """
            # The owner's hours are from $(1:8) to $(2:17) o'clock. No job starts in the half hour before them.
            WorkdayBeginHour = $(1:8)
            WorkdayEndHour = $(2:17)
            IsWorkday = (ClockDay >= $(3:0) && ClockDay <= $(4:($(3?) ? 5 : 6)))
            BeforeWorkdayEnd = ($(IsWorkday) && ClockMin <= ($(WorkdayEndHour)) * 60)
            RunJobsHours = (!($(BeforeWorkdayEnd) && ClockMin >= ($(WorkdayBeginHour)) * 60 - 30))
            NoJobsHours = ($(BeforeWorkdayEnd) && ClockMin > ($(WorkdayBeginHour)) * 60 - 10)""",
        "UWCS_DESKTOP_POLICY_VALUES": """
            UWCS_START = (KeyboardIdle > $(StartIdleTime) && $(CpuIdle))
            UWCS_WANT_SUSPEND = True
            UWCS_SUSPEND = ($(KeyboardBusy) || $(CpuBusyTimer) > 2 * $(MINUTE))
            UWCS_CONTINUE = (KeyboardIdle > $(ContinueIdleTime) && $(CpuIdle) && $(ActivityTimer) > 10)
            UWCS_PREEMPT = (Activity == "Suspended" ? $(ActivityTimer) > $(MaxSuspendTime) : $(SUSPEND))
            UWCS_WANT_VACATE = True
            UWCS_KILL = False
            UWCS_MaxJobRetirementTime = 0""",
        **dict.fromkeys(("GPUsMonitor", "POLICY_EXPR_FRAGMENTS", "JobsHaveInstanceIDs"), _NO_MEANING),
        **dict.fromkeys(("REMOTE_CONFIG", "REMOTE_RUNTIME_CONFIG"), _lacking("Edit the file on each node.")),
        **dict.fromkeys(("Monitor", "ContinuousCronHook", "OneShotCronHook", "PeriodicCronHook"), _NO_HOOKS),
        **dict.fromkeys(("StartdCronContinuous", "StartdCronOneShot", "StartdCronPeriodic"), _NO_HOOKS),
        **dict.fromkeys(("ScheddCronContinuous", "ScheddCronOneShot", "ScheddCronPeriodic"), _NO_HOOKS),
        **dict.fromkeys(("CommonCloudAttributesAWS", "CommonCloudAttributesGoogle"), _NO_HOOKS),
        **dict.fromkeys(("ADSTASH", "ChildCollector", "GANGLIA", "HPC_ANNEX", "KRB", "OAUTH", "VMware"), _NO_SERVICE),
        **dict.fromkeys(("DefaultCheckpointDestination", "PelicanCache", "PelicanRetryPolicy"), _NO_SERVICE),
        **dict.fromkeys(("AssignAccountingGroup", "ScheddUsermapFile", "SetJobAttrFromUsermap"), _NO_TRANSFORMS),
        "TESTINGMODE_POLICY_VALUES": """
            TESTINGMODE_START = True
            TESTINGMODE_WANT_SUSPEND = False
            TESTINGMODE_SUSPEND = False
            TESTINGMODE_CONTINUE = True
            TESTINGMODE_PREEMPT = False
            TESTINGMODE_WANT_VACATE = False
            TESTINGMODE_KILL = False""",
    },
    "POLICY": {
        "Always_Run_Jobs": """
            START = True
            SUSPEND = False
            CONTINUE = True
            PREEMPT = False
            KILL = False
            MaxJobRetirementTime = 2147483647""",
        "Desktop": """
            use FEATURE : UWCS_DESKTOP_POLICY_VALUES
            START = $(UWCS_START)
            WANT_SUSPEND = $(UWCS_WANT_SUSPEND)
            SUSPEND = $(UWCS_SUSPEND)
            CONTINUE = $(UWCS_CONTINUE)
            PREEMPT = $(UWCS_PREEMPT)
            WANT_VACATE = $(UWCS_WANT_VACATE)
            KILL = $(UWCS_KILL)
            MaxJobRetirementTime = $(UWCS_MaxJobRetirementTime)""",
        "UWCS_Desktop": "use POLICY : Desktop",
        "Desktop_Hours": """
            use FEATURE : POLICY_HOURS_TO_START($(1+))
            START = $(RunJobsHours)
            SUSPEND = False
            PREEMPT = $(NoJobsHours)
            MaxJobRetirementTime = 0""",
        "Desktop_Idle": """
            START = (KeyboardIdle > $(StartIdleTime) && $(CpuIdle))
            SUSPEND = False
            PREEMPT = (KeyboardIdle < $(PreemptKeyboardIdleTime:60) || $(CpuBusyTimer) > $(PreemptCpuBusyTime:120))
            MaxJobRetirementTime = 0
            if $(1?)
                use FEATURE : POLICY_HOURS_TO_START($(1+))
                START = $(START) || $(RunJobsHours)
                PREEMPT = $(PREEMPT) && $(NoJobsHours)
            endif""",
        "Preempt_If": """
            if ! $(1?)
                error : name the macro that holds the condition, as in Preempt_If(TOO_BIG)
            endif
            PREEMPT = ($($(1))) =?= true || ($(PREEMPT))
            WANT_SUSPEND = ($($(1))) =!= true && ($(WANT_SUSPEND))
            MaxJobRetirementTime = ($($(1))) =?= true ? 0 : ($(MaxJobRetirementTime:0))""",
        "Preempt_If_Runtime_Exceeds": """
            MAX_JOB_RUNTIME = $(1:24 * $(HOUR))
            RUNTIME_EXCEEDED = $(ActivationTimer) > ($(MAX_JOB_RUNTIME))
            use POLICY : Preempt_If(RUNTIME_EXCEEDED)""",
        "Limit_Job_Runtimes": "use POLICY : Preempt_If_Runtime_Exceeds($(1))",
        "Preempt_If_Memory_Exceeded": """
            MEMORY_EXCEEDED = TARGET.MemoryUsage > MY.Memory
            use POLICY : Preempt_If(MEMORY_EXCEEDED)""",
        "Preempt_If_Disk_Exceeded": """
            DISK_EXCEEDED = TARGET.DiskUsage > MY.Disk
            use POLICY : Preempt_If(DISK_EXCEEDED)""",
        "Preempt_If_Cpus_Exceeded": _lacking("Jobs have no CpusUsage: write PREEMPT over RemoteUserCpu."),
        **dict.fromkeys(("Want_Hold_If", "Hold_If_Runtime_Exceeds", "Hold_If_Memory_Exceeded"), _NO_HOLD),
        **dict.fromkeys(("Hold_If_Disk_Exceeded", "Hold_If_Cpus_Exceeded"), _NO_HOLD),
        "Startd_Publish_CpusUsage": _lacking("Jobs have RemoteUserCpu."),
        "OnlyRegisteredCheckpointDestinations": _NO_SERVICE,
    },
    "SECURITY": {
        "Host_Based": """
            # The invitation stands in for this list until you set ALLOW_WRITE yourself.
            ALLOW_READ = *
            ALLOW_WRITE = $(FULL_HOSTNAME)""",
        **dict.fromkeys(("Recommended", "Recommended_v9_0", "Recommended_v24_0", "Strong", "FIPS"), _BY_INVITATION),
        **dict.fromkeys(("User_Based", "With_Authentication", "get_htcondor_idtokens"), _BY_INVITATION),
    },
}


def category_of(name: str) -> dict[str, str]:
    if name.upper() not in TEMPLATES:
        raise InputError(f"there are no templates of the kind {quote(name)}", fix=f"use one of {', '.join(TEMPLATES)}")
    return TEMPLATES[name.upper()]


def exists(category: str, name: str) -> bool:
    known = TEMPLATES.get(category.upper(), {})
    return name.lower() in map(str.lower, known) if name else bool(known)


def find(category: str, name: str) -> tuple[str, str]:
    """The template's title, and its text."""
    for known, text in category_of(category).items():
        if known.lower() == name.lower():
            return f"{category.upper()}:{known}", text
    raise InputError(
        f"use {category.upper()} does not recognise {quote(name)}",
        fix=f"`condor_config_val use {category.upper()}` lists the templates",
    )


def split_choices(text: str) -> list[tuple[str, list[str]]]:
    """`A, B(1, 2)` as each name with its arguments."""
    choices = []
    for item in filter(None, _split(re.sub(r"(?<=\w)[ \t]{1,80}\(", "(", text), ", \t")):
        name, bracket, rest = item.partition("(")
        if bracket and not rest.endswith(")"):
            raise InputError(f"the arguments of {quote(name)} lack a closing bracket")
        choices.append((name, _split(rest[:-1], ",") if rest[:-1].strip() else []))
    if not choices:
        raise InputError("this use line names no template", fix="write, for example, use ROLE : Execute")
    return choices


def fill(text: str, arguments: list[str]) -> str:
    def argument(match: re.Match[str]) -> str:
        rest = arguments[max(int(match[1]) - 1, 0) :]
        own = rest[0] if rest else ""
        forms = {"": own, "?": str(int(bool(own))), "+": ", ".join(rest)}
        return forms[match[2]] or fill(match[3] or "", arguments)

    return re.sub(r"\$\((\d)([?+]?)(?::((?:[^()]|\((?:[^()]|\([^()]*\))*\))*))?\)", argument, text)


def _split(text: str, separators: str) -> list[str]:
    """Split where no bracket is open."""
    items, depth, start = [], 0, 0
    for position, letter in enumerate(text):
        depth += (letter == "(") - (letter == ")")
        if letter in separators and not depth:
            items.append(text[start:position].strip())
            start = position + 1
    return [*items, text[start:].strip()]
