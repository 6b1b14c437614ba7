"""Where a configuration says that tokens are kept."""

from __future__ import annotations

from roost.condor.config.table import Configuration


def token_folders(config: Configuration) -> list[str]:
    return list(filter(None, map(config.value, ("SEC_TOKEN_SYSTEM_DIRECTORY", "SEC_TOKEN_DIRECTORY"))))
