"""The bindings' enumerations, with HTCondor's numbers."""

from enum import IntEnum


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7


class JobAction(IntEnum):
    Hold = 1
    Release = 2
    Remove = 3
    RemoveX = 4
    Vacate = 5
    VacateFast = 6
    Suspend = 8
    Continue = 9


class AdType(IntEnum):
    Startd = 0
    Schedd = 1
    Master = 2
    Submitter = 6
    Collector = 7
    Any = 10
    Negotiator = 13
    Slot = 24


class DaemonType(IntEnum):
    Any = 1
    Master = 2
    Schedd = 3
    Startd = 4
    Collector = 5
    Negotiator = 6


# Roost writes only some of these, but tools name the others, and a log may be HTCondor's own.
_EVENTS = """
    SUBMIT EXECUTE EXECUTABLE_ERROR CHECKPOINTED JOB_EVICTED JOB_TERMINATED IMAGE_SIZE SHADOW_EXCEPTION GENERIC
    JOB_ABORTED JOB_SUSPENDED JOB_UNSUSPENDED JOB_HELD JOB_RELEASED NODE_EXECUTE NODE_TERMINATED POST_SCRIPT_TERMINATED
    GLOBUS_SUBMIT GLOBUS_SUBMIT_FAILED GLOBUS_RESOURCE_UP GLOBUS_RESOURCE_DOWN REMOTE_ERROR JOB_DISCONNECTED
    JOB_RECONNECTED JOB_RECONNECT_FAILED GRID_RESOURCE_UP GRID_RESOURCE_DOWN GRID_SUBMIT JOB_AD_INFORMATION
    JOB_STATUS_UNKNOWN JOB_STATUS_KNOWN JOB_STAGE_IN JOB_STAGE_OUT ATTRIBUTE_UPDATE PRESKIP CLUSTER_SUBMIT
    CLUSTER_REMOVE FACTORY_PAUSED FACTORY_RESUMED NONE FILE_TRANSFER RESERVE_SPACE RELEASE_SPACE FILE_COMPLETE FILE_USED
    FILE_REMOVED DATAFLOW_JOB_SKIPPED COMMON_FILES
"""
JobEventType = IntEnum("JobEventType", _EVENTS, start=0)  # type: ignore[misc]
