"""Every attribute of the server, a queue and a node. The tables feed qmgr, its help and the reference page.

Rows are in the order in which they are listed and printed, and a dump relies on it: a routing queue gets its
destinations before it is enabled.
"""

from __future__ import annotations

from roost.pbs.options import ABSENT, DIFFERENT, NO_MEANING, SUPPORTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

REPORTED = "reported"  # The kind of an attribute that can only be read.


class Attribute:
    """`kind` says how a value is written; the words of a choice are joined by "|".

    The value lives in the core's `field`, if it has one, and otherwise among the labels. `default` is the value of
    an attribute that is never without one. What is ABSENT or has NO_MEANING is kept, and setting it says so.
    """

    def __init__(
        self, name: str, kind: str, help: str, status: str = SUPPORTED, *, field: str = "", default: str = ""
    ) -> None:
        self.name = name
        self.kind = kind
        self.help = help
        self.status = status
        self.field = field
        self.default = default


def _alike(status: str, help: str, **names_by_kind: str) -> Iterator[Attribute]:
    return (Attribute(name, kind, help, status) for kind, names in names_by_kind.items() for name in names.split())


def _table(*rows: Attribute) -> dict[str, Attribute]:
    return {row.name.lower(): row for row in rows}


# fmt: off
_COUNTS = (
    Attribute("total_jobs", REPORTED, "The number of jobs, with the completed ones that are still listed."),
    Attribute("state_count", REPORTED, "The number of jobs in each state."),
)
_LIMITS = (
    Attribute("max_queuable", "count", "The most jobs, waiting or running; more are refused.", field="max_queued"),
    Attribute("max_user_queuable", "count", "The same, for each user.", field="max_user_queued"),
    Attribute("max_running", "count", "The most jobs that run at once.", field="max_running"),
    Attribute("max_user_run", "count", "The same, for each user.", field="max_user_running"),
    Attribute("max_group_run", "count", "Running jobs are not counted by group.", ABSENT),
)
_RESOURCES = (
    Attribute("resources_max", "resources", "Jobs that ask for more are refused. A queue's beats the server's."),
    Attribute("resources_min", "resources", "Jobs that ask for less are refused. A queue's beats the server's."),
    Attribute("resources_default", "resources", "What a job gets if it does not ask. A queue's beats the server's."),
    Attribute("resources_available", "resources", "Only the nodes limit what all jobs use together.", ABSENT),
    Attribute("resources_assigned", REPORTED, "`pbsnodes -aSj` shows what is in use.", ABSENT),
)
_GROUP_LOGIC = (
    Attribute("acl_logic_or", "truth", "A submitter must pass both the user list and the group list.", ABSENT),
    Attribute("acl_group_sloppy", "truth", "All of a user's groups always count.", NO_MEANING),
)
_KILL_DELAY = Attribute("kill_delay", "count", "`qdel -W` sets the time from SIGTERM to SIGKILL.", ABSENT)

