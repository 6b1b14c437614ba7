"""Whose accounts a job is charged to, and how much.

It is lanes that are charged, so jobs that are held ready behind another count for nothing until they run.
"""

from typing import NamedTuple

from roost.core.accounts import Account, AccountKey, Spell, Standing
from roost.core.ad import JobAd
from roost.core.job import Job
from roost.core.machine import Lane
from roost.core.pool import Pool, Step

ATTRIBUTES = ("acctgroup", "accountinggroup")
_WEIGHED = ("cpus", "memory", "gpus")


class Claim(NamedTuple):
    """What a job says of whom it is run for."""

    owner: str
    group: str
    submitter: str


def claim_of(ad: JobAd) -> Claim:
    submitter = ad.text("AccountingGroup")
    group = ad.text("AcctGroup") or submitter.rpartition(".")[0]
    return Claim(ad.job.submission.origin.owner, group.lower(), submitter)


def accounts_of(pool: Pool, claim: Claim) -> list[Account]:
    """From the widest to the narrowest. Only groups that a manager has given a weight count; a.b lies within a."""
    if claim not in pool.chains:
        groups = sorted(it for it in pool.ledger.rules.group_weights if f"{claim.group}.".startswith(f"{it}."))
        group = groups[-1] if groups else ""
        submitter = claim.submitter or (f"{group}.{claim.owner}" if group else claim.owner)
        keys = [*map(AccountKey, groups), AccountKey(group, claim.owner), AccountKey(group, claim.owner, submitter)]
        pool.chains[claim] = [pool.accounts.setdefault(key, Account(key)) for key in keys]
    return pool.chains[claim]


def weight_of(pool: Pool, key: AccountKey) -> float:
    rules = pool.ledger.rules
    if not key.owner:
        return rules.group_weights.get(key.group, 1.0)
    name = key.submitter or key.owner
    in_group = rules.user_weights.get(f"{key.group}.{name}") if key.group else None
    return in_group or rules.user_weights.get(name, 1.0)


def is_named(key: AccountKey, name: str) -> bool:
    """A user's name stands for all the accounts of their jobs."""
    return name in (key.submitter, key.owner, f"{key.group}.{key.owner}") if key.owner else name.lower() == key.group


def standings(pool: Pool, claim: Claim, now: float, once_free: Lane | None = None) -> list[Standing]:
    """Two claims are compared by these, so the widest accounts in which they differ decide."""
    return [
        account.standing(
            now,
            pool.site.half_life_s,
            weight_of(pool, account.key),
            once_free.charge if once_free is not None and account in once_free.accounts else 0,
        )
        for account in accounts_of(pool, claim)
    ]


def recent_use(pool: Pool, account: Account, now: float) -> float:
    """In cores for each unit of its weight."""
    return account.recent_at(now, pool.site.half_life_s) / weight_of(pool, account.key)


def open_lane(pool: Pool, lane: Lane, job: Job, step: Step | None) -> None:
    """A lane costs the largest part that it takes of its slot's cores, memory or GPUs, counted in cores."""
    if (slot := lane.slot) is not None:
        total, taken = slot.total, lane.share.resources
        part = max((taken.get(it, 0) / total[it] for it in _WEIGHED if total.get(it)), default=0)
        lane.charge = round(part * total["cpus"], 6)
        lane.accounts = accounts_of(pool, claim_of(JobAd(job)))
        _book(pool, lane, +1, step)


def close_lane(step: Step, lane: Lane) -> None:
    _book(step.pool, lane, -1, step)


def _book(pool: Pool, lane: Lane, sign: int, step: Step | None) -> None:
    for account in lane.accounts:
        if step is not None:
            account.settle(step.now, pool.site.half_life_s)
            pool.unsaved_accounts.add(account.key)
        account.hold(sign * lane.charge)


def spell_of(job: Job, until: float, cpu_s: float) -> Spell:
    """For a job whose attempt has started."""
    assert job.attempt is not None and job.last is not None
    cpus = gpus = 0
    for share in job.attempt.shares:
        cpus += share.resources.get("cpus", 0)
        gpus += share.resources.get("gpus", 0)
    owner, group, _ = claim_of(JobAd(job))
    return Spell(owner, group, min(job.last.started_at, until), until, cpus, gpus, cpu_s)
