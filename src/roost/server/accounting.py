"""Requests about fair share: the accounts as they stand, who has used what, and a manager's adjustments."""

import time
from collections.abc import Callable
from datetime import date, timedelta

from msgspec.structs import asdict, astuple

from roost.core import administration, charging, rights
from roost.core.accounts import LEAST_RECENT, Account
from roost.core.pool import Caller, Pool
from roost.errors import RefusedError, quote
from roost.protocol import requests
from roost.server.engine import Engine
from roost.server.queries import NO_ROW, Result, Rows
from roost.store.usage import Tally, Use

_PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(days=day.weekday())).isoformat(),
    "month": lambda day: f"{day:%Y-%m}",
    "year": lambda day: f"{day:%Y}",
    "all": lambda day: "",
}


def accounts(engine: Engine, caller: Caller, request: requests.Accounts, result: Result) -> Rows:
    pool, now = engine.pool, time.time()
    rules, own = pool.ledger.rules, pool.nodes.get(pool.site.node)
    domain = own.record.offer.attributes.get("UidDomain") if own and own.record.offer else None
    result |= {"user_weights": rules.user_weights, "group_weights": rules.group_weights}
    result["domain"] = domain if isinstance(domain, str) else pool.site.node
    for key, account in sorted(pool.accounts.items()):
        if account.first_at and (key.submitter or not key.owner):
            yield _account_row(pool, account, now)


def _account_row(pool: Pool, account: Account, now: float) -> Result:
    key = account.key
    weight = charging.weight_of(pool, key)
    if key.owner and key.submitter not in pool.ledger.rules.user_weights:
        weight = charging.weight_of(pool, key._replace(submitter=""))
    return {
        "name": key.submitter or key.group,
        "group": key.group,
        "owner": key.owner,
        "weight": weight,
        "held": account.held,
        "recent": max(LEAST_RECENT, account.recent_at(now, pool.site.half_life_s)),
        "total_s": account.total_s + account.held * max(0.0, now - account.at),
        "first_at": account.first_at,
        "last_at": now if account.held else account.at,
    }


def usage(engine: Engine, caller: Caller, request: requests.Usage, result: Result) -> Rows:
    first, last, now = request.first_day.isoformat(), request.last_day.isoformat(), time.time()
    uses, running = list(engine.store.usage.between(first, last)), Tally()
    for job in {job for node in engine.pool.nodes.values() for _, job in node.tasks()}:
        if job.last and job.attempt and job.attempt.started and job.attempt.live:
            running.add(charging.spell_of(job, now, job.last.usage.user_s + job.last.usage.system_s), ended=False)
        yield NO_ROW
    uses += [(key, use) for key, use in running.uses.items() if first <= key[0] <= last]
    sums: dict[tuple[str, str], Use] = {}
    for (day, owner, group), use in uses:
        key = _PERIODS[request.period](date.fromisoformat(day)), owner if request.by == "user" else group
        sums[key] = Use(*map(sum, zip(astuple(use), astuple(sums.get(key, Use())), strict=True)))
        yield NO_ROW
    for (period, name), use in sorted(sums.items(), key=lambda item: (item[0][0], -item[1].core_s, item[0][1])):
        yield {"period": period, "name": name, **asdict(use)}


def adjust(engine: Engine, caller: Caller, request: requests.Adjust) -> None:
    pool, name = engine.pool, request.name
    rights.require(rights.is_manager(pool, caller), "a manager", "change fair share")
    step = engine.step()
    if request.change == "weight":
        is_group = request.kind == "group" or (request.kind is None and name.lower() in pool.ledger.rules.group_weights)
        field, name = ("group_weights", name.lower()) if is_group else ("user_weights", name)
        weights = {key: it for key, it in getattr(pool.ledger.rules, field).items() if key != name}
        administration.configure_pool(step, {field: weights | ({name: request.value} if request.value else {})})
        return
    chosen = [it for it in pool.accounts.values() if not name or charging.is_named(it.key, name)]
    if name and not chosen:
        raise RefusedError("invalid", f"{quote(name)} has run no job here", subject=name)
    for account in chosen:
        account.settle(step.now, pool.site.half_life_s)
        if request.change in ("recent", "forget"):
            account.recent = request.value
        if request.change in ("total", "forget"):
            account.total_s = request.value
        if request.change == "forget" and not account.held:
            account.first_at = 0
        pool.unsaved_accounts.add(account.key)
    step.ledger_changed = True
