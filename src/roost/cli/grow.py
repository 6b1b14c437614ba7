"""`roost grow` and `roost flock`: borrow machines from Slurm, Ray or another pool, and see what is borrowed."""

import json
import os
import re
import shlex
import sys
from argparse import Namespace
from typing import Any

from roost.cli.access import print_table
from roost.cli.join import hint_if_local, read_token
from roost.client.connection import Connection
from roost.core.loans import FLOCK_WORKERS, MAX_WORKERS
from roost.errors import InputError
from roost.home import Home
from roost.protocol.token import parse_token
from roost.scheduling.reasons import counted, span
from roost.settings import check_name

SLURM_TIME_S = 4 * 3600
SHORTEST_TIME_S = 60
LONGEST_NAME = 60
PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CLUSTERS", "SBATCH_", "RAY_")
TERMS = ("max_workers", "cpus", "memory_mb", "time_s", "idle_s")
OWN_OPTIONS = {"partition": "slurm", "sbatch": "slurm", "address": "ray"}


def grow(arguments: Namespace) -> int:
    provider = arguments.provider
    with _connection() as connection:
        if arguments.end is not None:
            _refuse_beside("--end", arguments, "provider", *TERMS)
            left = connection.call("endgrowing", name=arguments.end, now=arguments.now)["workers"]
            when = "now" if arguments.now else "as their jobs end"
            print(
                f"No more is borrowed from {arguments.end}." + f" Workers to be given back {when}: {left}." * bool(left)
            )
        elif provider is None:
            if any(getattr(arguments, it) for it in (*TERMS, *OWN_OPTIONS, "name", "user", "python", "now")):
                raise InputError("say where to borrow from", fix="as in: roost grow slurm --max-workers 10")
            lenders = [it for it in connection.call("lenders")["lenders"] if it["provider"] != "flock"]
            _show({"lenders": lenders}, "Nothing is borrowed from Slurm or Ray.", as_json=arguments.json)
        else:
            source = _source(arguments)
            answer = connection.call("grow", source=source)
            most = counted(arguments.max_workers, "worker")
            each = f", for {span(answer['time_s'])} each" if answer["time_s"] else ""
            print(f"While jobs wait, up to {most} will be borrowed from {source['name']}{each}.")
            hint_if_local([answer["address"]])
    return 0


def _source(arguments: Namespace) -> dict[str, Any]:
    provider = arguments.provider
    if arguments.max_workers is None:
        raise InputError("say how much may be borrowed", fix=f"as in: roost grow {provider} --max-workers 10")
    if len(arguments.name or "") > LONGEST_NAME:
        raise InputError(f"--name may have at most {LONGEST_NAME} characters")
    for option, whose in OWN_OPTIONS.items():
        if getattr(arguments, option) and whose != provider:
            raise InputError(f"--{option} is for {whose}")
    try:
        sbatch = [word for text in arguments.sbatch for word in shlex.split(text)]
    except ValueError as error:
        raise InputError(f"cannot read --sbatch: {str(error).lower()}") from None
    return {
        "name": check_name(arguments.name or provider),
        "provider": provider,
        "terms": ({"time_s": SLURM_TIME_S} if provider == "slurm" else {}) | _terms(arguments),
        "python": arguments.python or sys.executable,
        "user": arguments.user,
        "environment": {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)},
        "partition": arguments.partition,
        "sbatch": sbatch,
        "address": arguments.address,
    }


def flock(arguments: Namespace) -> int:
    with _connection() as connection:
        if arguments.end is not None:
            _refuse_beside("--end", arguments, "token", *TERMS)
            connection.call("endflocking", pool=arguments.end)
            print(f"This pool no longer flocks with {arguments.end}. Jobs that were away go back to their queue.")
        elif arguments.token is None:
            if _terms(arguments):
                raise InputError("give the other pool's token, or the name of one that this pool flocks to")
            answer = connection.call("lenders")
            lenders = [it for it in answer["lenders"] if it["provider"] == "flock"]
            listing = {"lenders": lenders, "guests": answer["guests"], "unmet": answer["unmet"]}
            _show(listing, "This pool flocks with no other.", as_json=arguments.json)
        else:
            terms, word = {"max_workers": FLOCK_WORKERS}, arguments.token.strip()
            if word == "-" or re.match(r"roost\d+_", word):
                whom = {"token": str(parse_token(read_token(word)))}
            else:
                whom = {"pool": word}
                for lender in (it for it in connection.call("lenders")["lenders"] if it["name"] == word):
                    terms = {term: lender[term] for term in TERMS}
            terms |= _terms(arguments)
            name, most = connection.call("flock", **whom, terms=terms)["name"], counted(terms["max_workers"], "worker")
            print(f"Jobs that cannot start here will run on the idle machines of {name}, in up to {most}.")
    return 0


def _connection() -> Connection:
    return Connection(home := Home.current(), start=home.used)


def _terms(arguments: Namespace) -> dict[str, int]:
    terms = {name: value for name in TERMS if (value := getattr(arguments, name)) is not None}
    if terms.get("max_workers", 0) > MAX_WORKERS:
        raise InputError(f"--max-workers may be at most {MAX_WORKERS:,}")
    if terms.get("time_s", SHORTEST_TIME_S) < SHORTEST_TIME_S:
        raise InputError("--time must be a minute at least")
    return terms


def _refuse_beside(flag: str, arguments: Namespace, *names: str) -> None:
    if any(getattr(arguments, name) is not None for name in names):
        raise InputError(f"{flag} cannot be given with what is to be borrowed")


def _show(listing: dict[str, Any], nothing: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(listing, indent=2))
        return
    if not any(listing.values()):
        print(nothing)
    if lenders := listing["lenders"]:
        print_table([("Borrows from", "Workers", "Awaited", "At most", "Jobs", "Note"), *map(_cells, lenders)])
    if guests := listing.get("guests"):
        rows = [(it["name"], str(it["workers"]), it["user"]) for it in guests]
        print_table([("Lends to", "Workers", "As user"), *rows])
    for host, cause in listing.get("unmet", {}).items():
        print(f"FLOCK_TO has {host}, which lends nothing yet: {cause}")


def _cells(lender: dict[str, Any]) -> tuple[str, ...]:
    workers = lender["workers"]
    awaited = sum(it["state"] == "awaited" for it in workers)
    note = f"failed {counted(lender['failures'], 'time')}: {lender['trouble']}" if lender["failures"] else ""
    numbers = (len(workers) - awaited, awaited, lender["max_workers"], sum(it["jobs"] for it in workers))
    return (lender["name"], *map(str, numbers), "ending" if lender["ending"] else note)
