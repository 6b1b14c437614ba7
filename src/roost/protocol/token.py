"""What a machine needs to join a pool, and what it keeps once it has.

A token is one word that survives mail and shells. It says where the server is, how to recognise it, and holds a
secret that the door exchanges for the right to one name. A checksum tells a bad paste from a wrong pool.
"""

import base64
import re
import zlib

import msgspec
from msgspec import Struct

from roost.errors import InputError, RoostError
from roost.home import Home, write_atomically
from roost.settings import split_address

FORMAT = 1
TOKEN_LIMIT = 16 * 1024


class Token(Struct, array_like=True):
    addresses: list[str]
    fingerprint: bytes  # SHA-256 of the server's certificate.
    secret: bytes
    shared: bool = False  # If so, a node that root starts serves all of its machine's users.

    def __str__(self) -> str:
        body = msgspec.msgpack.encode(self)
        return f"roost{FORMAT}_" + base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")


class Membership(Struct):
    name: str
    addresses: list[str]
    fingerprint: bytes
    credential: str
    # From the last bulletin, in a pool with several servers.
    servers: list[str] = []
    epoch: int = 0


def parse_token(text: str) -> Token:
    fix = "run `roost invite` on the server, and copy all that it prints"
    match = re.fullmatch(r"roost([0-9]{1,4})_(.*)", "".join(text.split()))  # Mail wraps long lines.
    if not match or len(text) > TOKEN_LIMIT:
        raise InputError("this is not a Roost token", fix=fix)
    if int(match[1]) != FORMAT:
        raise InputError("the token is from another version of Roost", fix="install the same release on both machines")
    try:
        data = base64.b64decode(match[2] + "=" * (-len(match[2]) % 4), b"-_", validate=True)
        if data[-4:] == _checksum(data[:-4]):
            token = msgspec.msgpack.decode(data[:-4], type=Token)
            if len(token.fingerprint) == 32 and list(map(split_address, token.addresses)):
                return token
    except ValueError:
        pass
    raise InputError("the token is damaged or cut short", fix=fix)


def load_membership(home: Home) -> Membership:
    with open(path := _membership_file(home), "rb") as file:
        try:
            return msgspec.json.decode(file.read(), type=Membership)
        except ValueError:
            raise RoostError("the file is damaged", where=path, fix="delete it, and join again") from None


def remember_servers(home: Home, credential: str, servers: list[str], epoch: int) -> None:
    """Unless the home has gone to another pool meanwhile. A server's file has more in it, which stays."""
    with open(path := _membership_file(home), "rb") as file:
        held = msgspec.json.decode(file.read())
    if held["credential"] == credential and (changed := held | {"servers": servers, "epoch": epoch}) != held:
        write_atomically(path, msgspec.json.encode(changed))


def _membership_file(home: Home) -> str:
    return home.seat if home.may_fail_over else home.membership


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
