"""From a job's ad to what a node needs to run it.

This is done for every job, so whatever is the same for a submission's jobs, or for a lane's, is worked out once.
"""

import os
import re
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from math import copysign
from string import Template
from typing import TypeGuard, TypeVar, cast, get_args
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from roost.classad import ERROR, UNDEFINED, Ad, ClassAdSyntaxError, Expr, display, parse, unparse
from roost.classad.types import Value
from roost.core import disks, effects, hosting, slot_ads, verdicts
from roost.core.ad import JobAd
from roost.core.attempts import PARALLEL_UNIVERSE
from roost.core.job import Job, Status
from roost.core.lifecycle import grace_of
from roost.core.orders import Limits
from roost.core.pool import Pool
from roost.core.template import Layer
from roost.core.words import split_environment, split_list, split_remaps, split_words
from roost.protocol import link
from roost.protocol.launch import URL, Fact, Inputs, Launch, Outputs, Stream
from roost.server.containers import add_container, image_of

Key = TypeVar("Key")
Kept = TypeVar("Kept")
Addressed = tuple[str, link.Start | link.Deliver]

_RANK_MARK = "#pArAlLeLnOdE#"
_FROM_SLOT = re.compile(r"\$\$\((?:\[(.*?)\]|([A-Za-z_][\w.]*)(?::([^)]*))?)\)")
_NULL = ("", "/dev/null")
_SWEPT = ("args", "arguments", "out", "err")  # What most sweeps vary, and `_Task.launch_like` works out anew.
_FACTS = frozenset(get_args(Fact))
_CACHED = 1024
_ASIDE = ThreadPoolExecutor(1)

_variables = lru_cache(maxsize=64)(split_environment)


class _Shared:
    """What the fresh jobs of one layer have in common."""

    def __init__(self, job: Job) -> None:
        ad = JobAd(job.submission.newborn(job.ordinal))
        self.own = [
            "ProcId",
            "GlobalJobId",
            *(name for name in set(ad.described()) if name.lower() in job.layer.varying),
        ]
        left_out = {name.lower() for name in self.own}
        self.job_ad = _job_lines(item for item in ad.items() if item[0].lower() not in left_out)
        self.alike = not ad.varies(name.lower() for name in ad.described())
        self.is_sweep = not ad.varies(name for name in map(str.lower, ad.described()) if name not in _SWEPT)
        self.launches: dict[object, Launch] = {}  # By lane, for a sweep.


class Launcher:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._shared: WeakKeyDictionary[Layer, _Shared] = WeakKeyDictionary()
        self._machine_ads: dict[object, str] = {}
        self._anticipated: tuple[effects.Begin, Future[Addressed | None]] | None = None

    def anticipate(self, due: list[effects.Effect]) -> None:
        """Work out a lone job's launch in a thread, while its step is synced. That is a tenth of its wait to start.

        The thread reads the pool, which cannot change meanwhile: the next thing after the sync is `message`.
        """
        if len(due) == 1 and isinstance(effect := due[0], effects.Begin):
            self._anticipated = effect, _ASIDE.submit(self._message, effect)

    def message(self, effect: effects.Begin | effects.Deliver) -> Addressed | None:
        """A node and what to send it, unless later events of the same step have made that needless."""
        early, self._anticipated = self._anticipated, None
        return early[1].result() if early and early[0] is effect else self._message(effect)

    def _message(self, effect: effects.Begin | effects.Deliver) -> Addressed | None:
        job, task, rank = effect.job, effect.task, effect.task[3]
        if job.attempt is None or job.attempts != task[2]:
            return None
        share, origin = job.attempt.shares[rank], job.submission.origin
        if isinstance(effect, effects.Begin):
            if not share.live:
                return None
            launch, offer = self.launch(job, rank), self._pool.nodes[share.node].record.offer
            if offer and offer.has_scripts and share.slot is not None:
                from roost.server.particulars import particulars_of  # Few pools need it.

                launch = replace(launch, particulars=particulars_of(job, self._pool.site.name))
            return share.node, link.Start(task, share.lane, launch)
        if not share.undelivered:
            return None
        return origin.node, link.Deliver(task, origin.owner, self.outputs(job, rank), share.archive)

    def launch(self, job: Job, rank: int) -> Launch:
        attempt = job.attempt
        assert attempt is not None
        share, node = attempt.shares[rank], self._pool.nodes[attempt.shares[rank].node]
        lane = (node.slots[0] if node.slots else None, share.where, rank, *share.resources.items(), *share.gpus)
        fresh = not (job.edits or job.starts or job.hold_counts) and job.layer.part.count > 1
        shared = (self._shared.get(job.layer) or self._shared.setdefault(job.layer, _Shared(job))) if fresh else None
        launch = shared.launches.get(lane) if shared else None
        if launch and shared and not shared.alike:
            launch = _Task(self._pool, job, rank).launch_like(launch)
        if launch is None:
            task = _Task(self._pool, job, rank)
            launch = task.launch()
            if "machine_ad_file" in launch.facts.values():
                launch.machine_ad = self._machine_ads.get(lane) or _remember(
                    self._machine_ads, lane, _lines(task.slot.items())
                )
            if shared and shared.is_sweep and not task.has_blanks and len(attempt.shares) == 1:
                _remember(shared.launches, lane, launch)
        if "job_ad_file" not in launch.facts.values():
            return launch
        ad = JobAd(job)
        if shared is None:
            return replace(launch, job_ad=_job_lines(ad.items()))
        own = ((name, value) for name in shared.own if (value := ad.lookup(name.lower())) is not None)
        return replace(launch, job_ad=shared.job_ad + _lines(own))

    def outputs(self, job: Job, rank: int) -> Outputs:
        """Worked out anew, so that an edit can put a bad destination right."""
        return _Task(self._pool, job, rank).outputs()


