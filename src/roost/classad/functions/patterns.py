"""Functions of regular expressions.

The `regex` package reads nearly all of PCRE's syntax and, unlike `re`, can be told when to give up. Matching is on
bytes, as in HTCondor. Both compiling and matching are charged to the evaluation, so neither can stall the server.
"""

from __future__ import annotations

import os
import re
import time
from functools import lru_cache

from roost.classad.frames import OverLimit
from roost.classad.functions.table import LIST, STRING, always_error, check_length, function
from roost.classad.functions.words import words
from roost.classad.limits import MAX_PATTERN_CHARACTERS, MAX_PATTERN_TIMES_SUBJECT, MAX_STEPS, STEPS_PER_SECOND
from roost.classad.values import UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    import regex

    from roost.classad.frames import Frame
    from roost.classad.types import Value

STEPS_PER_PATTERN_CHARACTER = 5
STEPS_PER_SEARCH = 5
FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}  # The same numbers in `regex`.
_ESCAPE = rb"(?s)\\(?:Q(?P<quoted>.*?)(?:\\E|\Z)|(?:k<|[gk]\{)(?P<group>\w+)[>}]|x\{0*(?P<code>[0-9a-fA-F]{1,2})\}|.)"
_ANY_ITEM = rb"(?s)(?P<repeat>\+|\{(?:[\s\d\x1c-\x1f\x85\xa0]|#[^\n]*+)*+)|."
_ITEM = rb"(?s)\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]?|" + _ANY_ITEM.removeprefix(b"(?s)")


@lru_cache(maxsize=128)
def _compiled(pattern: str, options: str) -> tuple[regex.Pattern[bytes], int]:
    """Return the compiled pattern and its size."""
    import regex

    source = re.sub(_ESCAPE, _respelled, os.fsencode(pattern))
    size = _written_out(source)
    try:
        return regex.compile(source, sum(FLAGS[letter] for letter in options), cache_pattern=False), size
    except Exception as error:  # Some malformed patterns raise more than regex.error.
        raise ValueError from error


def _respelled(escape: re.Match[bytes]) -> bytes:
    """The few escapes that PCRE and `regex` write differently."""
    if escape["quoted"] is not None:
        return re.escape(escape["quoted"])
    if escape["code"]:
        return b"\\x" + escape["code"].zfill(2)
    if escape["group"]:
        return b"\\g<%s>" % escape["group"]
    return rb"(?=\n?\Z)" if escape[0] == rb"\Z" else escape[0]


def _written_out(source: bytes) -> int:
    """Refuse a pattern that would be too large: `regex` writes out repeats, so (a{999}){999} is a million nodes."""
    # A comment or a nested class can hide a bracket. Then a repeat that may follow a group repeats all before it.
    brackets_are_sure = re.search(rb"#|V1", source) is None
    sizes = [0]  # Of each open group.
    last = 0  # The size of what a repeat would apply to.
    for token in re.finditer(_ITEM if brackets_are_sure else _ANY_ITEM, source):
        if token[0] == b"(" and brackets_are_sure:
            sizes.append(1)
        elif token[0] == b")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif token["repeat"]:
            added = last * int(re.sub(rb"#.*|\D", b"", token[0]).lstrip(b"0")[:9] or b"1")
            sizes[-1] += added
            last += added
        else:
            sizes[-1] += 1
            if not brackets_are_sure and token[0] in b")\n":
                last = sizes[-1]
            elif not token[0].decode("latin-1").isspace():
                last = 1
        if sizes[-1] > MAX_PATTERN_CHARACTERS:
            raise OverLimit
    if sum(sizes) > MAX_PATTERN_CHARACTERS:
        raise OverLimit
    return sum(sizes)


class Searcher:
    """A pattern whose searches are charged to one evaluation."""

    def __init__(self, frame: Frame, pattern: str, options: str) -> None:
        if len(pattern) > MAX_PATTERN_CHARACTERS:
            raise OverLimit
        self.meter = frame.meter
        self.meter.charge(len(pattern) * STEPS_PER_PATTERN_CHARACTER)
        self.pattern, size = _compiled(pattern, "".join(letter for letter in FLAGS if letter in options))
        self.meter.charge(size)

    def matches(self, subject: bytes) -> Iterator[regex.Match[bytes]]:
        if len(subject) * len(self.pattern.pattern) > MAX_PATTERN_TIMES_SUBJECT:
            raise OverLimit  # The timeout is looked at only between passes over the subject.
        found = self.pattern.finditer(subject, timeout=(MAX_STEPS - self.meter.steps) / STEPS_PER_SECOND)
        while True:
            started = time.thread_time()
            try:
                match = next(found, None)
            except (TimeoutError, MemoryError):
                raise OverLimit from None
            self.meter.charge(STEPS_PER_SEARCH + int((time.thread_time() - started) * STEPS_PER_SECOND))
            if match is None:
                return
            yield match

    def finds(self, subject: str) -> bool:
        return next(self.matches(os.fsencode(subject)), None) is not None


@function("regexp", STRING, framed=True)
def regexp(frame: Frame, pattern: str, subject: str, options: str = "") -> bool:
    return Searcher(frame, pattern, options).finds(subject)


@function("regexpMember", STRING, LIST, STRING, framed=True)
def regexp_member(frame: Frame, pattern: str, subjects: list[Value], options: str = "") -> Value:
    searcher = Searcher(frame, pattern, options)
    if any(searcher.finds(STRING(subject)) for subject in subjects if subject is not UNDEFINED):
        return True
    return UNDEFINED if UNDEFINED in subjects else False


@function("stringList_regexpMember", STRING, wrong=always_error, framed=True, slow=True)
def regexp_word(frame: Frame, pattern: str, text: str, delimiters: str = " ,", options: str = "") -> Value:
    searcher = Searcher(frame, pattern, options.lower())
    subjects = words(text, delimiters)
    return any(map(searcher.finds, subjects)) if subjects else UNDEFINED


@function("regexps", STRING, framed=True, slow=True)
def regexps(frame: Frame, pattern: str, subject: str, substitute: str, options: str = "") -> str:
    """Give the substitute, with \\1 filled in. Option g repeats it for each match, and f keeps the text between."""
    text = os.fsencode(subject)
    template = re.split(rb"\\([0-9])", os.fsencode(substitute))  # Text, a group's number, text, and so on.
    result = bytearray()
    position = 0
    for match in Searcher(frame, pattern, options).matches(text):
        frame.meter.charge(len(template))
        if "f" in options:
            result += text[position : match.start()]
        for index, part in enumerate(template):
            if index % 2 and int(part) > match.re.groups:
                raise ValueError
            result += (match[int(part)] or b"") if index % 2 else part
            check_length(len(result))
        position = match.end()
        if "g" not in options:
            break
    return os.fsdecode(bytes(result) + (text[position:] if "f" in options else b""))


@function("replace", STRING, framed=True, slow=True)
def replace(frame: Frame, pattern: str, subject: str, substitute: str, options: str = "") -> str:
    return regexps(frame, pattern, subject, substitute, options + "f")


@function("replaceAll", STRING, framed=True, slow=True)
def replace_all(frame: Frame, pattern: str, subject: str, substitute: str, options: str = "") -> str:
    return regexps(frame, pattern, subject, substitute, options + "fg")
