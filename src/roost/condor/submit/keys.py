"""Every submit key. This table drives the reading of submit files, the advice on misspellings and the reference page.

A key with a reader makes its attribute by itself. One without is read by a rule that combines several: see `rules`.
A name with `*` stands for a family. Any other name is a macro, and `+Name` or `MY.Name` sets an attribute directly.
"""

from __future__ import annotations

from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, SUPPORTED
from roost.condor.submit import containers, files, policy, resources
from roost.condor.submit.values import (
    KB,
    MB,
    boolean,
    choice,
    expression,
    integer,
    listing,
    positive,
    signal_name,
    size,
    string,
    unquoted,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.values import Reader

# An ABSENT key draws a warning. One that is REFUSED stops the submission, since the job would do harm without it.
REFUSED = "refused"


class Key:
    """`names` are the name and its aliases, in order of precedence. An attribute written `=Name` is one more."""

    __slots__ = ("attribute", "help", "names", "reader", "spellings", "status")

    def __init__(self, names: str, attribute: str, reader: Reader | None, help: str, status: str = SUPPORTED) -> None:
        self.attribute = attribute.removeprefix("=")
        self.names = (*names.split(), self.attribute) if attribute.startswith("=") else tuple(names.split())
        self.spellings = tuple(name.lower() for name in self.names)
        self.reader = reader
        self.help = help
        self.status = status

    @property
    def name(self) -> str:
        return self.names[0]


def _lacking(status: str, names: str, help: str) -> list[Key]:
    """Keys that share a reason. Commas separate them, and spaces their aliases."""
    return [Key(each, "", None, help, status) for each in names.split(",")]


_modes = {"yes": "YES", "true": "YES", "no": "NO", "false": "NO", "if_needed": "IF_NEEDED"}
_modes |= {"always": "YES", "never": "NO"}
_moments = {name.lower(): name for name in ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "NEVER")}
_moments |= {"onexit": "ON_EXIT", "always": "ON_EXIT_OR_EVICT", "onsuccess": "ON_SUCCESS"}
_should = choice(_modes, "YES, NO or IF_NEEDED")
_when = choice(_moments, "ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS")
_pull = choice({"always": "always", "missing": "missing"}, "always or missing")
_notification = choice(policy.NOTIFICATIONS, "Never, Always, Complete, Start or Error")

