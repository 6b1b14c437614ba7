"""Roost and HTCondor's own library print and evaluate generated expressions alike.

For a long run: `ROOST_TEST_EXPRESSIONS=200000 pytest tests/classad/test_differential.py`.
"""

import os
import random
import re

import pytest

from roost.classad import ERROR, ClassAdSyntaxError, RelTime, format_ad, parse, parse_ads, unparse
from tests.classad import generator, oracle

classad2 = pytest.importorskip("classad2")

COUNT = int(os.environ.get("ROOST_TEST_EXPRESSIONS", "4000"))
ROUNDINGS = ("int", "round", "floor", "ceiling")
(MY,), (TARGET,) = parse_ads(generator.MY), parse_ads(generator.TARGET)


def ours(text):
    try:
        expr = parse(text)
    except ClassAdSyntaxError:
        return "refused"
    return [unparse(expr), unparse(expr.evaluate(MY, TARGET))]


def meets_a_documented_difference(expr):
    """Whether some part of it does what docs/reference/classads.md lists as different. It is judged by its values."""
    values = [child.evaluate(MY, TARGET) for child in expr.children]
    flat = [item for each in values for item in (each if isinstance(each, list) else [each])]
    lists = sum(isinstance(each, list) for each in values)
    value = expr.evaluate(MY, TARGET)
    name = getattr(expr, "key", "")
    seconds = getattr(value, "seconds", 0)
    return (
        seconds != int(seconds)
        or any(isinstance(n, (int, float)) and not abs(n) < 2**31 for n in (value, seconds))
        or (name in ("quantize", "pow") and any(type(n) is int and n < 0 for n in flat))
        or (name == "eval" and not isinstance(values[0], (str, int, float)))
        or (name == "evalineachcontext" and isinstance(value, list) and RelTime in map(type, value))
        or (name == "reltime" and isinstance(values[0], str))
        or (name == "abstime" and isinstance(values[0], str) and not re.match(r"\d{4}-", values[0]))
        or (name in ("stringlistmax", "stringlistavg") and values[0] not in ("1.5, 4;9", "1.0 2 6"))
        or (hasattr(expr, "operators") and lists > 1)
        or (name == "anycompare" and lists > 1)
        or (name in ROUNDINGS and value is ERROR and isinstance(values[0], str) and "E+" in values[0])
        or (name.endswith("subsetmatch") and isinstance(values[0], str) and not values[0].strip(" ,\t"))
        or any(map(meets_a_documented_difference, expr.children))
    )


def test_values_and_printing_agree():
    rng = random.Random(1)
    texts = sorted({generator.expression(rng, depth=rng.choice([1, 2, 3, 4])) for _ in range(COUNT)})
    answers = dict(zip(texts, oracle.ask(generator.MY, generator.TARGET, texts), strict=True))
    differing = [text for text in texts if ours(text) != answers[text]]

    unexplained = [text for text in differing if answers[text] and not meets_a_documented_difference(parse(text))]
    assert [(text, answers[text], ours(text)) for text in sorted(unexplained, key=len)[:10]] == []
    assert len(differing) < len(texts) / 100
    assert sum(ours(text)[1] not in ("error", "undefined") for text in texts) > len(texts) / 2


def test_the_same_mistyped_expressions_are_refused():
    rng = random.Random(2)
    texts = {generator.damaged(rng, generator.expression(rng, depth=2)) for _ in range(COUNT // 2)}
    # The library reads the text inside an ad, where a stray ] ends it early. It also checks times while it parses.
    texts = sorted(text for text in texts if text.count("]") <= text.count("[") and "Time(" not in text)
    answers = oracle.ask("[]", "[]", texts)
    theirs = {text for text, answer in zip(texts, answers, strict=True) if answer == "refused"}
    assert {text for text in texts if ours(text) == "refused"} == theirs
    assert len(texts) / 5 < len(theirs) < len(texts) * 4 / 5


@pytest.mark.parametrize("text", [generator.MY, generator.TARGET])
def test_each_reads_the_ads_that_the_other_writes(text):
    (ad,), theirs = parse_ads(text), classad2.ClassAd(text)
    for written in (theirs.printOld(), theirs.printJson(), repr(theirs), str(theirs)):
        assert [unparse(read) for read in parse_ads(written)] == [repr(theirs)]
    for style in ("old", "new"):
        assert repr(classad2.parseOne(format_ad(ad, style))) == repr(theirs)
    as_json, their_json = format_ad(ad, "json"), theirs.printJson()
    assert sorted(re.split(",?\n", as_json.strip())) == sorted(re.split(",?\n", their_json))
