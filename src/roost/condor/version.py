"""The strings in which HTCondor names its release and platform. Tools parse the first two words to learn what works."""

import os

from roost import __version__

RELEASE = "25.14.0"  # The HTCondor whose behaviour Roost has.
VERSION = f"$CondorVersion: {RELEASE} 2026-12-25 BuildID: Roost-{__version__} $"
PLATFORM = f"$CondorPlatform: {os.uname().machine.upper()}-Linux $"
BANNER = f"{VERSION}\n{PLATFORM}"
