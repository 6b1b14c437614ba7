"""Options as a table: one row feeds the parser, the usage text, `--help` and the reference page.

The grammar is GNU getopt's: letters may be grouped, a value may be attached or separate, options may stand between
operands, and `--` ends them.
"""

from __future__ import annotations

import sys

from roost.errors import InputError, quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SUPPORTED = "supported"
DIFFERENT = "different"
NO_MEANING = "no meaning here"  # Accepted: what it asks for is so anyway, or concerns a part that Roost does without.
ABSENT = "absent"  # Refused, or accepted with a warning.

USAGE_STATUS = 2
USAGE_WIDTH = 90
DASHES = "\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}\N{HYPHEN}\N{NON-BREAKING HYPHEN}"


class Option:
    """`name` is a letter or a word; `value` names the option's value, and is empty if it takes none."""

    def __init__(self, name: str, value: str, help: str, status: str = SUPPORTED) -> None:
        self.name = name
        self.value = value
        self.help = help
        self.status = status

    def __str__(self) -> str:
        return f"-{self.name} {self.value}".rstrip()


class Given:
    """What one command line holds. `given["N"]` is the last value of -N; an option with no value has ""."""

    def __init__(self) -> None:
        self.pairs: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.after_dashes = 0  # How many of the operands followed `--`.

    def __contains__(self, letter: str) -> bool:
        return bool(self.all(letter))

    def __getitem__(self, letter: str) -> str:
        return self.all(letter)[-1]

    def get(self, letter: str, default: str = "") -> str:
        return dict(self.pairs).get(letter, default)

    def all(self, letter: str) -> list[str]:
        return [value for name, value in self.pairs if name == letter]


class Syntax:
    """A command's options and operands. Options whose status is ABSENT are refused by name."""

    def __init__(self, command: str, operands: str, options: Iterable[Option]) -> None:
        self.command = command
        self.operands = operands
        self.options = {option.name: option for option in options}

    def parse(self, arguments: list[str], where: str = "") -> Given:
        """Read a command line, or with `where` a line of a file. On a command line, --help and --version exit."""
        given = Given()
        words = iter(arguments)
        for word in words:
            if word == "--":
                rest = list(words)
                given.operands += rest
                given.after_dashes = len(rest)
            elif word.startswith("--"):
                self._long_option(word, where)
            elif word.startswith(tuple(DASHES)):
                fix = f"type it again with a plain hyphen: {quote('-' + word[1:])}"
                cause = f"{quote(word)} starts with a typographic dash (such as an en-dash), not a hyphen"
                raise InputError(cause, where=where, fix=fix, status=USAGE_STATUS)
            elif word == "-" or not word.startswith("-"):
                given.operands.append(word)
            else:
                for end, letter in enumerate(word[1:], 2):
                    option = self._option(letter, where)
                    value = (word[end:] or next(words, None)) if option.value else ""
                    if value is None:
                        fix = f"write {option}" if where else ""
                        raise self.error(f"option requires an argument -- '{letter}'", where=where, fix=fix)
                    given.pairs.append((letter, value))
                    if option.value:
                        break
        return given

    def error(self, cause: str, *, where: str = "", fix: str = "") -> InputError:
        """A mistake in the options. Without a fix of its own it is followed by the usage text."""
        return InputError(cause, where=where, fix=fix or self.usage(), status=USAGE_STATUS)

    def usage(self, width: int = USAGE_WIDTH) -> str:
        words = [f"[{option}]" for option in self.options.values() if option.status != ABSENT]
        lines = [f"usage: {self.command}"]
        for word in filter(None, [*words, self.operands]):
            if len(lines[-1]) + len(word) >= width:
                lines.append("      ")
            lines[-1] += f" {word}"
        return "\n".join(lines)

    def help(self) -> str:
        from roost.client.helping import columns, help_text
        from roost.pbs.summaries import SUMMARIES

        summary, example = SUMMARIES[self.command]
        offered = [option for option in self.options.values() if option.status != ABSENT]
        absent = " ".join(f"-{option.name}" for option in self.options.values() if option.status == ABSENT)
        rows = [(str(option), option.help) for option in offered]
        return help_text(self.usage(min(USAGE_WIDTH, columns())), summary, rows, absent, example)

    def _option(self, letter: str, where: str) -> Option:
        option = self.options.get(letter)
        if option is None:
            fix = f"`{self.command} --help` lists the options" if where else ""
            raise self.error(f"invalid option -- {quote(letter)}", where=where, fix=fix)
        if option.status == ABSENT:
            raise self.error(f"-{letter} is not supported", where=where, fix=option.help)
        return option

    def _long_option(self, word: str, where: str) -> None:
        if where or word not in ("--help", "--version", "--about"):
            raise self.error(f"unrecognized option {quote(word)}", where=where)
        if word == "--help":
            print(self.help(), end="")
        else:
            print(f"Version: {version()}", file=sys.stderr)  # Where Torque prints it.
        raise SystemExit(0)


def version() -> str:
    """The release of Torque that Roost behaves as, and then its own."""
    from roost import __version__

    return f"6.1.3-roost-{__version__}"
