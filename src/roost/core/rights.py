"""Who may do what.

Everyone may look at the queue. A job's owner and the managers may change it and see its private side. Operators may
hold, remove and resize jobs, but nothing they do can choose what a job runs, since that would be acting as its owner.
"""

from fnmatch import fnmatchcase

from roost.core.job import Job
from roost.core.pool import GUEST, Caller, Pool
from roost.errors import RefusedError

# The attributes that may hold a user's secrets. `qsub -v` puts variables among its arguments.
PRIVATE = frozenset({"environment", "env", "derivedenvironment", "pbssubmitarguments"})


def listed(patterns: list[str], names: tuple[str, ...], host: str = "") -> bool:
    """Whether the first of the NAME or NAME@HOST patterns that matches allows. A leading "-" denies."""
    for pattern in patterns:
        name, _, where = pattern.lstrip("+-").partition("@")
        if any(fnmatchcase(it, name) for it in names) and (not where or fnmatchcase(host.lower(), where.lower())):
            return not pattern.startswith("-")
    return False


def is_manager(pool: Pool, caller: Caller) -> bool:
    return _holds_office(caller, pool.ledger.rules.managers) or (caller.may_manage and caller.user == pool.site.owner)


def is_operator(pool: Pool, caller: Caller) -> bool:
    return is_manager(pool, caller) or _holds_office(caller, pool.ledger.rules.operators)


def _holds_office(caller: Caller, patterns: list[str]) -> bool:
    return caller.may_manage and listed(patterns, (caller.user,), caller.node)


def may_act_as_owner(pool: Pool, caller: Caller, job: Job) -> bool:
    return caller.user == job.submission.origin.owner or is_manager(pool, caller)


def may_change(pool: Pool, caller: Caller, job: Job) -> bool:
    return caller.user == job.submission.origin.owner or is_operator(pool, caller)


def check_may_submit(pool: Pool, caller: Caller) -> None:
    if caller.user.endswith(GUEST):
        raise RefusedError(
            "denied",
            f"the node {caller.node} may not submit jobs for {caller.user.removesuffix(GUEST)}",
            fix="submit on another node, or have it join again with a token from `roost invite --all-users`",
        )
    if pool.site.shared and caller.user == pool.site.owner and not pool.site.allow_root_jobs:
        raise RefusedError(
            "denied",
            "submitting jobs as root is not allowed in a shared pool",
            fix="submit as an ordinary user, or set allow_root_jobs = true in the server's roost.toml",
        )


def require(allowed: bool, who: str, deed: str) -> None:
    if not allowed:
        raise RefusedError("denied", f"only {who} may {deed}")
