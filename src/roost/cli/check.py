"""`roost check`: say what is wrong or suspect in a file. It submits nothing, and asks a pool only if one is running.

A file is read by the very code that would read it in earnest, so the verdict cannot drift.
"""

import os
import pwd
import re
import shlex
import textwrap
from argparse import Namespace
from collections.abc import Callable

from roost.cli.gather import from_condor_config, host_name
from roost.cli.run import SIGNS, dialect_of
from roost.client.command import read_text
from roost.client.connection import Connection
from roost.condor.config.reader import load
from roost.condor.config.role import find_token, why_not_server
from roost.condor.config.source import Source
from roost.condor.config.translation import IDLE, MACRO, MAX_GUESSES, UNKNOWN, Entry, Translation, guess
from roost.condor.flags import ABSENT, DIFFERENT, NO_EFFECT, SUPPORTED
from roost.condor.limits import MAX_FILE_BYTES
from roost.condor.text import one_line
from roost.core.words import split_words
from roost.errors import RoostError
from roost.scheduling.reasons import counted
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
    kind, read = _KINDS["config" if _is_config(path) else dialect_of(path)]
    remarks = read(path)
    for remark in remarks:
        print("warning: " + "\n         ".join(map(one_line, remark.split("\n"))))
    print(f"{path}: Roost can read this {kind}" + (f", with {counted(len(remarks), 'warning')}." if remarks else "."))
    return 0


def _is_config(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    text = read_text(path, MAX_FILE_BYTES)
    if any(re.search(sign, text, re.MULTILINE) or path.lower().endswith(ends) for _, sign, ends in SIGNS):
        return False
    return bool(re.search(CONFIG_NAME, os.path.abspath(path)) or re.search(CONFIG_LINE, text))


def _check_dag(path: str) -> list[str]:
    from roost.condor.dag.submitting import check_file

    return check_file(path)


def _check_submit_file(path: str) -> list[str]:
    from roost.condor.submit import check_file
    from roost.condor.submit.parts import ads_of

    submission = check_file(path)
    description = submission.description()
    ad = next(ads_of(description, 1))
    program, new, old = (
        it if isinstance(it := ad.evaluate(name), str) else "" for name in ("Cmd", "Arguments", "Args")
    )
    words = [*filter(None, [program]), *(split_words(new, strict=False) or old.split())]
    _show_command(submission.count, words)
    hints = _from_pool(lambda connection: connection.call("rehearse", description=description)["hints"])
    return submission.remarks.all + hints


def _check_script(path: str) -> list[str]:
    from roost.pbs.submit import Submission

    try:
        script = Submission([os.path.join(".", path) if path.startswith("-") else path])
        description = script.request["description"]
        first, ad = description.get("script", "").partition("\n")[0], description["ad"]
        shell = ad.get("LoginShell") if isinstance(ad.get("LoginShell"), str) else ""
        interpreter = first[2:].split() if first.startswith("#!") else [shell or pwd.getpwuid(os.getuid()).pw_shell]
        jobs = sum(part["count"] for part in description.get("parts", ())) or 1
        _show_command(jobs, [*interpreter, path, *split_words(ad.get("Arguments", ""))])
        return [*script.warnings, *script.hints, *_from_pool(script.rehearse)]
    except RoostError as error:
        error.status = 1  # Not the one that qsub would give.
        raise


def _show_command(jobs: int, words: list[str]) -> None:
    subject = "The job" if jobs == 1 else f"The first of {jobs:,} jobs"
    print(f"{subject} runs: {one_line(' '.join(map(_for_a_shell, words))) or 'the command of its image'}")


def _for_a_shell(word: str) -> str:
    """Double quotes are easier to read around a single one, where they are safe."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def _from_pool(rehearse: Callable[[Connection], list[str]]) -> list[str]:
    """A pool that is not running is not started."""
    with Connection(start=False, patience_s=0) as connection:
        try:
            connection.call("info")
        except RoostError:
            print("No pool is running, so what it asks for was not compared with any machine.")
            return []
        return rehearse(connection)


def _check_config(path: str) -> list[str]:
    translation = Translation(config := load(Source.of_file(path)))
    settings = Settings(**{"name": host_name(), **{it.key: it.value for it in from_condor_config(translation)}})
    for title, fates in SECTIONS.items():
        if entries := [entry for entry in translation.entries if entry.fate in fates]:
            print(f"{title}:", *_listing(entries), "", sep="\n")
    remarks = [*dict.fromkeys(config.warnings), *translation.slips()]
    unknown = [entry.macro for entry in translation.entries if entry.fate == UNKNOWN][:MAX_GUESSES]
    remarks += [f"{it.where}: {it.name} is not a setting{meant}" for it in unknown if (meant := guess(it))]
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


_KINDS = {
    "config": ("configuration", _check_config),
    "dag": ("DAG", _check_dag),
    "condor": ("submit file", _check_submit_file),
    "pbs": ("PBS script", _check_script),
}