# fmt: off
KEYS = (
    # The program.
    Key("universe", "=JobUniverse", None,
        "`vanilla`, `container`, `docker`, `local`, `scheduler` or `parallel` only.", DIFFERENT),
    Key("executable", "=Cmd", None, "The program. A bare name that is not in this folder is looked up on your `PATH`."),
    Key("shell", "", None, "A command line for `/bin/sh`, in place of `executable` and `arguments`."),
    Key("arguments Args arguments2", "Arguments", None, "The program's arguments, in the old or the quoted syntax."),
    Key("environment env environment2", "Environment", None, "Variables, in the old or the quoted syntax."),
    Key("getenv get_env", "", None, "Copy all your variables, or those that match patterns; `!` excludes."),
    Key("initialdir Iwd initial_dir job_iwd", "Iwd", None, "Where relative names start, but for the executable's."),
    Key("remote_initialdir", "=RemoteIwd", string, "Where the job starts if it runs in place."),
    Key("machine_count MachineCount node_count NodeCount", "Chunks", None,
        "How many machines a parallel job gets. Each job of a cluster is placed on its own.", DIFFERENT),
    Key("batch_name", "=JobBatchName", unquoted, "A name for the submission in `condor_q`."),
    Key("batch_id", "=JobBatchId", unquoted, "Stored in the ad."),
    Key("description", "=JobDescription", string, "Shown in place of the command line."),
    Key("job_queue", "=JobQueue", unquoted, "The queue to submit to. Only Roost has this key.", DIFFERENT),
    # Containers.
    Key("container_image", "=ContainerImage", containers.image,
        "Run in this [container](../guides/containers.md): a file, a folder, or `docker://NAME`."),
    Key("docker_image", "=DockerImage", containers.image,
        "The same for an image in a registry. Podman or Apptainer serves where there is no Docker.", DIFFERENT),
    Key("transfer_container", "=TransferContainer", boolean, "If false, the image is already on the execute node."),
    Key("container_target_dir", "=ContainerTargetDir", containers.target_folder, "Where the sandbox appears in it."),
    Key("docker_network_type", "=DockerNetworkType", unquoted, "`host`, `none`, `nat`, or a network of the node's."),
    Key("docker_pull_policy", "=DockerPullPolicy", _pull, "With `always`, look for a newer image for each job."),
    Key("docker_override_entrypoint", "=DockerOverrideEntrypoint", boolean, "Run the executable in its place."),
    # Files.
    Key("input stdin", "In", files.stream, "Standard input."),
    Key("output stdout", "Out", files.stream, "Standard output. A missing folder is made."),
    Key("error stderr", "Err", files.stream, "Standard error. A missing folder is made."),
    Key("stream_output", "=StreamOut", boolean, "Send standard output back as it grows."),
    Key("stream_error", "=StreamErr", boolean, "Send standard error back as it grows."),
    Key("transfer_input", "=TransferIn", boolean, "If false, standard input is opened on the execute node."),
    Key("transfer_output", "=TransferOut", boolean, "If false, standard output is written on the execute node."),
    Key("transfer_error", "=TransferErr", boolean, "If false, standard error is written on the execute node."),
    Key("log", "=UserLog", files.log, "The user log. A missing folder is made."),
    Key("log_xml", "=UserLogUseXML", boolean, "Write the log as XML."),
    Key("submit_event_user_notes", "=SubmitEventUserNotes", string, "A line for the log's submit event."),
    Key("should_transfer_files", "=ShouldTransferFiles", _should,
        "`YES`, `NO` or `IF_NEEDED`. An input that is a URL is such a need."),
    Key("when_to_transfer_output", "=WhenToTransferOutput", _when, "`ON_EXIT`, `ON_EXIT_OR_EVICT` or `ON_SUCCESS`."),
    Key("transfer_executable", "=TransferExecutable", None, "If false, the program is already on the execute node."),
    Key("transfer_input_files TransferInputFiles", "=TransferInput", None, "Files, folders, and http(s) or file URLs."),
    Key("public_input_files", "", None, "Transferred like other inputs, with no web cache.", DIFFERENT),
    Key("transfer_common_input CommonInputFiles", "", None, "Transferred to each job, like other inputs.", DIFFERENT),
    Key("transfer_output_files TransferOutputFiles", "=TransferOutput", listing, "What comes back."),
    Key("transfer_output_remaps", "=TransferOutputRemaps", files.remaps, "`name = new name`, separated by `;`."),
    Key("output_directory", "=OutputDirectory", string, "Where transferred outputs go, but for the streams."),
    Key("output_destination", "=OutputDestination", files.destination, "The same, as a file URL only.", DIFFERENT),
    Key("preserve_relative_paths", "=PreserveRelativePaths", boolean, "Listed files keep their folders."),
    Key("checkpoint_exit_code", "=SuccessCheckpointExitCode", integer, "On this exit, save the files and restart."),
    Key("transfer_checkpoint_files", "=TransferCheckpoint", listing, "What a checkpoint holds."),
    Key("skip_filechecks", "", None, "With `warn`, a faulty executable draws only a warning."),
    # Matching.
    Key("requirements", "Requirements", None, "Which machines will do. Clauses for the requests are added."),
    Key("rank preferences", "Rank", expression, "Which machines are preferred."),
    Key("request_cpus", "=RequestCpus", resources.request, "Cores; by default 1."),
    Key("request_memory", "=RequestMemory", resources.sized_request(MB), "In MB or with a unit. Using more holds it."),
    Key("request_disk", "=RequestDisk", resources.sized_request(KB),
        "Disk, in KB or with a unit. The default is 1 MB, whatever the inputs' size.", DIFFERENT),
    Key("request_gpus", "=RequestGPUs", resources.request, "[GPUs](../guides/gpus.md), which the job has to itself."),
    Key("request_*", "Request<Name>", None, "Any other resource that machines offer."),
    Key("require_gpus", "=RequireGPUs", None, "A test that each of its GPUs must pass."),
    Key("gpus_minimum_capability", "=GPUsMinCapability", expression, "The lowest compute capability."),
    Key("gpus_maximum_capability", "=GPUsMaxCapability", expression, "The highest compute capability."),
    Key("gpus_minimum_memory", "=GPUsMinMemory", size(MB), "The least memory on each card."),
    Key("gpus_minimum_runtime", "=GPUsMinRuntime", resources.gpu_runtime, "The oldest CUDA that will do."),
    Key("retry_request_memory", "RetryRequestMemory", None, "Rising sizes, for a job that runs out of memory."),
    Key("retry_request_memory_increase", "", None, "How much to add on each such retry."),
    Key("retry_request_memory_max", "", None, "Where those increases end."),
    Key("priority prio", "=JobPrio", integer, "Among your jobs, a higher one goes first."),
    Key("nice_user", "=NiceUser", boolean, "Run at the lowest CPU priority.", DIFFERENT),
    Key("concurrency_limits", "ConcurrencyLimits", policy.concurrency_limits, "Limits that it counts against."),
    Key("concurrency_limits_expr", "ConcurrencyLimits", expression, "The same, as an expression.", DIFFERENT),
    Key("max_materialize", "=JobMaterializeLimit", positive, "At most this many jobs are in the queue at once."),
    Key("max_idle materialize_max_idle", "=JobMaterializeMaxIdle", positive, "At most this many are idle at once."),
    Key("accounting_group", "=AccountingGroup", None,
        "The group that is charged in fair share, if a manager has given it a weight. It has no quota.", DIFFERENT),
    Key("accounting_group_user", "=AcctGroupUser", None,
        "Jobs under different names divide their owner's fair share, and never add to it.", DIFFERENT),
    Key("project_name", "=ProjectName", string, "Stored in the ad."),
    # Policy.
    Key("hold", "SubmitOnHold", policy.hold, "Submit the job held."),
    Key("on_exit_remove", "=OnExitRemove", expression, "If false when the job exits, it runs again."),
    Key("on_exit_hold", "=OnExitHold", expression, "If true when the job exits, it is held."),
    Key("on_exit_hold_reason", "=OnExitHoldReason", expression, "The reason for that hold."),
    Key("on_exit_hold_subcode", "=OnExitHoldSubCode", expression, "Its subcode."),
    Key("periodic_hold", "=PeriodicHold", expression, "Hold the job when this becomes true."),
    Key("periodic_hold_reason", "=PeriodicHoldReason", expression, "The reason for that hold."),
    Key("periodic_hold_subcode", "=PeriodicHoldSubCode", expression, "Its subcode."),
    Key("periodic_release", "=PeriodicRelease", expression, "Release the job when this becomes true."),
    Key("periodic_remove", "=PeriodicRemove", expression, "Remove the job when this becomes true."),
    Key("periodic_vacate", "=PeriodicVacate", expression, "Stop the job and queue it again when this becomes true."),
    Key("leave_in_queue", "=LeaveJobInQueue", expression, "While this is true, a finished job stays in the queue."),
    Key("max_retries", "=JobMaxRetries", integer, "How often a failed job runs again; 2 if only the next two are set."),
    Key("success_exit_code", "=JobSuccessExitCode", integer, "The exit code that counts as success."),
    Key("retry_until", "", None, "An exit code, or an expression, that ends the retries."),
    Key("allowed_execute_duration", "=AllowedExecuteDuration", expression,
        "Seconds of running, or since its last checkpoint, until it is held."),
    Key("allowed_job_duration", "=AllowedJobDuration", expression, "The same for a whole run, transfers included."),
    Key("kill_sig", "=KillSig", signal_name, "The signal that asks the job to stop."),
    Key("job_max_vacate_time JobMaxVacateTime kill_sig_timeout", "JobMaxVacateTime", expression,
        "Seconds from that signal to SIGKILL."),
    Key("deferral_time", "=DeferralTime", policy.moment,
        "The earliest start. `time()` here is the time of submission.", DIFFERENT),
    Key("cron_window CronWindow deferral_window", "=DeferralWindow", policy.seconds,
        "A job that misses its time by more seconds is held. Without it, a late job just runs.", DIFFERENT),
    Key("cron_minute", "=CronMinute", policy.cron_field, "As in a crontab."),
    Key("cron_hour", "=CronHour", policy.cron_field, "As in a crontab."),
    Key("cron_day_of_month", "=CronDayOfMonth", policy.cron_field, "As in a crontab."),
    Key("cron_month", "=CronMonth", policy.cron_field, "As in a crontab."),
    Key("cron_day_of_week", "=CronDayOfWeek", policy.cron_field, "As in a crontab."),
    Key("notification", "=JobNotification", _notification, "When to send mail."),
    Key("notify_user", "=NotifyUser", policy.notify_user, "Who gets it."),
    # `queue ... matching`.
    Key("submit_fail_empty_matches SubmitFailEmptyMatches", "", None, "A pattern that matches nothing is an error."),
    Key("submit_warn_empty_matches SubmitWarnEmptyMatches", "", None, "If false, it draws no warning."),
    Key("submit_allow_duplicate_matches SubmitAllowDuplicateMatches", "", None, "A name may match twice."),

    *_lacking(NO_EFFECT, "cron_prep_time, deferral_prep_time, keep_claim_idle, next_job_start_delay, match_list_length",
              "Jobs start at once, without claims."),
    *_lacking(NO_EFFECT, "job_lease_duration JobLeaseDuration", "The lease is a setting of the pool."),
    *_lacking(NO_EFFECT, "max_job_retirement_time", "Only the machine's MaxJobRetirementTime counts."),
    *_lacking(NO_EFFECT, "want_graceful_removal", "A job is always signalled before it is killed."),
    *_lacking(NO_EFFECT, "run_as_owner", "A job always runs as its owner."),
    *_lacking(NO_EFFECT, "load_profile", "It concerns Windows."),
    *_lacking(NO_EFFECT, "image_size, disk_usage", "Roost measures it."),
    *_lacking(NO_EFFECT, "container_is_common", "An image that travels is cached like any input."),
    *_lacking(NO_EFFECT, "stream_input", "The input is in place before the job starts."),
    *_lacking(NO_EFFECT, "encrypt_input_files, encrypt_output_files, dont_encrypt_input_files, "
              "dont_encrypt_output_files", "All that passes between machines is encrypted."),
    *_lacking(NO_EFFECT, "allow_arguments_v1, allow_environment_v1, copy_to_spool, rendezvousdir, jobset, "
              "submit_warn_duplicate_matches SubmitWarnDuplicateMatches", "Roost has no use for it."),
    *_lacking(NO_EFFECT, "starter_debug, starter_log", "There is no starter; each node keeps its own log."),
    *_lacking(NO_EFFECT, "grid_resource, arc_*, azure_*, batch_extra_submit_args, batch_project, batch_queue, "
              "batch_runtime, cloud_label_*, ec2_*, gce_*, WantNameTag, delegate_job_GSI_credentials_lifetime",
              "It concerns the grid universe."),
    *_lacking(NO_EFFECT, "vm_*, xen_*", "It concerns the vm universe."),
    *_lacking(NO_EFFECT, "jar_files, java_vm_args java_vm_arguments", "It concerns the java universe."),

    *_lacking(REFUSED, "noop_job", "Leave the job out, or run /bin/true."),
    *_lacking(REFUSED, "encrypt_execute_directory", "Put the nodes' scratch folders on an encrypted disk."),
    *_lacking(ABSENT, "container_service_names, *_container_port, *_HostPort",
              "No port is forwarded; use docker_network_type = host."),
    *_lacking(ABSENT, "docker_send_credentials", "Log in to the registry on each node."),
    *_lacking(ABSENT, "mount_under_scratch", "A job's own folder for temporary files is $TMPDIR."),
    *_lacking(ABSENT, "x509userproxy, use_x509userproxy, scitokens_file, use_scitokens, use_oauth_services, "
              "*_oauth_permissions, *_oauth_resource", "Roost handles no credentials; transfer yours as an input."),
    *_lacking(ABSENT, "transfer_plugins, checkpoint_destination, aws_access_key_id_file, aws_secret_access_key_file, "
              "aws_region, s3_access_key_id_file, s3_secret_access_key_file, gs_access_key_id_file, "
              "gs_secret_access_key_file", "Roost only fetches http, https and file URLs."),
    *_lacking(ABSENT, "max_transfer_input_mb, max_transfer_output_mb", "Transfers are not limited."),
    *_lacking(ABSENT, "erase_output_and_error_on_restart", "Each run writes its streams anew."),
    *_lacking(ABSENT, "skip_if_dataflow", "The job runs even if its outputs are up to date."),
    *_lacking(ABSENT, "noop_job_exit_code, noop_job_exit_signal", "There are no noop jobs."),
    *_lacking(ABSENT, "retry_request_disk, on_evict_checks", "Only a request for memory is raised on a retry."),
    *_lacking(ABSENT, "cuda_version", "Test the machine's attributes in requirements."),
    *_lacking(ABSENT, "hold_kill_sig, remove_kill_sig", "kill_sig is used however the job is stopped."),
    *_lacking(ABSENT, "coresize core_size, stack_size", "Set the limit with ulimit in the job's script."),
    *_lacking(ABSENT, "primary_unix_group", "The job has its owner's groups."),
    *_lacking(ABSENT, "want_job_networking", "The job has the node's network."),
    *_lacking(ABSENT, "want_io_proxy", "There is no Chirp."),
    *_lacking(ABSENT, "manifest, manifest_dir", "No manifest of the scratch folder is made."),
    *_lacking(ABSENT, "job_machine_attrs, job_machine_attrs_history_length", "The ad records only LastRemoteHost."),
    *_lacking(ABSENT, "dagman_log, job_ad_information_attrs, ulog_execute_attrs, submit_event_notes, "
              "submit_event_notes_attrs, email_attributes", "Logs and mail have only their standard contents."),
)
# fmt: on

BY_SPELLING = {spelling: key for key in KEYS for spelling in key.spellings if "*" not in spelling}