class _Task:
    """One rank of a job, on the slot that it was given."""

    def __init__(self, pool: Pool, job: Job, rank: int) -> None:
        assert job.attempt is not None
        self.job, self.rank, self.shares = job, rank, job.attempt.shares
        self.ad = ad = JobAd(job)
        self._pool = pool
        node = pool.nodes.get(self.shares[rank].node)
        self.slot = slot_ads.allotted(node, self.shares[rank], rank) if node else slot_ads.SlotAd(None, {})
        self.folder = ad.text("Iwd", "/")
        self.has_blanks = False
        self._unfilled = ""
        self._verbatim = ad.flag("Verbatim")
        self._fills_from_slot = not ad.states("LoginShell")
        mode = ad.text("ShouldTransferFiles", "IF_NEEDED").upper()
        domain = self.slot.lookup("filesystemdomain")
        near = self.shares[rank].node == job.submission.origin.node and not ad.states("FileSystemDomain")
        in_domain = isinstance(domain, str) and domain.lower() == ad.text("FileSystemDomain").lower()
        self.shares_files = near or (in_domain and not (node and disks.out_of_sight(pool.nodes, ad, node)))
        origin = job.submission.origin
        self.account = hosting.account_for(pool.nodes, origin, node) if node else origin.owner
        self._image = self._filled(image_of(ad)) if self.shares[rank].slot is not None else ""
        has_url = "://" in ad.text("TransferInput") or "://" in ad.text("In")
        needed = not self.shares_files or has_url or bool(self._image)
        self.transfers = self.shares[rank].slot is not None and (mode == "YES" or (mode != "NO" and needed))

    def launch(self) -> Launch:
        ad, share = self.ad, self.shares[self.rank]
        launch = Launch(
            self.account,
            directory="" if self.transfers else ad.text("RemoteIwd") or self.folder,
            environment=self._environment(),
            facts={
                name: cast("Fact", it) for name, it in _variables(ad.text("FactEnvironment")).items() if it in _FACTS
            },
            nodes=[(it.node, it.lines) for it in self.shares],
            cpus=share.resources.get("cpus", 1),
            own_cores=share.slot is not None and self.slot.lookup("pinscores") is True,
            memory_mb=share.resources.get("memory"),
            gpus=list(dict.fromkeys(share.gpus)),
            stop_signal=_signal_number(ad.get("KillSig")),
            grace_s=grace_of(ad),
            rerunnable=len(self.shares) > 1 or ad.flag("Rerunnable", True),
            nice=19 if ad.flag("NiceUser") else 0,
        )
        loan = self._pool.nodes[share.node].loan
        if loan and launch.directory == "~" and (loan.foreign or self._pool.site.shared):  # That home is not its own.
            launch.directory, launch.facts["HOME"] = "", "scratch"
        if any(it.gpus for it in self.shares):
            launch.gpu_file = "".join(self._gpu_lines())
        shell = ad.get("LoginShell", self.slot)
        launch.login_shell = shell if isinstance(shell, str) else None
        if self.rank > 0 and ad.integer("JobUniverse") != PARALLEL_UNIVERSE:
            launch.limits = Limits(memory_mb=verdicts.limits_of(ad).memory_mb)
            return launch

        launch.command, launch.script = self._text("Cmd"), self.job.submission.origin.description.script
        launch.arguments = self._arguments()
        launch.stays = self.rank > 0 and ad.text("ParallelShutdownPolicy").upper() != "WAIT_FOR_ALL"
        launch.interactive = ad.flag("InteractiveJob")
        launch.limits, launch.limit_notice = verdicts.limits_of(ad), ad.text("LimitNotice")
        launch.stdin, launch.stdout, launch.stderr = self._stream("In"), self._stream("Out"), self._stream("Err")
        launch.checkpoint_exit_code = ad.integer("SuccessCheckpointExitCode")
        if self.transfers:
            travels = launch.command and launch.script is None and ad.flag("TransferExecutable", True)
            stdin = launch.stdin.path if launch.stdin.via != "direct" else None
            paths = self._list("TransferInput") or []
            launch.inputs = Inputs(
                self.folder, launch.command if travels else None, stdin, paths, ad.flag("PreserveRelativePaths")
            )
            launch.inputs.alone = self.job.submission.template.size == 1
            launch.restore_checkpoint, launch.checkpoint_paths = (
                self.job.has_checkpoint,
                self._list("TransferCheckpoint"),
            )
        else:
            launch.stage_in = [(os.path.relpath(path, "/"), place) for place, path in self._staged("StageIn")]
            launch.stage_out = [(name, place) for name, place, _ in self._staged_out()]
            if launch.stage_in:
                launch.inputs = Inputs("/", paths=[name for name, _ in launch.stage_in], preserve_paths=True)
        if self.transfers or launch.stage_out or launch.stdout.via != "direct" or launch.stderr.via != "direct":
            launch.outputs = self.outputs()
        if self._image:
            runtimes = self.slot.lookup("containerruntimes")
            add_container(launch, ad, self._image, str(runtimes).split(","), shares_files=self.shares_files)
        launch.fault = self._unfilled and f"Cannot expand $$ expression ({self._unfilled})."
        return launch

    def launch_like(self, other: Launch) -> Launch | None:
        """From that of another job of the sweep in this lane, unless the differences reach further."""
        arguments, stdout, stderr = self._arguments(), self._stream("Out"), self._stream("Err")
        if self.has_blanks or self._image or (stdout.via, stderr.via) != (other.stdout.via, other.stderr.via):
            return None
        outputs = other.outputs and replace(other.outputs, stdout=_sent(stdout), stderr=_sent(stderr))
        return replace(other, arguments=arguments, stdout=stdout, stderr=stderr, outputs=outputs)

    def outputs(self) -> Outputs:
        ad = self.ad
        stdout, stderr = _sent(self._stream("Out")), _sent(self._stream("Err"))
        outputs = Outputs(self.folder, stdout, stderr, umask=ad.integer("OutputUmask"))
        if self.transfers:
            outputs.paths, outputs.preserve_paths = self._list("TransferOutput"), ad.flag("PreserveRelativePaths")
            outputs.remaps = split_remaps(self._text("TransferOutputRemaps"))
            if elsewhere := self._text("OutputDirectory") or self._text("OutputDestination"):
                outputs.folder = os.path.join(self.folder, elsewhere.removeprefix("file://"))
            if ad.text("WhenToTransferOutput").upper() == "ON_SUCCESS":
                outputs.only_on_exit_code = ad.integer("JobSuccessExitCode") or 0
        elif staged := self._staged_out():
            outputs.remaps = {name: path for name, _, path in staged}
            outputs.paths, outputs.preserve_paths = list(outputs.remaps), True
        return outputs

    def _gpu_lines(self) -> Iterator[str]:
        for share in self.shares:
            cards = (card for slot in self._pool.nodes[share.node].slots for card in slot.cards)
            numbers = {card.id: card.facts.get("DeviceIndex") for card in cards}
            for place, (card_id, number) in enumerate(numbers.items()):
                if card_id in share.gpus:
                    yield f"{share.node}-gpu{place if number is None else number}\n"

    def _staged(self, attribute: str) -> list[tuple[str, str]]:
        """Pairs of a place on the execute node and a path on the submit node. The node fills in its own variables."""
        if not (text := self.ad.text(attribute)):
            return []
        variables = {name: value for name, value in self._environment().items() if name not in ("HOME", "TMPDIR")}
        words = [Template(word).safe_substitute(variables) for word in split_words(text, strict=False)]
        return [(place, os.path.join(self.folder, path)) for place, path in zip(words[::2], words[1::2], strict=False)]

    def _staged_out(self) -> list[tuple[str, str, str]]:
        """Each also gets a name to travel under, which ends as its own in case its destination is a folder."""
        return [
            (f".staged/{number}/{os.path.basename(os.path.normpath('/' + place)) or 'folder'}", place, path)
            for number, (place, path) in enumerate(self._staged("StageOut"))
        ]

    def _stream(self, name: str) -> Stream:
        ad, path = self.ad, self._text(name)
        if path in _NULL:
            return Stream()
        spooled = ad.flag(f"Spool{name}") or (self.transfers and ad.flag(f"Transfer{name}", True))
        if spooled and name == "In" and URL.match(path):
            return Stream(path, "spooled")
        if spooled and name != "In" and (remaps := self._text("TransferOutputRemaps")):
            place = split_remaps(remaps).get(path, path)
            path = place + os.path.basename(path) if place.endswith("/") else place
        path = path.removeprefix("file://")
        if spooled or not path.startswith("~/"):
            path = os.path.join(self.folder, path)
        if spooled and name != "In" and ad.flag(f"Stream{name}"):
            return Stream(path, "live")
        return Stream(path, "spooled" if spooled else "direct")

    def _arguments(self) -> list[str]:
        if self.ad.states("Arguments"):
            return split_words(self._text("Arguments"), strict=False)
        return self._text("Args").split()

    def _environment(self) -> dict[str, str]:
        variables = dict(_variables(self._text("Environment")))
        derived = self.ad.get("DerivedEnvironment")
        for name, field in derived.items() if isinstance(derived, Ad) else ():
            value = field.evaluate(self.ad, self.slot) if isinstance(field, Expr) else field
            if value is not UNDEFINED and value is not ERROR:
                variables[name] = display(value)
        return variables

    def _text(self, name: str) -> str:
        return self._filled(self.ad.text(name))

    def _list(self, name: str) -> list[str] | None:
        return split_list(self._text(name)) if isinstance(self.ad.get(name), str) else None

    def _filled(self, text: str) -> str:
        if self._verbatim:
            return text
        if "$$(" in text and self._fills_from_slot:
            self.has_blanks = True
            text = _FROM_SLOT.sub(self._from_slot, text)
        return text.replace(_RANK_MARK, str(self.rank))

    def _from_slot(self, blank: re.Match[str]) -> str:
        source, name, default = blank.groups()
        if name == "DOLLARDOLLAR":
            return "$$"
        try:
            value = (
                parse(source, old=True).evaluate(self.ad, self.slot)
                if source
                else parse(name).evaluate(self.slot, self.ad)
            )
        except ClassAdSyntaxError:
            value = ERROR
        if value is not UNDEFINED and value is not ERROR:
            return display(value)
        if default is None:
            self._unfilled = name or f"[{source}]"
        return blank[0] if default is None else default


