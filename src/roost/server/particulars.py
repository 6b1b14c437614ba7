"""What a node's prologue and epilogue are told of a job. They are Torque's, so it is said as `qstat -f` says it."""

from roost.core.ad import JobAd
from roost.core.job import Job
from roost.pbs import full, view
from roost.protocol.launch import Particulars

_READ = (*view.BASIC, *view.NAMING, *full.REQUESTS, "JobQueue", "AcctGroup")


def particulars_of(job: Job, server: str) -> Particulars:
    ad = JobAd(job)
    found = {name: ad.get(name) for name in _READ}
    seen = view.Job({name: it if isinstance(it, str | int | float) else None for name, it in found.items()}, server)
    requests = ",".join(f"{name}={value}" for name, value in sorted(full.requests(seen).items()))
    return Particulars(seen.id, seen.name, requests, seen.text("JobQueue"), seen.text("AcctGroup"))
