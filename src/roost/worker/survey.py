"""The accounts and mounts of this machine, kept up to date as an admin adds a user, changes a group or mounts a disk.

Accounts may come from a directory that is slow or away, so they are looked up in a thread.
"""

import asyncio
import os
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from roost.core.reports import Disks, Hosting, Offer
from roost.home import Home
from roost.settings import Settings
from roost.worker.identity import Account, look_up
from roost.worker.mounts import detect_disks

LOOK_EVERY_S = 15.0


class Survey:
    """`on_change` gets the names of the accounts that are no longer as they were."""

    def __init__(self, home: Home, settings: Settings, on_change: Callable[[list[str]], None]) -> None:
        self.switches = home.shared and os.geteuid() == 0
        self._on_change = on_change
        self._disks = detect_disks()
        self._names: set[str] = set()
        self._accounts: dict[str, Account | None] = {}
        self._due = asyncio.Event()
        self.reconfigure(settings)

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings
        self.inquire([settings.fallback_user])

    def inquire(self, names: Iterable[str]) -> None:
        if self.switches:
            self._names.update(names)
        self._due.set()

    def complete(self, offer: Offer) -> Offer:
        settings = self._settings
        given = {name.lower() for name in settings.attributes}
        has_domain = settings.uid_domain is not None or "uiddomain" in given
        hosting = Hosting(
            switches=self.switches,
            lent=settings.run_others_jobs and os.geteuid() != 0,
            has_domain=has_domain,
            trusts_domain=settings.trust_uid_domain or not has_domain,
            fallback=settings.fallback_user,
            accounts={name: account is not None for name, account in self._accounts.items()},
        )
        is_set = settings.filesystem_domain is not None or "filesystemdomain" in given
        return replace(offer, hosting=hosting, disks=None if is_set else self._disks)

    async def watch(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            alarm = loop.call_later(LOOK_EVERY_S, self._due.set)
            await self._due.wait()
            alarm.cancel()
            self._due.clear()
            disks, accounts = await asyncio.to_thread(_look, sorted(self._names))
            if (disks, accounts) != (self._disks, self._accounts):
                changed = [name for name, account in self._accounts.items() if accounts[name] != account]
                self._disks, self._accounts = disks, accounts
                self._on_change(changed)


def _look(names: list[str]) -> tuple[Disks, dict[str, Account | None]]:
    return detect_disks(), {name: look_up(name) for name in names}
