"""HTCondor's style of command line, read from a table that also makes `-help` and the reference page.

A flag takes one dash or two, may be cut short, may carry `:modifiers`, and may stand between operands:

    COMMAND = Command("condor_q", "[flags] [ID...]", "List jobs.", (
        Flag("const|raint", "EXPR", "Only jobs for which this is true."),    # -const, -constr, ... -constraint
        Flag("af auto|format", "EXPR...", "Print these.", modifiers=True),   # two spellings; values up to the next flag
        Flag("f|ormat", "FORMAT EXPR", "Print one value."),                  # two values
        Flag("pool", "HOST", "There is one pool.", NO_EFFECT),
    ))
    line = COMMAND.parse(arguments)
    "af" in line, line.value("constraint"), line.values("constraint"), line.operands, line.given

A flag is known by its first spelling in full. Where spellings overlap, a full one wins, and then the first row.
"""

from __future__ import annotations

from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SUPPORTED = "supported"
DIFFERENT = "different"  # It works, and its help says how it differs.
NO_EFFECT = "no effect"  # It is accepted, and a terminal is told its help, which says why it means nothing here.
ABSENT = "absent"  # It is refused, with its help as the fix.

OPERAND = ""  # The name under which an operand appears in `Line.given`.


class Flag:
    __slots__ = ("help", "modifiers", "spellings", "status", "takes")

    def __init__(self, spellings: str, takes: str, help: str, status: str = SUPPORTED, *, modifiers: bool = False):
        self.spellings = spellings
        self.takes = takes
        self.help = help
        self.status = status
        self.modifiers = modifiers

    @property
    def names(self) -> list[str]:
        return self.spellings.replace("|", "").split()

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def synopsis(self) -> str:
        names = ", ".join(f"-{name}" for name in self.names)
        return f"{names}{'[:MODIFIERS]' if self.modifiers else ''} {self.takes}".rstrip()

    def is_shortened_to(self, word: str) -> bool:
        return any(
            spelling.replace("|", "").startswith(word) and word.startswith(spelling.partition("|")[0])
            for spelling in self.spellings.split()
        )


class Given:
    """One flag or operand as it was typed."""

    __slots__ = ("modifiers", "name", "values")

    def __init__(self, name: str, values: list[str], modifiers: str = "") -> None:
        self.name = name
        self.values = values
        self.modifiers = modifiers


class Line:
    """A command line that has been read. `given` keeps the order of flags and operands."""

    def __init__(self, given: list[Given]) -> None:
        self.given = given
        self.operands = self.values(OPERAND)
        self._last = {each.name: each for each in given}

    def __contains__(self, name: str) -> bool:
        return name in self._last

    def last(self, *names: str) -> Given | None:
        """Of flags that exclude each other, the one that was typed last."""
        return next((each for each in reversed(self.given) if each.name in names), None)

    def values(self, name: str) -> list[str]:
        """The values of every use of the flag."""
        return [value for each in self.given if each.name == name for value in each.values]

    def value(self, name: str) -> str | None:
        return self._last[name].values[0] if name in self else None

    def integer(self, name: str, *, minimum: int | None = 0) -> int | None:
        text = self.value(name)
        return None if text is None else read_integer(text, f"-{name}", minimum=minimum)


def read_integer(text: str, what: str, *, minimum: int | None = 0) -> int:
    stripped = text.strip()
    digits = stripped[1:] if stripped[:1] in ("+", "-") else stripped
    if digits.isascii() and digits.isdigit() and len(digits) < 16 and (minimum is None or int(stripped) >= minimum):
        return int(stripped)
    wanted = "a whole number" if minimum is None else f"a whole number of at least {minimum}"
    raise InputError(f"{what} needs {wanted}, not {quote(text)}")