SERVER = _table(
    Attribute("server_state", REPORTED, "Active, or Idle while `scheduling` is off."),
    Attribute("scheduling", "truth", "If false, jobs start only by `qrun`.", field="scheduling", default="False"),
    *_LIMITS,
    *_COUNTS,
    *_alike(NO_MEANING, "A machine is let in by `roost join`, not by its name.",
            truth="acl_host_enable allow_node_submit", list="acl_hosts submit_hosts node_submit_exceptions"),
    Attribute("acl_user_enable", "truth", "Take jobs only from `acl_users`."),
    Attribute("acl_users", "list", "Who may submit, as USER[@NODE]. The pool's owner always may.", DIFFERENT),
    *_GROUP_LOGIC,
    *_alike(ABSENT, "Only `acl_users` limits who may submit to the server.",
            list="acl_roots acl_user_hosts acl_group_hosts"),
    Attribute("managers", "list", "Who may change the pool, as USER[@NODE]. The pool's owner always may.", DIFFERENT,
              field="managers"),
    Attribute("operators", "list", "Who may control others' jobs, as USER[@NODE].", DIFFERENT, field="operators"),
    Attribute("default_queue", "text", "The queue of jobs that name none.", field="default_queue"),
    Attribute("unknown_queue_means_default", "truth", "Roost's own: a job for a queue that does not exist goes to the "
              "default queue.", DIFFERENT, field="unknown_queue_means_default"),
    Attribute("qstat_dialect", "torque|pro", "Roost's own: `qstat -x` means XML (torque) or finished jobs too (pro).",
              DIFFERENT),
    *_RESOURCES,
    Attribute("comment", "text", "Any text."),
    Attribute("pbs_version", REPORTED, "The release of Torque that Roost behaves as, and its own."),
    Attribute("keep_completed", "count", "Seconds for which qstat lists a completed job.", field="keep_finished_s",
              default="300"),
    _KILL_DELAY,
    Attribute("query_other_jobs", "truth", "Everyone sees all jobs.", NO_MEANING),
    *_alike(NO_MEANING, "Roost acts on events, and neither polls nor has threads to tune.",
            truth="poll_jobs mom_job_sync job_nanny job_must_report",
            text="scheduler_iteration node_ping_rate node_check_rate tcp_timeout tcp_incoming_timeout job_stat_rate "
            "job_start_timeout job_force_cancel_time job_sync_timeout job_full_report_time timeout_for_job_delete "
            "timeout_for_job_requeue min_threads max_threads thread_idle_seconds clone_batch_size clone_batch_delay"),
    *_alike(NO_MEANING, "Roost has its own logs and store.",
            truth="record_job_info record_job_script use_jobs_subdirs dont_write_nodes_file ghost_array_recovery",
            text="log_events log_level log_file_max_size log_file_roll_depth log_keep_days job_log_file_max_size "
            "job_log_file_roll_depth job_log_keep_days accounting_keep_days lock_file lock_file_update_time "
            "lock_file_check_time credential_lifetime checkpoint_dir"),
    *_alike(NO_MEANING, "It concerns Moab, Cray or Torque's own daemons.",
            truth="moab_array_compatible cray_enabled pass_cpu_clock interactive_jobs_can_roam cgroup_per_task "
            "disable_server_id_check queue_centric_limits legacy_vmem down_on_error note_append_on_error",
            list="tokens extra_resc gres_modifiers authorized_users", text="nppcu system_cost",
            resources="resources_cost"),
    *_alike(NO_MEANING, "PBS Pro's. Roost always keeps history, and knows users by their names.",
            truth="job_history_enable flatuid", text="job_history_duration"),
    *_alike(NO_MEANING, "A node offers all its cores unless it has `np`.", truth="auto_node_np", text="np_default"),
    *_alike(ABSENT, "Mail has one sender and one form.", truth="no_mail_force",
            text="mail_from mail_domain mail_subject_fmt mail_body_fmt email_batch_seconds"),
    *_alike(ABSENT, "Names and job ids follow `roost up --name`.", truth="display_job_server_suffix",
            text="server_name job_suffix_alias node_suffix"),
    *_alike(ABSENT, "Arrays are limited by `%` and by `max_queuable`.",
            text="max_job_array_size max_slot_limit idle_slot_limit"),
    *_alike(ABSENT, "A job's own request decides where and how it runs.", truth="node_pack job_exclusive_on_use",
            text="default_node default_gpu_mode"),
    *_alike(ABSENT, "How jobs are ended, rerun and owned is fixed.",
            truth="disable_automatic_requeue copy_on_rerun owner_purge allow_proxy_user",
            text="automatic_requeue_exit_code exit_code_canceled_job"),
    Attribute("next_job_number", "count", "The next job's number. It never goes down.", DIFFERENT,
              field="next_cluster"),
)

