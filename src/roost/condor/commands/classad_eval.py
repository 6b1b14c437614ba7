"""`classad_eval`: try expressions against ads, without a pool. Arguments take effect from left to right."""

from __future__ import annotations

import sys

from roost.classad import Ad, ClassAdSyntaxError, Expr, parse, unparse
from roost.classad.expr import Record
from roost.classad.formats import ad_of, each_ad, parse_assignment
from roost.classad.parser import CONSTANTS
from roost.classad.printer import NEW
from roost.client import command
from roost.condor.flags import DIFFERENT, Command, Flag, Given
from roost.condor.limits import MAX_FILE_BYTES
from roost.errors import QUOTE_LIMIT, InputError

COMMAND = Command(
    "classad_eval",
    "[flags] AD|ASSIGNMENT|EXPRESSION...",
    "Print the value of each expression. An ad, '[ a = 1; b = 2 ]', or an assignment, 'a = 1', adds to the context.",
    (
        Flag("f|ile m|y-file", "PATH", "Replace the context with the first ad in this file: old, new or JSON."),
        Flag("t|arget-file", "PATH", "Take the TARGET ad from this file."),
        Flag("q|uiet", "", "From here on, do not print the context before each value."),
        Flag("d|ebug", "", "From here on, list on stderr the attributes that each expression reads.", DIFFERENT),
    ),
)
BAD_USAGE = 255


def main() -> int:
    return command.run(COMMAND.name, evaluate_all)


def evaluate_all(arguments: list[str]) -> int:
    my, target = Ad(), None
    switches = set()
    for given in read_line(arguments):
        if given.name == "file":
            my = first_ad(given.values[0])
        elif given.name == "target-file":
            target = first_ad(given.values[0])
        elif given.name:
            switches.add(given.name)
        else:
            name, expr = read_operand(given.values[0].strip())
            if name is not None:
                my[name] = expr
            elif isinstance(expr, Record):
                my.update(ad_of(expr))
            else:
                show(expr, my, target, switches)
    return 0


def show(expr: Expr, my: Ad, target: Ad | None, switches: set[str]) -> None:
    if "quiet" not in switches:
        print(*(unparse(ad) for ad in (my, target) if ad is not None), sep="\n")
    if "debug" in switches:
        for scope, name in sorted(expr.references):
            reference = parse(f"{scope}.{NEW.name(name)}".removeprefix("."))
            print(f"{reference} = {unparse(reference.evaluate(my, target))}", file=sys.stderr)
    print(unparse(expr.evaluate(my, target)))


def read_line(arguments: list[str]) -> list[Given]:
    try:
        if not arguments:
            raise COMMAND.misuse("nothing to evaluate")
        return COMMAND.parse([" " + word if is_negation(word) else word for word in arguments]).given
    except InputError as error:
        error.status = BAD_USAGE
        raise


def is_negation(argument: str) -> bool:
    """In `-true` and `-x + 1` the dash is a minus sign. Only a lone word can be a flag."""
    word = argument.lstrip("-")
    return word != argument and word != "" and (word.lower() in CONSTANTS or not word.replace("-", "").isidentifier())


def read_operand(text: str) -> tuple[str | None, Expr]:
    try:
        return parse_assignment(text) or (None, parse(text))
    except ClassAdSyntaxError as error:
        if text[:QUOTE_LIMIT] not in error.cause:  # Scripts look for the argument, as it was typed, in the message.
            error.where = text[:QUOTE_LIMIT]
        raise


def first_ad(path: str) -> Ad:
    try:
        return next(each_ad(command.read_text(path, MAX_FILE_BYTES)), Ad())
    except ClassAdSyntaxError as error:
        error.where = f"{path}:{error.line}"
        raise