def _sent(stream: Stream) -> str | None:
    return None if stream.via == "direct" else stream.path


def _signal_number(value: Value) -> int:
    if isinstance(value, str) and not value.isdecimal():
        return signal.Signals.__members__.get(f"SIG{value.upper().removeprefix('SIG')}", signal.SIGTERM).value
    return int(value) if isinstance(value, int | str) and 0 < int(value) < signal.NSIG else signal.SIGTERM.value


def _lines(items: Iterable[tuple[str, Value | Expr]]) -> str:
    return "".join([_short_line(name, value) if _is_short(value) else _line(name, value) for name, value in items])


def _line(name: str, value: Value | Expr) -> str:
    return f"{name} = {unparse(value, old=True)}\n"


_short_line = lru_cache(maxsize=_CACHED, typed=True)(_line)  # Most lines of one job's ad are those of the last.


def _is_short(value: Value | Expr) -> TypeGuard[str | float | Expr]:
    if isinstance(value, (str, Expr)):
        return len(str(value)) < _CACHED
    return isinstance(value, int) or (isinstance(value, float) and copysign(1, value) > 0)  # -0.0 would pass for 0.0.


def _job_lines(items: Iterable[tuple[str, Value | Expr]]) -> str:
    """A job that is held ready is running by the time it can read this."""
    return _lines((name, int(Status.RUNNING) if name == "JobStatus" else value) for name, value in items)


def _remember(cache: dict[Key, Kept], key: Key, value: Kept) -> Kept:
    if len(cache) >= _CACHED:
        cache.clear()
    cache[key] = value
    return value
