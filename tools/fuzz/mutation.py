"""Spoil an input a word at a time, which gets further into a parser than flipping bits does."""

import re
from random import Random

# Two bytes stand for long runs, so that short inputs can still try what long words do.
LONG_WORD, LONG_NUMBER = b"x" * 300, b"9" * 5000

_TOKEN = re.compile(rb"(?s)\w+|.")
_VALUE = re.compile(rb'(?<=[:\[,])(?:"(?:[^"\\]|\\.)*"|-?[\d.]+|true|false|null)(?=[,\]}])')
_NUMBERS = [b"0", b"-1", b"1", b"2", b"0.5", b"1e308", b"-1e308", b"1e18", *(b"%d" % 2**it for it in (31, 53, 63, 70))]
_WORDS = [
    *_NUMBERS, b"", b"\x01", b"\x02", b"\x00", b"\xff", b"\n", b"\r", b"\t", b" ", b"nan", b"inf", b"1e999",
    *(it.encode() for it in "\"'\\$(){}[]=,:;%+-*/#@|.\u00b2\u0663\u0130\u00a0\u2028"),
]  # fmt: skip
_VALUES = [
    *_NUMBERS, b"null", b"true", b"[]", b"{}", b'""', b'"\x01"', b'"\x02"', b'"\xff"', b'"\\ud800"', b'"\\u0000"',
    b'"\xc2\xb2"', b'["\xff",NaN]', b"[" * 300 + b"]" * 300, b'{"column":0}', b'{"text":"{\x02}"}', b'{"source":"{0}"}',
    *(b'{"expr":"%b"}' % it for it in (b"error", b"{1,[a=2]}", b"ProcId", b"time()", b"1e308*10", b"(")),
]  # fmt: skip


def lengthened(data: bytes) -> bytes:
    return data.replace(b"\x01", LONG_WORD).replace(b"\x02", LONG_NUMBER)


def mutate(data: bytes, seeds: list[bytes], random: Random) -> bytes:
    for _ in range(random.randint(1, 3)):
        other = random.choice(seeds)
        in_json = data.startswith((b'{"', b'[{"')) and random.random() < 0.9
        pattern, oddities = (_VALUE, _VALUES) if in_json else (_TOKEN, _WORDS)
        start, end = random.choice([it.span() for it in pattern.finditer(data)] or [(0, 0)])
        if random.random() < 0.15:
            start = end = data.rfind(b"\n", 0, start) + 1
            new = random.choice(other.splitlines()) + b"\n"
        else:
            new = random.choice(oddities if random.random() < 0.7 else pattern.findall(other) or oddities)
            end = end if in_json or random.random() < 0.6 else start
        data = data[:start] + new + data[end:]
    return data
