import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.errors import InputError
from roost.protocol.token import Token, parse_token

TOKEN = Token(["192.0.2.1:7667", "[::1]:7667", "head.lab:7667"], bytes(range(32)), b"s" * 16)
TEXT = str(TOKEN)


@given(st.binary(min_size=32, max_size=32), st.binary(max_size=32), st.integers(0, 100))
def test_a_token_survives_being_wrapped_and_pasted(fingerprint, secret, place):
    token = Token(TOKEN.addresses, fingerprint, secret)
    assert parse_token(f" {str(token)[:place]}\r\n{str(token)[place:]}\n") == token


@given(st.integers(0, len(TEXT) - 2), st.text(max_size=3))
def test_a_damaged_token_is_never_taken_for_another(place, text):
    try:
        assert parse_token(TEXT[:place] + text + TEXT[place + 1 :]) == TOKEN
    except InputError as error:
        assert "token" in error.cause


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not a Roost token"), (TEXT[:-9], "cut short"), (TEXT.replace("roost1", "roost2"), "another version")],
)
def test_messages(text, message):
    with pytest.raises(InputError, match=message):
        parse_token(text)
