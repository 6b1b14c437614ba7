"""`roost check`: say what is wrong or suspect in a file. It needs no pool, and submits nothing.

A file is read by the very code that would read it in earnest, so the verdict cannot drift.
"""

import os
import re
import textwrap
from argparse import Namespace

from roost.cli.gather import from_condor_config, host_name
from roost.cli.run import SIGNS, dialect_of
from roost.client.command import read_text
from roost.condor.config.reader import load
from roost.condor.config.role import find_token, why_not_server
from roost.condor.config.source import Source
from roost.condor.config.translation import IDLE, MACRO, UNKNOWN, Entry, Translation, guess
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, SUPPORTED
from roost.condor.limits import MAX_FILE_BYTES
from roost.errors import RoostError
from roost.settings import Settings
from roost.worker.machine import make_offer

CONFIG_NAME = r"(?i)condor_config[^/]*$|config\.d/[^/]+$|\.conf(ig)?$"
CONFIG_LINE = r"(?im)^[ \t]*([\w.]+[ \t]*@?=|(use|include)\b[\w \t]*:)"
SECTIONS = {
    "Used": (SUPPORTED, DIFFERENT, MACRO),
    "Set, but nothing that works here calls for it": (IDLE,),
    "No meaning here": (NO_EFFECT,),
    "Not supported": (ABSENT,),
    "Unknown": (UNKNOWN,),
}
WIDTH = 100


def check(arguments: Namespace) -> int:
    path = arguments.file
    if _is_config(path):
        kind, remarks = "configuration", _check_config(path)
    elif (dialect := dialect_of(path)) == "dag":
        from roost.condor.dag import submitting

        kind, remarks = "DAG", submitting.check_file(path)
    elif dialect == "condor":
        from roost.condor.submit import check_file

        kind, remarks = "submit file", check_file(path)
    else:
        kind, remarks = "PBS script", _check_script(path)
    for remark in remarks:
        print("warning: " + remark.replace("\n", "\n         "))
    print(f"{path}: Roost can read this {kind}" + (f", with {len(remarks)} warning(s)." if remarks else "."))
    return 0


def _is_config(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    text = read_text(path, MAX_FILE_BYTES)
    if any(re.search(sign, text, re.MULTILINE) or path.lower().endswith(ends) for _, sign, ends in SIGNS):
        return False
    return bool(re.search(CONFIG_NAME, os.path.abspath(path)) or re.search(CONFIG_LINE, text))


def _check_script(path: str) -> list[str]:
    from roost.pbs.submit import Submission

    try:
        script = Submission([os.path.join(".", path) if path.startswith("-") else path])
    except RoostError as error:
        error.status = 1  # Not the one that qsub would give.
        raise
    return [*script.warnings, *script.hints]


def _check_config(path: str) -> list[str]:
    translation = Translation(config := load(Source.of_file(path)))
    settings = Settings(**{"name": host_name(), **{it.key: it.value for it in from_condor_config(translation)}})
    for title, fates in SECTIONS.items():
        if entries := [entry for entry in translation.entries if entry.fate in fates]:
            print(f"{title}:", *_listing(entries), "", sep="\n")
    remarks = list(dict.fromkeys(config.warnings))
    try:
        slots = make_offer(settings, "/").slots
    except RoostError as error:
        error.where = translation.values["slots"][1] if "slots" in translation.values else path
        raise
    objection = why_not_server(config, settings.name)
    if objection and not find_token(config):
        remarks.append(str(objection))
    part = "joins a pool" if objection else "is the server" + (f" on {settings.listen}" if settings.listen else "")
    print(f"This node {part}, offers {len(slots)} slot(s), and may{'' if settings.may_submit else ' not'} submit.")
    return remarks


def _listing(entries: list[Entry]) -> list[str]:
    """Names that work get a line each. The others are grouped under the reason that they share."""
    lines: list[str] = []
    groups: dict[str, list[str]] = {}
    told = set()
    for macro, fate, knob in entries:
        if knob and fate in (NO_EFFECT, ABSENT):
            groups.setdefault(knob.help, []).append(macro.name)
            continue
        value = textwrap.shorten(macro.value[: 10 * WIDTH], WIDTH // 2, placeholder=" ...")
        lines.append(f"  {macro.name} = {value}  ({macro.where}){guess(macro) if fate == UNKNOWN else ''}")
        if knob and fate == DIFFERENT and knob not in told:
            told.add(knob)
            lines.append(_paragraph(f"In Roost: {knob.help}", 6))
    for reason, names in groups.items():
        lines += [_paragraph(", ".join(names), 2), _paragraph(reason, 6)]
    return lines


def _paragraph(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, WIDTH), " " * indent)
