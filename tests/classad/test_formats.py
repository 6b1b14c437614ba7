"""Whole ads are written as `condor_q -long` writes them, and read as users save them."""

import contextlib
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.classad import UNDEFINED, Ad, ClassAdSyntaxError, format_ad, parse, parse_ads, unparse

AD = Ad({"rank": 0.5, "Cmd": 'a "<b>"', "Tags": ["x", 1], "Need": parse("Disk < 2"), "Gone": UNDEFINED, "On": True})
WRITTEN = {
    "old": 'Cmd = "a \\"<b>\\""\nGone = undefined\nNeed = Disk < 2\nOn = true\nrank = 0.5\nTags = { "x",1 }\n',
    "new": '[ Cmd = "a \\"<b>\\""; Gone = undefined; Need = Disk < 2; On = true; rank = 5.000000000000000E-01; '
    'Tags = { "x",1 } ]\n',
    "json": '{\n  "Cmd": "a \\"<b>\\"",\n  "Gone": null,\n  "Need": "\\/Expr(Disk < 2)\\/",\n  "On": true,\n'
    '  "rank": 0.5,\n  "Tags": [\n    "x",\n    1\n  ]\n}\n',
    "xml": '<c>\n    <a n="Cmd"><s>a "&lt;b&gt;"</s></a>\n    <a n="Gone"><un/></a>\n'
    '    <a n="Need"><e>Disk &lt; 2</e></a>\n    <a n="On"><b v="t"/></a>\n'
    '    <a n="rank"><r>5.000000000000000E-01</r></a>\n    <a n="Tags"><l><s>x</s><i>1</i></l></a>\n</c>\n',
}
LISTS = {"old": "{0}\n{0}\n", "new": "{{\n{0},\n{0}}}\n", "json": "[\n{0},\n{0}]\n"}
names = st.text(min_size=1, max_size=5).filter(lambda name: "\0" not in name)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=10)


@pytest.mark.parametrize("style", WRITTEN)
def test_writing(style):
    assert format_ad(AD, style) == WRITTEN[style]


@pytest.mark.parametrize("style", LISTS)
@pytest.mark.parametrize("save", [str, str.rstrip, lambda text: "\ufeff\n " + text.replace("\n", " \r\n")])
def test_reading(style, save):
    assert list(map(unparse, parse_ads(save(WRITTEN[style])))) == [unparse(AD)]
    assert list(map(unparse, parse_ads(save(LISTS[style].format(WRITTEN[style]))))) == [unparse(AD)] * 2
    assert parse_ads(save("")) == []


@given(names, texts | st.sampled_from(["/Expr(1)/", "\\/Expr(1)\\/", "\udcff\n"]))
def test_users_text_stays_text(name, text):
    ad = Ad({name: text})
    assert parse_ads(format_ad(ad, "new")) == parse_ads(format_ad(ad, "json")) == [ad]
    assert json.loads(format_ad(ad, "json")) == {name: text}
    assert [attribute.tag for attribute in ElementTree.fromstring(format_ad(ad, "xml")).iter()] == ["c", "a", "s"]
    assert format_ad(ad, "old").count("\n") == 1


@given(
    st.lists(st.sampled_from([*'[]{}",:;=\n#', '"a"', "a", "1", "null", '"\\/Expr(', ')\\/"']), max_size=9).map("".join)
)
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(ClassAdSyntaxError):
        assert all(isinstance(ad, Ad) for ad in parse_ads(text))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a = 1\n# note\nb 2\n", 3, "write Name = value"),
        ("a = 1\n\nb = 2 +\n", 3, "expected a value"),
        ("[\n a = 1\n b = 2\n]", 3, "expected ';' or ']'"),
        ("{\n[ a = 1 ]\n", 2, "at the end"),
        ('[\n{"a": 1,\n}]', 3, "JSON"),
        ('[{"a": 1}, 2]', 1, "an ad is an object"),
        ('{"a": ' + "[" * 100_000, 1, "too deeply"),
        ('{"a": "\\ud800"}', 1, "not a character"),
    ],
    ids=lambda field: str(field)[:20],
)
def test_a_faulty_ad_is_refused_with_its_line(text, line, words):
    with pytest.raises(ClassAdSyntaxError) as raised:
        parse_ads(text)
    assert (raised.value.line, words in str(raised.value)) == (line, True)
