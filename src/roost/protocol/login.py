"""Who is at the other end of a home's socket, as this machine knows them. A relay passes that on to the server."""

import asyncio
import grp
import os
import pwd
import socket
import struct
from functools import cache

from msgspec import Struct

_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid.


class Login(Struct, frozen=True):
    name: str
    groups: tuple[str, ...] = ()  # The primary one first. Empty for a user who has no account.
    is_worker: bool = False  # It is the user who runs the node.


def is_name(text: str) -> bool:
    return 0 < len(text) <= 256 and text.isprintable() and text == text.strip()


async def login_of(sock: socket.socket) -> Login:
    _, uid, _ = _CREDENTIALS.unpack(sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return own_login() if uid == os.geteuid() else await asyncio.to_thread(_look_up, uid)  # A directory may be slow.


@cache
def own_login() -> Login:
    login = _look_up(os.geteuid())
    return Login(login.name, login.groups or (str(os.getegid()),), is_worker=True)


def _look_up(uid: int) -> Login:
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:  # Containers often run as a user with no name.
        return Login(str(uid))
    numbers = dict.fromkeys([entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)])
    return Login(entry.pw_name if uid else "root", tuple(map(_group_name, numbers)))


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
