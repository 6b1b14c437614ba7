"""HTCondor's two ways of writing a list of words.

The new syntax is wrapped in double quotes: single quotes group, and either kind of quote is escaped by doubling it.
The old syntax splits at white space, and knows only `\\"`.
"""

from __future__ import annotations

from roost.core.words import split_words
from roost.errors import InputError, quote

NEW_SYNTAX = """wrap the whole value in double quotes, and group with single ones: "one 'two three'\""""


def is_new_syntax(text: str) -> bool:
    return text.startswith('"')


def split_arguments(text: str) -> list[str]:
    return split_new(text) if is_new_syntax(text) else split_old(text)


def split_old(text: str) -> list[str]:
    if '"' in text.replace('\\"', ""):
        raise InputError(f"Found illegal unescaped double-quote: {quote(text)}", fix=NEW_SYNTAX)
    spaced = text.replace('\\"', '"').replace("\t", " ").replace("\n", " ").replace("\r", " ")
    return [word for word in spaced.split(" ") if word]


def split_new(text: str) -> list[str]:
    inside = text[1:]
    _, closed, after = inside.replace('""', "").partition('"')
    if not closed:
        raise InputError(f"Unterminated double-quote: {quote(text)}", fix=NEW_SYNTAX)
    if after or not inside.endswith('"'):
        fix = 'to write a double quote inside the value, repeat it: "say ""hi"""'
        raise InputError(f"Unexpected characters following double-quote: {quote(text)}", fix=fix)
    try:
        return split_words(inside[:-1].replace('""', '"'))
    except ValueError:
        fix = "close the single quote; to write one inside a group, repeat it: 'it''s'"
        raise InputError(f"Unbalanced quote in {quote(text)}", fix=fix) from None
