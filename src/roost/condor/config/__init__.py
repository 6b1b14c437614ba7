"""HTCondor's configuration: find the files (`source`), read them (`reader`), and fill a node's settings (`knobs`).

Commands that only want one switch call `lookup`, which costs next to nothing where there is no configuration.
"""

from __future__ import annotations

from roost.condor.config.source import find_source
from roost.errors import RoostError
from roost.home import Home


def lookup(name: str) -> str | None:
    """What the configuration sets `name` to. A broken file is no reason to fail: variables still count."""
    source = find_source(Home.current())
    variable = source.variables.get(name.upper())
    if variable is None and not source.files:
        return None

    from roost.client.command import hint
    from roost.condor.config.reader import load

    try:
        return load(source).text(name)
    except RoostError as error:
        hint(f"The configuration is ignored: {error}")
        return variable
