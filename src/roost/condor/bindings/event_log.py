"""`JobEventLog`: a user log as events, each with the attributes that say what happened to the job."""

import html
import math
import os
import re
import time
import weakref
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Self

from roost.condor.bindings.ads import ClassAd, unquote
from roost.condor.bindings.enums import JobEventType
from roost.condor.bindings.exceptions import HTCondorIOError, translated
from roost.condor.logreader import KINDS, LogReader, whole_text

_HOLD_CODES = r"^\tCode (?P<HoldReasonCode>-?\d+) Subcode (?P<HoldReasonSubCode>-?\d+)$"
_REASON = r"\A.*\n\t(?P<Reason>.*)"
_RUN = (
    r"^\t\(1\) Normal termination \(return value (?P<ReturnValue>-?\d+)",
    r"^\t\(0\) Abnormal termination \(signal (?P<TerminatedBySignal>\d+)",
    r"^\t\t(?P<RunRemoteUsage>.*)  -  Run Remote Usage",
    r"^\t(?P<SentBytes>\d+)  -  Run Bytes Sent",
    r"^\t(?P<ReceivedBytes>\d+)  -  Run Bytes Received",
)
# By event number: where its attributes stand in the plain text.
_PATTERNS = {
    0: (r"from host: (?P<SubmitHost>\S+)",),
    1: (r"on host: (?P<ExecuteHost>\S+)", r"^\tSlotName: (?P<SlotName>.*)"),
    4: (*_RUN, r"^\tReason: (?P<Reason>.*)"),
    5: (*_RUN, r"^\t\t(?P<TotalRemoteUsage>.*)  -  Total Remote Usage"),
    6: (
        r"updated: (?P<Size>\d+)",
        r"^\t(?P<MemoryUsage>\d+)  -  MemoryUsage",
        r"^\t(?P<ResidentSetSize>\d+)  -  ResidentSetSize",
    ),
    7: (r"\A.*\n\t(?P<Message>.*)",),
    9: (_REASON,),
    10: (r"suspended: (?P<NumberOfPIDs>\d+)",),
    12: (r"\A.*\n\t(?P<HoldReason>.*)", _HOLD_CODES),
    13: (_REASON,),
    21: (r"\A.*\n\t(?P<ErrorMsg>.*)", _HOLD_CODES),
}
_TEXTS = ("Reason", "Host", "Name", "RemoteUsage", "Message", "Msg")  # How names end. The others are numbers.
_TRANSFERS = {
    "Started transferring input": 2,
    "Finished transferring input": 3,
    "Started transferring output": 5,
    "Finished transferring output": 6,
}


class JobEvent(Mapping[str, Any]):
    def __init__(self, number: int, cluster: int, proc: int, text: str) -> None:
        self.type = JobEventType(number)
        self.cluster = cluster
        self.proc = proc
        self._text = text
        fields = _xml_fields(text) if text.startswith("<") else _plain_fields(number, text)
        self._ad = ClassAd({"EventTypeNumber": number, "Cluster": cluster, "Proc": proc, "Subproc": 0, **fields})

    @property
    def timestamp(self) -> int:
        return int(datetime.fromisoformat(self["EventTime"]).timestamp())

    def __getitem__(self, name: str) -> Any:
        return self._ad[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ad)

    def __len__(self) -> int:
        return len(self._ad)

    def __str__(self) -> str:
        return self._text.removesuffix("...\n")

    def __repr__(self) -> str:
        return f"JobEvent(type={self.type}, cluster={self.cluster}, proc={self.proc}, timestamp={self.timestamp})"


class JobEventLog:
    """An iterator that may be taken up again after it has stopped."""

    def __init__(self, filename: str | os.PathLike[str]) -> None:
        try:
            with translated():
                reader = LogReader(os.path.abspath(filename))
        except OSError as error:
            raise HTCondorIOError(f"cannot read the event log: {error}") from None
        self._reader: LogReader | None = reader
        self._release = weakref.finalize(self, reader.close)
        self._unread: Iterator[tuple[int, int, int, bytes]] = iter(())
        self._deadline = math.inf

    def events(self, stop_after: float | None = None) -> Self:
        self._deadline = math.inf if stop_after is None else time.monotonic() + stop_after
        return self

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> JobEvent:
        while reader := self._reader:
            with translated():
                if not (found := next(self._unread, None)):
                    self._unread = reader.events()
                    found = next(self._unread, None)
            if found:
                return JobEvent(*found[:3], whole_text(found[3]))
            if (left_s := self._deadline - time.monotonic()) <= 0:
                break
            reader.wait(left_s)
        raise StopIteration

    def close(self) -> None:
        self._release()
        self._reader, self._unread = None, iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _plain_fields(number: int, text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {"EventTime": "T".join(text.split(None, 4)[2:4])}
    if number in KINDS:
        fields["MyType"] = KINDS[number]
    for pattern in _PATTERNS.get(number, ()):
        if found := re.search(pattern, text, re.MULTILINE):
            fields |= {name: it if name.endswith(_TEXTS) else int(it) for name, it in found.groupdict().items()}
    if number in (4, 5):
        fields["TerminatedNormally"] = "ReturnValue" in fields
    if number == 40:
        fields["Type"] = next((kind for words, kind in _TRANSFERS.items() if words in text), 0)
    return fields


def _xml_fields(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, kind, body, truth in re.findall(r'(?m)^    <a n="(\w+)">(?:<([sir])>(.*)</\2>|<b v="(.)"/>)', text):
        if kind == "s":
            fields[name] = unquote('"' + re.sub(r'(\\.)|"', lambda it: it[1] or r"\"", html.unescape(body)) + '"')
        else:
            fields[name] = truth == "t" if truth else int(body) if kind == "i" else float(body)
    return fields
