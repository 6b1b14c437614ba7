"""qstat's two tables of jobs. Programs split their rows at blanks, so no cell is empty or has one, and no id is cut."""

from __future__ import annotations

from roost.pbs import units, view
from roost.pbs.records import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.pbs.options import Given
    from roost.pbs.view import Job

NAME_WIDTH = 16
NOTHING = "-- "

_PLAIN_HEADING = """\
Job ID                    Name             User            Time Use S Queue
------------------------- ---------------- --------------- -------- - -----"""
_WIDE_HEADING = """
{server}:
                                                                                  Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------"""
_DISK_HEADING = """
{server}:
                                                          Req'd     Req'd       Elap
Job ID                  Username    Queue    NDS   TSK    Memory    Time      S Time       BIG  FAST   PFS
----------------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----"""


class PlainTable:
    def __init__(self, given: Given, pro: bool) -> None:
        self.uncut = "w" in given or "l" in given
        self.pro = pro
        self.attributes = (*view.NAMING, "Owner", "JobQueue", "JobCurrentStartDate", "RemoteUserCpu", "RemoteSysCpu")

    def heading(self, server: str) -> str:
        return _PLAIN_HEADING

    def row(self, job: Job) -> str:
        name = _cell(job.name)
        if len(name) > NAME_WIDTH and not self.uncut:
            name = "..." + name[3 - NAME_WIDTH :]
        used = units.format_duration(job.cpu_s) if job.has_run and (job.cpu_s or job.state == "C") else "0"
        owner, queue = _cell(job["Owner"]), _cell(job["JobQueue"])
        return f"{job.id:<26} {name:<16} {owner:<15} {used:>8} {job.letter(self.pro)} {queue}"


class WideTable:
    """What Torque calls the alternative format, with what each job asked for."""

    def __init__(self, given: Given, pro: bool) -> None:
        from roost.pbs import full

        self.flags = {letter for letter, _ in given.pairs}
        self.pro = pro
        self.attributes: tuple[str, ...] = (*view.NAMING, *full.REQUESTS, *full.USAGE, "Owner", "JobQueue", "JobPid")
        self.attributes += ("Allocation",) * ("n" in given) + full.COMMENT * ("s" in given)

    def heading(self, server: str) -> str:
        return (_DISK_HEADING if "R" in self.flags else _WIDE_HEADING).format(server=server)

    def row(self, job: Job) -> str:
        from roost.pbs import full

        def cut(value: object, width: int) -> str:
            return _cell(value)[: None if self.flags & {"w", "l"} else width].ljust(width)

        asked = full.requests(job)
        tasks = job["NumCpus"] if asked.keys() & {"nodes", "select", "ncpus", "procs"} else NOTHING
        memory = next((self._size(asked[name]) for name in ("mem", "pmem", "vmem") if name in asked), NOTHING)
        if memory == NOTHING and "select" in asked and "mem=" in asked["select"].lower():
            memory = self._size(f"{job.number('RequestMemory')}mb")
        elapsed = NOTHING
        if job.has_run and job.state != "C":
            elapsed = units.format_duration(job.cpu_s if "cput" in asked else job["RunTime"] or 0)
        start = f"{job.id:<23} {cut(job['Owner'], 11)} {cut(job['JobQueue'], 8)}"
        limit = asked.get("cput") or asked.get("walltime") or NOTHING
        figures = f"{asked.get('nodect', NOTHING):>5} {tasks:>6} {memory:>9} {limit:>9}"
        figures += f" {job.letter(self.pro)} {elapsed:>9}"
        if "R" in self.flags:
            lines = [f"{start} {figures}   --    --    --"]
        else:
            session = (job["JobPid"] or 0) if job.has_run else NOTHING
            lines = [f"{start} {cut(job.name, NAME_WIDTH)} {session:>6} {figures}"]
        if "n" in self.flags:
            lines.append(f"   {full.exec_host(job) or ' --'}")
        if "s" in self.flags and (comment := full.comment(job)):
            lines.append(f"   {one_line(comment)}")
        return "".join(lines) if "1" in self.flags else "\n".join(line.rstrip() for line in lines)

    def _size(self, text: str) -> str:
        if "G" in self.flags:
            return f"{-(-units.parse_size(text) // 1024**3)}gb"
        return f"{-(-units.parse_size(text) // (8 * units.MB))}mw" if "M" in self.flags else text


def _cell(value: object) -> str:
    return "_".join(one_line(str(value)).split()) or "--"
