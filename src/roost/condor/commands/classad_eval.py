"""`classad_eval`: try expressions against ads, without a pool. Arguments take effect from left to right."""

from __future__ import annotations

import os
import sys

from roost.classad import Ad, ClassAdSyntaxError, Expr, parse, unparse
from roost.classad.expr import Record
from roost.classad.formats import ad_of, each_ad, parse_assignment
from roost.classad.parser import CONSTANTS
from roost.classad.printer import NEW
from roost.errors import QUOTE_LIMIT, InputError, RoostError

USAGE = """\
Usage: classad_eval [options] <ad|assignment|expression> ...

    '[ a = 1; b = 2 ]'    Add these attributes to the context ad
    'a = 1'               Add one attribute to the context ad
    'a + b'               Print the context ad, then the value of this expression

    -[my-]file <path>     Replace the context ad with the first ad in this file (old, new or JSON)
    -target-file <path>   Take the TARGET ad from this file
    -quiet                From here on, do not print the context ad
    -debug                From here on, list on stderr the attributes that each expression reads
    -help                 Print this text
"""
OPTIONS = ("file", "my-file", "target-file", "quiet", "debug", "help")
BAD_USAGE = 255
MAX_FILE_BYTES = 64 * 2**20


def run(arguments: list[str]) -> None:
    if not arguments:
        raise InputError("nothing to evaluate", fix=USAGE.rstrip(), status=BAD_USAGE)
    my, target = Ad(), None
    quiet = debug = False
    rest = iter(arguments)
    for argument in rest:
        match option_in(argument):
            case "help":
                print(USAGE.rstrip())
                return
            case "quiet":
                quiet = True
            case "debug":
                debug = True
            case "file" | "my-file":
                my = first_ad(argument, next(rest, None))
            case "target-file":
                target = first_ad(argument, next(rest, None))
            case _:
                name, expr = read_argument(argument)
                if name is not None:
                    my[name] = expr
                elif isinstance(expr, Record):
                    my.update(ad_of(expr))
                else:
                    for ad in () if quiet else (my, target):
                        if ad is not None:
                            print(unparse(ad))
                    for scope, name in sorted(expr.references) if debug else ():
                        reference = parse(f"{scope}.{NEW.name(name)}".removeprefix("."))
                        print(f"{reference} = {unparse(reference.evaluate(my, target))}", file=sys.stderr)
                    print(unparse(expr.evaluate(my, target)))


def option_in(argument: str) -> str | None:
    """An option may be shortened. A dash before anything but a word, as in `-17` or `-(x)`, is a minus sign."""
    word = argument.removeprefix("-").removeprefix("-")
    if word == argument or not word.replace("-", "_").isidentifier():
        return None
    for option in OPTIONS:
        if option.startswith(word.lower()):
            return option
    if word.lower() in CONSTANTS:
        return None
    fix = f"see -help; to negate an attribute, write '({argument})'"
    raise InputError(f"unknown option {argument}", fix=fix, status=BAD_USAGE)


def read_argument(text: str) -> tuple[str | None, Expr]:
    try:
        return parse_assignment(text) or (None, parse(text))
    except ClassAdSyntaxError as error:
        if text[:QUOTE_LIMIT] not in error.cause:  # Scripts look for the argument, as it was typed, in the message.
            error.where = text[:QUOTE_LIMIT]
        raise


def first_ad(option: str, path: str | None) -> Ad:
    if path is None:
        raise InputError(f"{option} needs the name of a file", status=BAD_USAGE)
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"is larger than {MAX_FILE_BYTES >> 20} MiB", where=path, fix="save only the ad you need")
        return next(each_ad(os.fsdecode(content)), Ad())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ClassAdSyntaxError as error:
        error.where = f"{path}:{error.line}"
        raise


def main() -> int:
    try:
        run(sys.argv[1:])
    except RoostError as error:
        print(f"classad_eval: {error}", file=sys.stderr)
        return error.status
    return 0
