"""HTCondor's Python bindings, as far as Roost has them."""

from roost.condor.bindings.collector import Collector
from roost.condor.bindings.enums import AdType, DaemonType, JobAction, JobEventType, JobStatus
from roost.condor.bindings.event_log import JobEvent, JobEventLog
from roost.condor.bindings.exceptions import HTCondorException, HTCondorIOError, HTCondorValueError
from roost.condor.bindings.schedd import Schedd, SubmitResult
from roost.condor.bindings.submit import Submit
from roost.condor.version import PLATFORM, VERSION

__all__ = [
    "AdType", "AdTypes", "Collector", "DaemonType", "DaemonTypes", "HTCondorException", "HTCondorIOError",
    "HTCondorValueError", "JobAction", "JobEvent", "JobEventLog", "JobEventType", "JobStatus", "Schedd", "Submit",
    "SubmitResult", "platform", "version",
]  # fmt: skip

AdTypes = AdType
DaemonTypes = DaemonType


def version() -> str:
    return VERSION


def platform() -> str:
    return PLATFORM


def __getattr__(name: str) -> object:
    raise AttributeError(f"Roost's HTCondor bindings have no {name!r}; they have {', '.join(__all__)}")
