"""Who may come through the door: invitations, and the nodes that joined with them.

A node makes up its own credential and shows it once with an invitation. That binds it to the node's name, and from
there on the credential alone counts, so an invitation's end does not touch the nodes that used it. Only hashes of
either secret are kept. What has expired or been revoked stays on record, so that its holder can be told which it was.
"""

import hashlib
import hmac
import os
import time
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roost.errors import RefusedError
from roost.protocol.requests import Grant
from roost.store.vault import Vault

NEW_TOKEN = "run `roost invite` on the server for a new one"
JOIN_AGAIN = "run `roost invite` on the server, and `roost join` here"
NO_GRANT = Grant()
GUEST_PREFIX = "flock-guest-"  # Of the name under which a pool that flocks here enrols.

_INVITATIONS = "door/invitation/"
_MEMBERS = "door/node/"


class Invitation(Struct):
    id: str  # The start of its hash: enough to name it, and useless for joining.
    made_by: str
    made_at: float
    expires_at: float | None
    revoked: bool = False
    grant: Grant = NO_GRANT
    used: bool = False  # If it works only once.

    @property
    def state(self) -> Literal["open", "used", "expired", "revoked"]:
        if self.revoked or self.used:
            return "revoked" if self.revoked else "used"
        return "open" if self.expires_at is None or time.time() < self.expires_at else "expired"


class Member(Struct):
    name: str
    proof: str  # The hash that binds its credential to its name.
    invitation: Invitation  # As it was when the node joined.
    address: str
    joined_at: float
    revoked: bool = False


class Credentials:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def invite(self, made_by: str, lifetime_s: float | None, grant: Grant = NO_GRANT) -> bytes:
        """Gives the new invitation's secret."""
        secret, now = os.urandom(16), time.time()
        digest = _hash(secret.hex())
        expires_at = None if lifetime_s is None else now + lifetime_s
        invitation = Invitation(invitation_id(secret), made_by, now, expires_at, grant=grant)
        self._put(_INVITATIONS + digest, invitation)
        return secret

    def invitation(self, secret: str) -> Invitation:
        """The open invitation that has this secret."""
        record = self._vault.get(_INVITATIONS + _hash(secret))
        if record is None:
            raise RefusedError("denied", "the server does not know this token", fix=NEW_TOKEN)
        invitation = msgspec.json.decode(record, type=Invitation)
        if invitation.state == "revoked":
            raise RefusedError("denied", "this token has been revoked", fix=NEW_TOKEN)
        if invitation.state == "used":
            raise RefusedError("denied", "this token works once, and has been used", fix=NEW_TOKEN)
        if invitation.state == "expired":
            when = time.strftime("%F %T UTC", time.gmtime(invitation.expires_at))
            raise RefusedError("denied", f"this token expired at {when}", fix=NEW_TOKEN)
        return invitation

    def enrol(self, name: str, credential: str, invitation: Invitation, address: str) -> None:
        grant = invitation.grant
        if grant.flock and not name.startswith(GUEST_PREFIX):
            raise RefusedError("denied", "this token is for a pool that flocks", fix="give it to `roost flock`")
        if grant.only not in (None, name):
            raise RefusedError("denied", "this token is for one borrowed worker", fix=NEW_TOKEN)
        if grant.is_outsider:
            for key in self._vault.under(_INVITATIONS + invitation.id):
                self._put(key, replace(invitation, used=True))
        self._put(
            _MEMBERS + name.lower(), Member(name, _hash(f"{name} {credential}"), invitation, address, time.time())
        )

    def member(self, name: str) -> Member | None:
        record = self._vault.get(_MEMBERS + name.lower())
        return None if record is None else msgspec.json.decode(record, type=Member)

    def holder(self, name: str, credential: str) -> Member | None:
        """The node of this name, revoked or not, if the credential is its own."""
        member = self.member(name)
        return member if member and hmac.compare_digest(member.proof, _hash(f"{name} {credential}")) else None

    def admit(self, name: str, credential: str) -> Member:
        member = self.holder(name, credential)
        if member is None:
            cause = f"the server does not know the node {name}, which may have been deleted"
            raise RefusedError("denied", cause, fix=JOIN_AGAIN)
        if member.revoked:
            raise RefusedError("revoked", f"the node {name} has been revoked from its pool", fix=JOIN_AGAIN)
        return member

    def invitations(self) -> list[Invitation]:
        records = self._vault.under(_INVITATIONS).values()
        return sorted((msgspec.json.decode(it, type=Invitation) for it in records), key=lambda it: it.made_at)

    def members(self) -> list[Member]:
        return [msgspec.json.decode(it, type=Member) for it in self._vault.under(_MEMBERS).values()]

    def revoke_invitation(self, id: str) -> None:
        for key, record in self._vault.under(_INVITATIONS + id).items():
            self._put(key, replace(msgspec.json.decode(record, type=Invitation), revoked=True))

    def forget_invitation(self, id: str) -> None:
        for key in self._vault.under(_INVITATIONS + id):
            self._vault.delete(key)

    def restrict(self, member: Member, grant: Grant) -> None:
        self._put(_MEMBERS + member.name.lower(), replace(member, invitation=replace(member.invitation, grant=grant)))

    def revoke_member(self, member: Member) -> None:
        """The machine has seen its invitation, and could come back with that under another name."""
        self.revoke_invitation(member.invitation.id)
        member.revoked = True
        self._put(_MEMBERS + member.name.lower(), member)

    def forget(self, name: str) -> None:
        self._vault.delete(_MEMBERS + name.lower())

    def _put(self, key: str, record: Invitation | Member) -> None:
        self._vault.put(key, msgspec.json.encode(record))


def invitation_id(secret: bytes) -> str:
    return _hash(secret.hex())[:12]


def _hash(secret: str) -> str:
    return hashlib.sha256(os.fsencode(secret)).hexdigest()