HELP = Flag("h|elp", "", "Print this help.")
VERSION = Flag("vers|ion", "", "Print the version.")
# Rows that nearly every command has. `connecting.own_pool` checks the first three.
POOL = Flag("po|ol", "HOST", "It must be this pool, which ROOST_HOME chooses.", DIFFERENT)
NAME = Flag("n|ame", "SCHEDD", "The same as -pool, since a pool has one queue.", DIFFERENT)
OWN_ADDRESS = Flag("addr|ess", "ADDRESS", "The same as -pool.", DIFFERENT)
ADDRESS = Flag("addr|ess", "ADDRESS", "ROOST_HOME chooses the pool.", NO_EFFECT)
ANY_POOL = Flag("po|ol", "HOST", "This pool, or one that it flocks with, by its name or address.")  # See `pool_named`.
DEBUG = Flag(
    "deb|ug", "", "Commands have no debugging output; the server's log is in its home.", NO_EFFECT, modifiers=True
)


class Command:
    """`-help` and `-version` are added to the table. They print, and end the process with status 0."""

    def __init__(self, name: str, usage: str, summary: str, flags: Iterable[Flag]) -> None:
        self.name = name
        self.usage = usage
        self.summary = summary
        self.flags = (*flags, HELP, VERSION)

    def parse(self, arguments: list[str]) -> Line:
        given = []
        rest = arguments[::-1]
        while rest:
            word = rest.pop()
            if word == "--":
                given += [Given(OPERAND, [operand]) for operand in reversed(rest)]
                break
            given.append(self._read_flag(word, rest) if _is_flag(word) else Given(OPERAND, [word]))
        return Line(given)

    def help(self) -> str:
        from roost.client.helping import help_text

        flags = [flag for flag in self.flags if flag.status != ABSENT]
        rows = [(flag.synopsis, f"{'No effect: ' if flag.status == NO_EFFECT else ''}{flag.help}") for flag in flags]
        absent = " ".join(f"-{flag.name}" for flag in self.flags if flag.status == ABSENT)
        return help_text(f"Usage: {self.name} {self.usage}", self.summary, rows, absent)

    def misuse(self, cause: str) -> InputError:
        return InputError(cause, fix=f"usage: {self.name} {self.usage}")

    def _read_flag(self, word: str, rest: list[str]) -> Given:
        typed, _, modifiers = word.removeprefix("-").removeprefix("-").partition(":")
        flag = self._find(typed)
        if flag is HELP:
            print(self.help(), end="")
            raise SystemExit(0)
        if flag is VERSION:
            from roost.condor.version import BANNER

            print(BANNER)
            raise SystemExit(0)
        if flag.status == ABSENT:
            raise InputError(f"-{flag.name} is not supported by Roost", fix=flag.help)
        if modifiers and not flag.modifiers:
            raise InputError(f"-{flag.name} takes no modifiers, such as {quote(':' + modifiers)}")
        if flag.status == NO_EFFECT:
            from roost.client.command import hint

            hint(f"{self.name}: -{flag.name} has no effect. {flag.help}")
        return Given(flag.name, _take_values(flag, rest), modifiers)

    def _find(self, typed: str) -> Flag:
        candidates = [flag for flag in self.flags if typed in flag.spellings.replace("|", "")]
        matches = [flag for flag in candidates if typed in flag.names]
        matches += [flag for flag in candidates if flag.is_shortened_to(typed)]
        if matches:
            return matches[0]

        from difflib import get_close_matches

        names = [name for flag in self.flags for name in flag.names]
        near = [name for name in names if name.startswith(typed)] or get_close_matches(typed[:50].lower(), names, 1)
        guess = f"did you mean {' or '.join(f'-{name}' for name in near)}? " if near else ""
        raise InputError(f"unrecognized argument {quote('-' + typed)}", fix=f"{guess}{self.name} -help lists the flags")


def _is_flag(word: str) -> bool:
    """A lone dash and a negative number are values."""
    return word.startswith("-") and word.lstrip("-")[:1].isalpha()


def _take_values(flag: Flag, rest: list[str]) -> list[str]:
    """`WORD` takes the next word whatever it is, `[WORD]` only if it is no flag, and `WORD...` all up to a flag."""
    values = []
    for wanted in flag.takes.split():
        optional, many = wanted.startswith("["), "..." in wanted
        if rest and not ((optional or many) and _is_flag(rest[-1])):
            values.append(rest.pop())
        elif not optional:
            raise InputError(f"-{flag.name} needs {flag.takes}", fix=flag.help)
        while many and rest and not _is_flag(rest[-1]):
            values.append(rest.pop())
    return values
