"""Who may do what."""

from fnmatch import fnmatchcase

from roost.core.job import Job
from roost.core.pool import Caller, Pool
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
    return caller.user == pool.site.owner or listed(pool.ledger.rules.managers, (caller.user,), caller.node)


def is_operator(pool: Pool, caller: Caller) -> bool:
    return is_manager(pool, caller) or listed(pool.ledger.rules.operators, (caller.user,), caller.node)


def may_act_as_owner(pool: Pool, caller: Caller, job: Job) -> bool:
    return caller.user == job.submission.origin.owner or is_manager(pool, caller)


def may_change(pool: Pool, caller: Caller, job: Job) -> bool:
    return caller.user == job.submission.origin.owner or is_operator(pool, caller)


def require(allowed: bool, who: str, deed: str) -> None:
    if not allowed:
        raise RefusedError("denied", f"only {who} may {deed}")
