"""A configuration as settings, with an account of every name in it, so that none is silently ignored."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from roost.condor.config import role
from roost.condor.config.knobs import FIELDS, KNOBS, Knob, knob_of
from roost.condor.config.predefined import NAMES
from roost.condor.config.reader import from_template
from roost.condor.config.table import Configuration
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, SUPPORTED
from roost.condor.language import Macro
from roost.condor.limits import MAX_CONFIG_NAMES
from roost.errors import InputError

# What became of a name, besides the statuses of knobs.
MACRO = "macro"  # Another setting uses it.
IDLE = "idle"  # It would work, but nothing calls for it, as with a slot type of which there are no slots.
UNKNOWN = "unknown"

MAX_GUESSES = 10
_INSTALL_PATHS = ("$(RELEASE_DIR)", "$(BIN)", "$(SBIN)", "$(LIB)", "$(LIBEXEC)", "$(LOG)", "$(SPOOL)")


class Entry(NamedTuple):
    macro: Macro
    fate: str
    knob: Knob | None


class Translation:
    """`values` holds, by field of Settings, the value and the place that gave it."""

    def __init__(self, config: Configuration) -> None:
        if len(config.defined) > MAX_CONFIG_NAMES:
            raise InputError(
                f"the configuration sets more than {MAX_CONFIG_NAMES:,} names", where=" ".join(config.files[:1])
            )
        self.config = config
        self.values: dict[str, tuple[object, str]] = {}
        knobs = [(macro, knob_of(macro.name)) for macro in config]
        for field, (daemon, read) in FIELDS.items():
            config.subsystem = daemon
            if (value := read(config)) is not None:
                places = (macro.where for macro, knob in knobs if knob and field in knob.fills.split())
                self.values[field] = value, next(places, config.files[0] if config.files else "")
        config.subsystem = "MASTER"
        role.server_address(config)
        needed = {macro.name for macro in config if macro.used}
        for macro in config:  # To tell a macro of some leftover from a misspelling.
            with contextlib.suppress(InputError):
                config.expand(macro.value)
        self.entries = [Entry(macro, _fate(macro, knob, macro.name in needed), knob) for macro, knob in knobs]

    def warnings(self) -> list[str]:
        found = [*dict.fromkeys(self.config.warnings), *self.slips()]
        for macro, fate, knob in self.entries:
            if knob and fate == ABSENT:
                found.append(f"{macro.where}: {macro.name} is not supported by Roost. {knob.help}")
        unknown = [entry.macro for entry in self.entries if entry.fate == UNKNOWN]
        found += [f"{it.where}: {it.name} is not a setting that Roost knows{guess(it)}" for it in unknown[:MAX_GUESSES]]
        if unknown[MAX_GUESSES:]:
            found.append(f"{len(unknown) - MAX_GUESSES} more names are unknown; `roost check` on the file lists them")
        return found

    def slips(self) -> list[str]:
        """Misspelt attributes in the expressions of policy."""
        from roost.classad import parse
        from roost.condor.vocabulary import slips

        own = (self.values.get(field, ({}, ""))[0] for field in ("attributes", "resources"))
        defined = [name for table in own if isinstance(table, dict) for name in table]
        found = []
        for macro, _, knob in self.entries:
            is_list = macro.name.upper().endswith(("_ATTRS", "_EXPRS", "_NAMES"))
            if knob and knob.fills in ("attributes", "system_policy") and not is_list:
                with contextlib.suppress(InputError):  # If it were in use, it would have been refused.
                    tree = parse(self.config.expand(macro.value), old=True)
                    found += [f"{macro.where}: {macro.name}: {it}" for it in slips(tree, defined)]
        return found


def guess(macro: Macro) -> str:
    import difflib

    names = [name for knob in KNOBS if knob.status in (SUPPORTED, DIFFERENT) for name in knob.names.split()]
    nearest = difflib.get_close_matches(macro.name.upper()[:80], names, n=1, cutoff=0.8)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _fate(macro: Macro, knob: Knob | None, needed: bool) -> str:
    if knob and knob.status in (SUPPORTED, DIFFERENT):
        return knob.status if needed or not knob.fills else IDLE
    if needed:
        return MACRO
    if knob:  # To switch off what is not there is no loss.
        return NO_EFFECT if macro.value.lower() in ("", "false", "0", "none") else knob.status
    harmless = macro.used or from_template(macro.where) or macro.name.lower() in NAMES
    return IDLE if harmless or macro.value.upper().startswith(_INSTALL_PATHS) else UNKNOWN
