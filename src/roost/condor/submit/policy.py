"""When a job starts, is tried again and is reported on."""

from __future__ import annotations

import os
import re
import time

from roost.condor.language import constants
from roost.condor.submit import values
from roost.condor.submit.program import SCHEDULER
from roost.condor.submit.sheet import Source
from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.condor.submit.job import Job
    from roost.condor.submit.sheet import Field, Fields

DEFAULT_RETRIES = 2
NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3, "start": 4}
_MAIL_ON: dict[Field, str] = {1: "end abort hold", 2: "end", 3: "fail hold", 4: "begin"}
_CRON_KEYS = ("cron_minute", "cron_hour", "cron_day_of_month", "cron_month", "cron_day_of_week")


def retries(job: Job) -> Fields:
    most, success = job.peek("JobMaxRetries"), job.peek("JobSuccessExitCode")
    if most is None and success is None and not job.has("retry_until"):
        return {}
    most, success, until = job.get("JobMaxRetries"), job.get("JobSuccessExitCode"), job.text("retry_until")
    if most is None and success is None and not until:
        return {name: job.get(name) for name in ("OnExitRemove", "OnExitHold")}
    clauses = ["NumJobCompletions > JobMaxRetries", f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}"]
    if until:
        tree, _ = values.parsed(job, "retry_until", until)
        code = None if tree.references else constants.integer(until)
        clauses.append(_alternative(job, "retry_until") if code is None else f"ExitCode =?= {code}")
    if job.has("on_exit_remove"):
        clauses.append(_alternative(job, "on_exit_remove"))
    return {
        "JobMaxRetries": DEFAULT_RETRIES if most is None else most,
        "OnExitRemove": Source([" || ".join(clauses)]),
        "OnExitHold": job.get("OnExitHold"),
    }


def _alternative(job: Job, name: str) -> str:
    """The key's expression, fit to follow `||`."""
    _, source = values.parsed(job, name, job.raw(name))
    return f"({source})" if "?" in source.replace("=?=", "") else source


def mail(job: Job) -> Fields:
    return {"MailOn": _MAIL_ON.get(job.get("JobNotification"))}


def notify_user(job: Job, name: str) -> Field:
    if job.sheet.sample(job.raw(name)).strip().lower() in ("never", "false"):
        job.warn("notify_user names who gets mail; for no mail, write notification = never")
    return values.string(job, name)


def hold(job: Job, name: str) -> Field:
    held = values.boolean(job, name)
    if held and job.options.spool:
        raise InputError("Cannot set hold to 'true' when using -remote or -spool")
    return held or None


def seconds(job: Job, name: str) -> Field:
    field = values.expression(job, name)
    if not (field is None or isinstance(field, Source) or (type(field) is int and field >= 0)):
        raise values.invalid(job, name, "a whole number of seconds")
    return field


def moment(job: Job, name: str) -> Field:
    """`time() + 60` counts from now. Left as it is, it would never come."""
    field = seconds(job, name)
    if not isinstance(field, Source):
        return field

    from roost.classad import Ad

    tree, _ = values.parsed(job, name, job.text(name))
    value = tree.evaluate(Ad({"CurrentTime": int(time.time())}))
    return int(value) if isinstance(value, (int, float)) and 0 <= value < 2**62 else job.sheet.exact_field(field)


def cron_field(job: Job, name: str) -> Field:
    from roost.core import cron

    text = job.text(name)
    attribute = next(each for each in cron.FIELDS if each.lower() == name.replace("_", ""))
    try:
        if text:
            cron.next_time({attribute: text}, time.time())
    except ValueError:
        low, high = cron.FIELDS[attribute]
        raise values.invalid(job, name, f"*, or numbers and ranges from {low} to {high}, as in a crontab") from None
    return text or None


def deferral(job: Job) -> Fields:
    scheduled = [name for name in ("deferral_time", *_CRON_KEYS) if job.has(name)]
    if scheduled and job.get("JobUniverse") == SCHEDULER and scheduled[0] == "deferral_time":
        raise InputError("deferral_time does not work for scheduler universe jobs.", fix="use universe = local")
    return {"CronWindow": job.get("DeferralWindow")} if scheduled and scheduled[-1] in _CRON_KEYS else {}


def concurrency_limits(job: Job, name: str) -> Field:
    limits = job.text(name).lower().replace(",", " ").split()
    if limits and job.has("concurrency_limits_expr"):
        raise InputError("concurrency_limits and concurrency_limits_expr can't be used together")
    for limit in limits:
        if not re.fullmatch(r"(?a)[a-z_]\w*(\.[a-z_]\w*)?(:(\d+\.?\d*|\.\d+))?", limit):
            raise InputError(f"Invalid concurrency limit {quote(limit)}", fix="write NAME or NAME:AMOUNT")
    return ",".join(sorted(limits)) or None


def accounting(job: Job) -> Fields:
    group, user = job.text("accounting_group"), job.text("accounting_group_user")
    if not (group or user):
        return {}
    for key, name in (("accounting_group", group), ("accounting_group_user", user)):
        if len(name.split()) > 1:
            raise values.invalid(job, key, "one word")
    user = user or login()
    return {"AcctGroup": group or None, "AcctGroupUser": user, "AccountingGroup": f"{group}.{user}" if group else user}


def login() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())