QUEUE = _table(
    Attribute("queue_type", "Execution|Route", "Whether it runs jobs or passes them on.", default="Execution"),
    Attribute("Priority", "integer", "Jobs of a queue with a higher number start first.", field="priority"),
    *_LIMITS[:2],
    *_COUNTS,
    *_LIMITS[2:],
    Attribute("acl_host_enable", "truth", "Take jobs only from `acl_hosts`."),
    Attribute("acl_hosts", "list", "The nodes from which jobs may be submitted. `*` matches, and `-` denies."),
    Attribute("acl_user_enable", "truth", "Take jobs only from `acl_users`."),
    Attribute("acl_users", "list", "Who may submit, as USER[@NODE]. `*` matches, and `-` denies."),
    Attribute("from_route_only", "truth", "Take jobs only from a routing queue.", field="routed_only"),
    *_RESOURCES,
    Attribute("acl_group_enable", "truth", "Take jobs only from `acl_groups`."),
    Attribute("acl_groups", "list", "The groups whose members may submit; any of a user's groups counts.", DIFFERENT),
    *_GROUP_LOGIC,
    Attribute("mtime", REPORTED, "When it was last changed."),
    Attribute("comment", "text", "Any text, as in PBS Pro."),
    Attribute("keep_completed", "count", "In place of the server's.", field="keep_finished_s"),
    _KILL_DELAY,
    Attribute("route_destinations", "list", "A job goes at once to the first of these that takes it, or is refused.",
              DIFFERENT),
    *_alike(NO_MEANING, "No job waits in a routing queue.", truth="route_held_jobs route_waiting_jobs alt_router",
            text="route_retry_time route_lifetime"),
    *_alike(NO_MEANING, "It concerns Moab, Cray or Torque's own daemons.", truth="is_transit ghost_queue restartable",
            text="max_report rendezvous_retry reserved_expedite reserved_sync required_login_property"),
    *_alike(ABSENT, "There are no checkpoints of processes.", text="checkpoint_dir checkpoint_min checkpoint_defaults"),
    *_alike(ABSENT, "`resources_default.neednodes` ties a queue to nodes.", list="hostlist features_required"),
    Attribute("disallowed_types", "list", "A queue takes every type of job.", ABSENT),
    *_alike(ABSENT, "`resources_max` and its kin apply to `qsub -L` too.",
            resources="req_information_max req_information_min req_information_default"),
    Attribute("enabled", "truth", "It takes jobs.", field="enabled", default="False"),
    Attribute("started", "truth", "Its jobs may start. A routing queue routes whatever this says.", DIFFERENT,
              field="started", default="False"),
)

NODE = _table(
    Attribute("state", "list", "`offline` or `free` can be set; down, busy and job-exclusive are found out.", DIFFERENT,
              default="free"),
    Attribute("power_state", "Running", "Always Running.", DIFFERENT, default="Running"),
    Attribute("np", "cores", "Cores for jobs, in place of what the node offers.", field="cpus"),
    Attribute("properties", "list", "Words by which jobs choose nodes.", field="properties"),
    Attribute("ntype", "cluster", "Always cluster.", DIFFERENT, default="cluster"),
    Attribute("jobs", REPORTED, "The cores of each job that runs here."),
    Attribute("status", REPORTED, "The system, memory and load, as last reported."),
    Attribute("note", "text", "Any text. PBS Pro's name for it, `comment`, works too.", field="note"),
    Attribute("gpus", "count", "GPUs for jobs, in place of what the node offers.", field="gpus"),
    Attribute("max_load", "number", "Roost's own, for `$max_load`: above this load the node takes no work.", DIFFERENT,
              field="max_load"),
    Attribute("ideal_load", "number", "Roost's own, for `$ideal_load`: the load at which it takes work again.",
              DIFFERENT, field="ideal_load"),
    *_alike(NO_MEANING, "Nothing connects to a node.", text="mom_service_port mom_manager_port"),
    *_alike(ABSENT, "A node is not divided into boards.", text="num_node_boards numa_board_str numa_gpu_node_str"),
    *_alike(ABSENT, "It concerns Moab or Xeon Phi cards.", text="TTL acl requestid mics"),
)
# fmt: on

TABLES = {"server": SERVER, "queue": QUEUE, "node": NODE}
_OTHER_NAMES = {("node", "comment"): "note", ("server", "loglevel"): "log_level"}


def row_for(kind: str, name: str) -> Attribute | None:
    """The row for a name in any letter case, such as `priority` or `resources_max.mem`."""
    base = name.partition(".")[0].lower()
    return TABLES[kind].get(_OTHER_NAMES.get((kind, base), base))
