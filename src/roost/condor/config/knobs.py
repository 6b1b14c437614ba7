"""Every setting of HTCondor's that Roost knows: whether it works, and which of a node's settings it fills.

In a name, `<N>` is a number, and `<name>` or `*` is any text, even none. The first row that matches a name is its row.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from roost.condor.config import machine, policy, role, tokens
from roost.condor.config.table import Configuration, without_daemon
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, SUPPORTED


class Knob(NamedTuple):
    names: str
    status: str
    fills: str  # Fields of Settings. A knob that works and fills none is read by commands, or by the reader.
    help: str


# For each field of Settings: the daemon whose prefix counts, and the function that reads the field, or gives None.
FIELDS: dict[str, tuple[str, Callable[[Configuration], object]]] = {
    "name": ("STARTD", role.name),
    "worker": ("MASTER", role.worker),
    "may_submit": ("MASTER", role.may_submit),
    "listen": ("COLLECTOR", role.listen),
    "title": ("COLLECTOR", lambda config: config.text("COLLECTOR_NAME")),
    "allow_join": ("COLLECTOR", role.allow_join),
    "flock_to": ("SCHEDD", lambda config: config.words("FLOCK_TO") or None),
    "token_folders": ("SCHEDD", lambda config: tokens.token_folders(config) if config.words("FLOCK_TO") else None),
    "flock_from": ("COLLECTOR", lambda config: config.words("FLOCK_FROM") or None),
    "cpus": ("STARTD", machine.cpus),
    "memory_mb": ("STARTD", machine.memory_mb),
    "resources": ("STARTD", machine.resources),
    "gpus": ("STARTD", machine.gpus),
    "static_slots": ("STARTD", machine.static_slots),
    "slots": ("STARTD", machine.slots),
    "pin_cores": ("STARTD", machine.pin_cores),
    "execute": ("STARTD", machine.execute),
    "filesystem_domain": ("STARTD", lambda config: config.text("FILESYSTEM_DOMAIN")),
    "uid_domain": ("STARTD", lambda config: config.text("UID_DOMAIN")),
    "trust_uid_domain": ("STARTER", lambda config: config.truth("TRUST_UID_DOMAIN", False) or None),
    "fallback_user": ("STARTER", lambda config: config.text("NOBODY_SLOT_USER") or config.text("SLOT1_USER")),
    "attributes": ("STARTD", policy.attributes),
    "system_policy": ("SCHEDD", policy.system_policy),
    "half_life_s": ("NEGOTIATOR", lambda config: config.integer("PRIORITY_HALFLIFE", 1)),
    "preemption": ("NEGOTIATOR", lambda config: config.truth("NEGOTIATOR_CONSIDER_PREEMPTION", False) or None),
    "concurrency_limits": ("NEGOTIATOR", policy.concurrency_limits),
}

_LEVELS = "WRITE WRITE_COLLECTOR DAEMON DAEMON_COLLECTOR ADVERTISE ADVERTISE_*"

# fmt: off
KNOBS = (
    Knob("LOCAL_CONFIG_FILE LOCAL_CONFIG_DIR LOCAL_CONFIG_DIR_EXCLUDE_REGEXP REQUIRE_LOCAL_CONFIG_FILE "
         "USER_CONFIG_FILE", SUPPORTED, "", "More files to read."),
    Knob("CONDOR_Q_DASH_BATCH_IS_DEFAULT CONDOR_Q_ONLY_MY_JOBS", SUPPORTED, "", "What condor_q shows by default."),
    Knob("DAEMON_LIST", DIFFERENT, "worker may_submit listen",
         "COLLECTOR means the server, STARTD a worker and SCHEDD the right to submit. Unset, a node has all three, "
         "and listens on no port."),
    Knob("CONDOR_HOST COLLECTOR_HOST", SUPPORTED, "",
         "Where the server is. If that is another machine, this node joins its pool and never starts one."),
    Knob("COLLECTOR_PORT", SUPPORTED, "", "The server's port, 9618 unless this or COLLECTOR_HOST says otherwise."),
    Knob("NETWORK_INTERFACE", DIFFERENT, "listen", "The server listens only on this interface or address."),
    Knob("COLLECTOR_NAME", SUPPORTED, "title", "The pool's title."),
    Knob("STARTD_NAME MASTER_NAME", DIFFERENT, "name", "The node's whole name; an @ becomes a dot."),
    Knob("NETWORK_HOSTNAME DEFAULT_DOMAIN_NAME", SUPPORTED, "name", "This machine's host name, and so the node's."),
    Knob("SEC_TOKEN_DIRECTORY SEC_TOKEN_SYSTEM_DIRECTORY", DIFFERENT, "",
         "Where a node looks for a file that holds what roost invite printed."),
    Knob(" ".join(f"{host}ALLOW_{level}" for host in ("", "HOST") for level in _LEVELS.split()),
         DIFFERENT, "allow_join",
         "Narrows which other machines may use an invitation. The first of ADVERTISE, DAEMON and WRITE that is set "
         "decides, by host alone."),
    Knob(" ".join(f"{host}DENY_{level}" for host in ("", "HOST") for level in _LEVELS.split()),
         DIFFERENT, "allow_join",
         "These hosts may not join, but for the server's own. Entries for single users do not count."),
    Knob("FLOCK_TO", DIFFERENT, "flock_to token_folders",
         "Pools whose idle machines run the jobs that cannot start here. Each takes a token of theirs, in a file in "
         "SEC_TOKEN_DIRECTORY. All are used at once."),
    Knob("FLOCK_FROM", DIFFERENT, "flock_from",
         "The hosts that may flock here, if they have a token. In a shared pool they run as the user that it names, "
         "or else as NOBODY_SLOT_USER."),

    Knob("NUM_CPUS MAX_NUM_CPUS COUNT_HYPERTHREAD_CPUS", SUPPORTED, "cpus", "The cores to offer."),
    Knob("MEMORY RESERVED_MEMORY", SUPPORTED, "memory_mb", "The memory to offer, and to keep back, in MB."),
    Knob("NUM_SLOTS", SUPPORTED, "slots", "So many equal static slots, if there are no slot types."),
    Knob("NUM_SLOTS_TYPE_<N> SLOT_TYPE_<N> SLOT_TYPE_<N>_PARTITIONABLE", DIFFERENT, "slots static_slots",
         "Kinds of slot. Swap is not shared out, and slots that do not fit are refused, not left out."),
    Knob("MACHINE_RESOURCE_<name> OFFLINE_MACHINE_RESOURCE_<name>", DIFFERENT, "resources gpus",
         "A resource for request_<name>: an amount, a list, or with INVENTORY_ a command. Identifiers are counted, "
         "and assigned to jobs only for GPUs, which are detected whether or not you `use FEATURE : GPUs`."),
    Knob("ASSIGN_CPU_AFFINITY", DIFFERENT, "pin_cores", "Whether jobs get cores of their own; here by default."),
    Knob("EXECUTE", DIFFERENT, "execute",
         "The folder for jobs' scratch folders. It is made if need be; if it cannot be, the node's home serves."),
    Knob("FILESYSTEM_DOMAIN", SUPPORTED, "filesystem_domain", "Machines with the same one share their files."),
    Knob("UID_DOMAIN", DIFFERENT, "uid_domain",
         "In a shared pool, jobs from the same domain run as their owners, and others as nobody. A node that sets "
         "none has the server's."),
    Knob("TRUST_UID_DOMAIN", SUPPORTED, "trust_uid_domain", "Believe a submit node whose name is not in its domain."),
    Knob("NOBODY_SLOT_USER SLOT<N>_USER", DIFFERENT, "fallback_user",
         "The account in place of nobody. That of slot 1 serves for all slots."),
    Knob("SOFT_UID_DOMAIN", ABSENT, "", "A job runs only where its owner has an account."),
    Knob("QUEUE_SUPER_USERS", ABSENT, "", "Name managers with: qmgr -c 'set server managers += NAME@*'."),
    Knob("STARTD_ATTRS STARTD_EXPRS", SUPPORTED, "attributes",
         "Macros to publish in the machine's ad. SLOT<N>_<name> gives one slot a value of its own."),
    Knob("SLOT<N>_STARTD_ATTRS SLOT_TYPE_<N>_STARTD_ATTRS", DIFFERENT, "attributes", "The same, for every slot."),

    Knob("START", SUPPORTED, "attributes", "When a job may start here."),
    Knob("RANK", DIFFERENT, "attributes",
         "Which waiting jobs this machine takes first. It evicts others for them only if the pool has preemption."),
    Knob("NEGOTIATOR_CONSIDER_PREEMPTION", DIFFERENT, "preemption",
         "Whether a job evicts those of a lower queue, or that RANK likes less. It is false by default."),
    Knob("PRIORITY_HALFLIFE", SUPPORTED, "half_life_s", "The seconds in which fair share forgets half of past use."),
    Knob("SUSPEND CONTINUE", DIFFERENT, "attributes",
         "When jobs are suspended, and when they go on: by default, once SUSPEND is false."),
    Knob("WANT_SUSPEND", DIFFERENT, "attributes", "Whether SUSPEND counts. It is true by default."),
    Knob("PREEMPT", DIFFERENT, "attributes", "When jobs go back to the queue. One that is not rerunnable stays."),
    Knob("KILL WANT_VACATE", SUPPORTED, "attributes", "Whether a preempted job loses its time to clean up."),
    Knob("MaxJobRetirementTime", DIFFERENT, "attributes",
         "A job that has run for less is not preempted. PREEMPT must still be true afterwards."),
    Knob("MachineMaxVacateTime", DIFFERENT, "attributes", "Shortens, and never lengthens, that time to clean up."),
    Knob(" ".join(f"{slot}_{name}" for slot in ("SLOT<N>", "SLOT_TYPE_<N>") for name in ("START", "RANK")),
         SUPPORTED, "attributes", "Policy for some of the slots. The other expressions take these prefixes too."),
    Knob("SYSTEM_PERIODIC_*", DIFFERENT, "system_policy",
         "HOLD, RELEASE, REMOVE and VACATE, with _REASON, _SUBCODE and _NAMES. Set on the server, for all jobs."),
    Knob("DAGMAN_MAX_JOBS_SUBMITTED DAGMAN_MAX_JOBS_IDLE DAGMAN_MAX_PRE_SCRIPTS DAGMAN_MAX_POST_SCRIPTS "
         "DAGMAN_MAX_HOLD_SCRIPTS", DIFFERENT, "", "Defaults for condor_submit_dag's limits. A flag may exceed them."),
    Knob("DAGMAN_MAX_SUBMIT_ATTEMPTS", DIFFERENT, "",
         "How often to try a submit file that is refused. The pause begins at 0.1 s, and doubles."),
    Knob("DAGMAN_AUTO_RESCUE DAGMAN_MAX_RESCUE_NUM DAGMAN_DEFAULT_PRIORITY DAGMAN_ALWAYS_RUN_POST "
         "DAGMAN_DEFAULT_APPEND_VARS DAGMAN_SUBMIT_DEPTH_FIRST DAGMAN_SUPPRESS_JOB_LOGS DAGMAN_SUPPRESS_NOTIFICATION "
         "DAGMAN_MANAGER_JOB_APPEND_GETENV", SUPPORTED, "", "For all DAGs, or in a CONFIG file for one."),
    Knob("DAGMAN_*_INTERVAL DAGMAN_USE_STRICT DAGMAN_USE_DIRECT_SUBMIT DAGMAN_USE_JOIN_NODES DAGMAN_USE_SHARED_PORT "
         "DAGMAN_AGGRESSIVE_SUBMIT DAGMAN_ALLOW_EVENTS DAGMAN_ABORT_ON_SCARY_SUBMIT DAGMAN_LOG_ON_NFS_IS_ERROR "
         "DAGMAN_STARTUP_CYCLE_DETECT DAGMAN_HOLD_CLAIM_TIME DAGMAN_VERBOSITY DAGMAN_DEBUG* DAGMAN_LOG "
         "DAGMAN_NODE_RECORD_INFO", NO_EFFECT, "", "A DAG's manager hears of jobs from the server, and reads no log."),
    Knob("DAGMAN_*", ABSENT, "", "A DAG's manager has no such setting."),
    Knob("DETECTED_*", NO_EFFECT, "", "Set NUM_CPUS or MEMORY instead."),
    Knob("<name>_LIMIT CONCURRENCY_LIMIT_DEFAULT CONCURRENCY_LIMIT_DEFAULT_<name>", SUPPORTED, "concurrency_limits",
         "How much of each of jobs' concurrency_limits there is."),

    Knob("WANT_HOLD WANT_HOLD_*", ABSENT, "", "Set SYSTEM_PERIODIC_HOLD on the server instead."),
    Knob("SUBMIT_ATTRS SUBMIT_EXPRS APPEND_REQUIREMENTS APPEND_REQ_* APPEND_RANK_* APPEND_RANK DEFAULT_RANK "
         "DEFAULT_UNIVERSE JOB_DEFAULT_* JOB_TRANSFORM_* SUBMIT_REQUIREMENT_* SUBMIT_TEMPLATE_* SUBMIT_DEFAULT_* "
         "MODIFY_REQUEST_EXPR_* CONSUMPTION_* EXTENDED_SUBMIT_COMMANDS", ABSENT, "",
         "Jobs are taken as they are submitted. Give a queue defaults and limits with qmgr."),
    Knob("MAX_JOBS_RUNNING MAX_JOBS_SUBMITTED MAX_JOBS_PER_* MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER "
         "START_LOCAL_UNIVERSE START_SCHEDULER_UNIVERSE", ABSENT, "", "Set max_running or max_queuable with qmgr."),
    Knob("GROUP_*", ABSENT, "",
         "Groups have weights in fair share, and no quotas. Set one with: roost usage --group-weight NAME=WEIGHT."),
    Knob("DEFAULT_PRIO_FACTOR NICE_USER_PRIO_FACTOR REMOTE_PRIO_FACTOR", ABSENT, "",
         "Everyone's factor is 1000, until condor_userprio -setfactor changes it."),
    Knob("SLOT_WEIGHT", ABSENT, "", "A job costs the largest part that it takes of a slot's cores, memory or GPUs."),
    Knob("PREEMPTION_REQUIREMENTS", ABSENT, "", "Fair share evicts no job; it decides who gets the next free core."),
    Knob("DOCKER DOCKER_* SINGULARITY SINGULARITY_*", ABSENT, "",
         "Runtimes are found on the worker's PATH, and container_runtimes in roost.toml chooses among them."),
    Knob("*_CRON_* *_HOOK_* USER_JOB_WRAPPER STARTER_JOB_ENVIRONMENT JOB_INHERITS_STARTER_ENVIRONMENT "
         "STARTD_JOB_ATTRS STARTD_JOB_EXPRS STARTD_SLOT_ATTRS", ABSENT, "",
         "There are no hooks, and jobs run as they were submitted."),
    Knob("JOB_RENICE_INCREMENT ENFORCE_CPU_AFFINITY CGROUP_* BASE_CGROUP MOUNT_UNDER_SCRATCH "
         "USE_PID_NAMESPACES STARTD_ENFORCE_DISK_LIMITS RESERVED_DISK SLOT<N>_EXECUTE", ABSENT, "",
         "Roost confines jobs in its own way."),
    Knob("DISK RESERVED_SWAP LVM_* ENCRYPT_EXECUTE_DIRECTORY NO_JOB_NETWORKING PER_JOB_NAMESPACES DISABLE_SETUID "
         "MOUNT_PRIVATE_DEV_SHM DISABLE_SWAP_FOR_JOB SLOT<N>_CPU_AFFINITY SCHED_UNIV_RENICE_INCREMENT LOCAL_UNIV* "
         "USE_CGROUPS_FOR_LOCAL_UNIVERSE JOB_EXECDIR_PERMISSIONS *DEFAULT_CONTAINER* CONTAINER_* ENVIRONMENT_FOR_* "
         "ENVIRONMENT_VALUE_FOR_* *DEDICATED_EXECUTE_* EXECUTE_LOGIN_IS_DEDICATED", ABSENT, "",
         "Jobs run as their owners, on the node as it is."),
    Knob("EVENT_LOG EVENT_LOG_*", ABSENT, "",
         "There is no log of all jobs' events; condor_history has their outcomes."),
    Knob("DEFAULT_JOB_MAX_RETRIES DEFAULT_RANK_* SUBMIT_* WARN_ON_UNUSED_SUBMIT_FILE_MACROS EXTENDED_SUBMIT_HELPFILE "
         "ENABLE_DEPRECATION_WARNINGS DEFAULT_USERLOG_FORMAT_OPTIONS", ABSENT, "",
         "condor_submit has no settings; write what you need in the submit file."),
    Knob("START_VANILLA_UNIVERSE SYSTEM_MAX_RELEASES SYSTEM_JOB_MACHINE_ATTRS* *_COOL_DOWN* *MUTABLE_JOB_ATTRS "
         "*PROTECTED_JOB_ATTRS MAX_TRANSFER_INPUT_MB MAX_TRANSFER_OUTPUT_MB", ABSENT, "",
         "Use SYSTEM_PERIODIC_*, START, or a queue's limits."),
    Knob("FILETRANSFER_PLUGINS *_PLUGINS* *_PLUGIN_LIFETIME *_TEST_URL ENABLE_URL_TRANSFERS SIGN_S3_URLS "
         "*HTTP_PUBLIC_FILES* CHECKPOINT_DESTINATION_MAPFILE ENABLE_CHIRP* CHIRP_*", ABSENT, "",
         "Jobs can always fetch http, https and file URLs, and no others. There is no Chirp."),
    Knob("CLASSAD_USER_* STRICT_CLASSAD_EVALUATION", ABSENT, "", "ClassAds have only their standard functions."),
    Knob("ENABLE_SSH_TO_JOB", ABSENT, "", "A job's owner can always reach into it."),
    Knob("MAIL_FROM EMAIL_* SMTP_SERVER", ABSENT, "", "Mail is handed to sendmail, whose own settings count."),
    Knob("*HIBERNAT* CONDOR_VIEW_* STARTD_NOCLAIM_SHUTDOWN DAEMON_SHUTDOWN* *BACKFILL* BOINC_* *ANNEX_* *LIBRARIAN* "
         "ADSTASH_* HA_* *CREDMON* *_PELICAN_* USE_JOBSETS STARTD_DIRECT_ATTACH_*", ABSENT, "",
         "Roost has no such service."),

    Knob("FLOCK_*", NO_EFFECT, "", "Flocking takes only FLOCK_TO, FLOCK_FROM and a token."),
    Knob("ALLOW_* DENY_* HOSTALLOW_* HOSTDENY_* SEC_* AUTH_* GSI_* KERBEROS_* CERTIFICATE_MAPFILE TRUST_* "
         "QUEUE_ALL_USERS_TRUSTED CONDOR_IDS STARTER_ALLOW_RUNAS_OWNER "
         "LEGACY_ALLOW_SEMANTICS CREDD_* CRED_* SETTABLE_ATTRS_* ENABLE_*_CONFIG DISCARD_SESSION_KEYRING_ON_STARTUP",
         NO_EFFECT, "", "Machines join by invitation, traffic is encrypted, and the kernel says who a user is."),
    Knob("RELEASE_DIR LOCAL_DIR BIN SBIN LIB LIBEXEC INCLUDE SHARE ETC RUN LOG LOCK SPOOL HISTORY MAIL SENDMAIL "
         "MASTER COLLECTOR NEGOTIATOR SCHEDD SHADOW STARTD STARTER KBDD PROCD PREEN GRIDMANAGER *_DIR *_FILE "
         "*_ADDRESS *_LOCK *_HISTORY *_GAHP *_PATH", NO_EFFECT, "",
         "Roost keeps all its files in the node's home. Other settings may still use these as macros."),
    Knob("*_LOG *_DEBUG TRUNC_* MAX_HISTORY_* CREATE_CORE_FILES CONDOR_ADMIN CONDOR_DEVELOPERS CONDOR_DEVELOPERS_* "
         "PREEN_*", NO_EFFECT, "", "The logs are in the node's home, and the admin gets no mail."),
    Knob("*PORT SHARED_PORT_* CCB_* PRIVATE_NETWORK_* TCP_* *_WITH_TCP BIND_ALL_INTERFACES ENABLE_IPV4 ENABLE_IPV6 "
         "PREFER_* NO_DNS USE_NFS USE_AFS USE_PROCD USE_CKPT_SERVER", NO_EFFECT, "",
         "Workers dial the server's one port, and nothing dials them."),
    Knob("*_INTERVAL *_TIMEOUT *_DELAY *_TIMESLICE CLAIM_* NEGOTIATOR_* PREEMPTION_RANK JOB_START_COUNT IS_OWNER "
         "RunBenchmarks BENCHMARKS_* PERIODIC_CHECKPOINT SLOTS_CONNECTED_TO_* CONSOLE_DEVICES STARTD_HAS_BAD_UTMP "
         "STARTD_LATCH_EXPRS MAX_SLOT_TYPES", NO_EFFECT, "",
         "Scheduling follows events, with no cycles, claims or benchmarks to tune."),
    Knob("DC_DAEMON_LIST MASTER_* COLLECTOR_* SCHEDD_* SHADOW_* STARTER_* PROCD_* *_ARGS ROOSTER_* DEFRAG_* "
         "JOB_ROUTER_* GANGLIA* HAD_* REPLICATION_* VALID_SPOOL_FILES INVALID_LOG_FILES", NO_EFFECT, "",
         "These tune daemons that Roost does not have."),
    Knob("JAVA JAVA_* VM_* VMWARE_* WINDOWS_* GRIDMANAGER_* GLITE_* DELEGATE_JOB_GSI_* DedicatedScheduler "
         "CONDOR_SSH* UWCS_* TESTINGMODE_* IsMPI IsStandard IsVM BigJob MediumJob", NO_EFFECT, "",
         "For universes that Roost does not have, and the sample policies of old files."),
    Knob("KBDD_* SSH_TO_JOB_* STATISTICS_* *HISTORY_* *USERLOG_* *_LOCKS_* *_LOCKING *_FSYNC *_PER_CYCLE "
         "*UDP_* *SIGNIFICANT_ATTRIBUTES MAX_CONCURRENT_* FILE_TRANSFER_* *TRANSFER_QUEUE_* ABSENT_* *_TRACKING* "
         "CLASSAD_LIFETIME MAX_FILE_DESCRIPTORS *OBITUAR* START_MASTER START_DAEMONS", NO_EFFECT, "",
         "These tune HTCondor's own workings."),
)
# fmt: on

_GROUPS = "|".join(f"({knob.names.replace(' ', '|')})" for knob in KNOBS)
_ROWS = re.compile(re.sub(r"<name>|\*", ".*", _GROUPS).replace("<N>", r"\d+"), re.IGNORECASE)


def knob_of(name: str) -> Knob | None:
    match = _ROWS.fullmatch(without_daemon(name))
    return KNOBS[match.lastindex - 1] if match and match.lastindex else None
