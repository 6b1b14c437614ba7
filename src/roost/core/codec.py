"""How typed records are spelt on the wire and on disk: JSON whose strings carry raw bytes.

Arguments, paths and environments need not be UTF-8. Python holds their odd bytes as lone surrogates, which msgspec
will neither write nor read, so the rare record that has one takes the standard library's slower road.
"""

import json
from typing import Any, Generic, TypeVar, get_args

import msgspec

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode


def encode(record: object) -> bytes:
    """One line of JSON, without the line end."""
    try:
        return _encode(record)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(record), ensure_ascii=False).encode(errors="surrogateescape")


class Decoder(Generic[T]):
    """Reads records of one type. Anything else raises ValueError."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, data: bytes) -> T:
        try:
            return self._read(data)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None

    def _read(self, data: bytes) -> T:
        record: T
        try:
            record = self._decode(data)
        except (UnicodeDecodeError, msgspec.DecodeError):
            if data.isascii():
                raise
            record = msgspec.convert(json.loads(data.decode(errors="surrogateescape")), self._kind, str_keys=True)
        return record


class Messages(Generic[T]):
    """Reads lines that each hold a list of tagged messages. Kinds that only a later release knows are skipped."""

    def __init__(self, kinds: Any) -> None:
        self._decode: Decoder[list[T]] = Decoder(list[kinds])
        self._tags = [kind.__struct_config__.tag for kind in get_args(kinds) or [kinds]]

    def __call__(self, line: bytes) -> list[T]:
        try:
            return self._decode(line)
        except msgspec.ValidationError:
            messages = Decoder[list[dict[str, Any]]](list[dict[str, Any]])(line)
            return self._decode(encode([it for it in messages if "type" not in it or it["type"] in self._tags]))
