"""condor_config_val: print what the configuration says. What it leaves open is answered from the node's settings."""

from __future__ import annotations

import os
import re
import sys

from roost.client.command import run
from roost.condor.config import templates
from roost.condor.config.predefined import NAMES
from roost.condor.config.reader import load
from roost.condor.config.running import running_values
from roost.condor.config.source import Source, find_source
from roost.condor.config.table import Configuration
from roost.condor.flags import ABSENT, DEBUG, DIFFERENT, NO_EFFECT, Command, Flag, Line
from roost.condor.language import Macro, constants
from roost.errors import InputError, RoostError, quote
from roost.home import Home

SETTINGS = "<Settings>"
DAEMONS = ("master", "schedd", "startd", "collector", "negotiator")
COMMAND = Command(
    "condor_config_val",
    "[flags] NAME... | use CATEGORY[:TEMPLATE]",
    "Print values of the configuration. What it does not set is answered from this node's settings.",
    (
        Flag("v|erbose", "", "Also print where each value was set, and as what."),
        Flag("raw", "", "Print values as they were written."),
        Flag("exp|anded", "", "Expand macros; the default, except with -dump."),
        Flag("ev|aluate", "", "Evaluate each value as a constant expression.", DIFFERENT),
        Flag("def|ault", "", "Print the values that hold with no configuration."),
        Flag("du|mp", "", "Print all names, or those that match the NAMEs as regular expressions."),
        Flag("sum|mary", "", "Print all that was set, file by file.", modifiers=True),
        Flag("con|fig", "", "List the files that were read."),
        Flag("mac|ro", "", "Expand each NAME as a text with macros in it."),
        Flag("root|-config", "FILE", "Read this file in place of the one that CONDOR_CONFIG names."),
        Flag("sub|system", "DAEMON", "Let names with this prefix come first."),
        Flag("local|-name", "NAME", "Let names with this prefix come before those."),
        *(
            Flag(f"{it[:3]}|{it[3:]}", "", f"As -subsystem {it}, but the node's present settings win.")
            for it in DAEMONS
        ),
        Flag("ti|lde", "", "Print the home folder of the user condor."),
        Flag("mix|edcase", "", "Names are always printed as they were written.", NO_EFFECT),
        Flag("n|ame", "MACHINE", "Only this node's name: run the command on the machine that you mean.", DIFFERENT),
        Flag("po|ol", "HOST", "ROOST_HOME chooses the pool.", NO_EFFECT),
        DEBUG,
        Flag("ad|dress", "ADDRESS", "Run the command on that machine.", ABSENT),
        Flag("set rset unset runset", "SETTING", "Edit the file, and run condor_reconfig.", ABSENT),
        Flag("used unused stats trace", "", "`roost check FILE` says what was used.", ABSENT),
        Flag("write|config", "FILE", "Save what -summary prints.", ABSENT, modifiers=True),
    ),
)


def condor_config_val(arguments: list[str]) -> int:
    line = COMMAND.parse(arguments)
    names = [*line.operands, *(["TILDE"] if "tilde" in line else [])]
    if names and names[0].lower() == "use":
        return _template("".join(names[1:]))
    if not (names or line.last("dump", "summary", "config")):
        raise COMMAND.misuse("name a setting")
    config = _configuration(line)
    if "config" in line:
        _files(config)
    if "summary" in line:
        _summary(config)
    elif "dump" in line:
        _dump(config, line)
    elif "macro" in line:
        print(*map(config.expand, names), sep="\n")
    else:
        defined = [_show(config, line, name) for name in names]
        return 0 if all(defined) else 1
    return 0


def _configuration(line: Line) -> Configuration:
    home, path, daemon = Home.current(), line.value("root-config"), line.last(*DAEMONS)
    source = Source() if "default" in line else Source.of_file(path) if path else find_source(home)
    subsystem = (line.value("subsystem") or (daemon.name if daemon else "tool")).upper()
    config = load(source, subsystem, line.value("local-name") or "")
    for warning in config.warnings:
        print(f"condor_config_val: {warning}", file=sys.stderr)
    present = {} if "default" in line else running_values(home)
    own = present.get("STARTD_NAME", os.uname().nodename).lower()
    for machine in line.values("name"):
        if machine.rpartition("@")[2].lower() not in (own, own.partition(".")[0]):
            raise RoostError(f"cannot read the configuration of {quote(machine)} from here", fix="run this there")
    for name, value in present.items():
        config.defaults[name.lower()] = Macro(name, value, SETTINGS)
        if daemon and home.used and "$" not in value:
            config.define(name, value, SETTINGS)
    return config


def _show(config: Configuration, line: Line, name: str) -> bool:
    macro = config.find(name)
    value = _value(config, line, name, raw="raw" in line)
    if macro and value:
        print(f"{macro.name} = {value}" if "verbose" in line else value)
    else:
        print(f"Not defined: {name}", file=sys.stderr)
    if macro and "verbose" in line:
        print(f" # at: {_place(macro)}\n # raw: {macro.name} = {macro.value}\n")
    return bool(value)


def _value(config: Configuration, line: Line, name: str, *, raw: bool) -> str:
    macro = config.find(name)
    text = macro.value if macro and raw else config.value(name) or ""
    if "evaluate" in line:
        from roost.classad import UNDEFINED, unparse

        if (value := constants.evaluate(text)) is not None and value is not UNDEFINED:
            return value if isinstance(value, str) else unparse(value)
    return text


def _place(macro: Macro) -> str:
    return re.sub(r":(\d+)(?=$|, use )", r", line \1", macro.where)


def _dump(config: Configuration, line: Line) -> None:
    print(f"# Configuration from machine: {config.value('FULL_HOSTNAME')}")
    raw = not line.last("expanded", "evaluate")
    for pattern in line.operands or [""]:
        try:
            wanted = re.compile(pattern, re.IGNORECASE)
        except re.error as error:
            raise InputError(f"{quote(pattern)} is not a regular expression: {error}") from None
        if pattern:
            print(f"\n# Parameters with names that match {pattern}:")
        for name in sorted(filter(wanted.search, {*NAMES, *config.defaults, *config.defined})):
            macro = config.find(name)
            assert macro
            print(_definition(macro.name, _value(config, line, name, raw=raw)))
            if "verbose" in line:
                other = f"expanded: {config.value(name)}" if raw else f"raw: {macro.value}"
                print(f" # at: {_place(macro)}\n # {other}")
    if config.files and "verbose" not in line:
        print("# Contributing configuration file(s):", *config.files, sep="\n#\t")


def _summary(config: Configuration) -> None:
    from roost.condor.version import VERSION

    print(f"# condor_config_val {VERSION}")
    previous = None
    for macro in config:
        if (file := re.sub(r":\d+($|, use .*)", "", macro.where)) != previous:
            print(f"\n#\n# from {file}\n#")
        previous = file
        print(_definition(macro.name, macro.value))


def _definition(name: str, value: str) -> str:
    return f"{name} @=end\n{value}\n@end" if "\n" in value else f"{name} = {value}"


def _files(config: Configuration) -> None:
    """As in HTCondor, only the names go to standard output."""
    if not config.files:
        print("There is no configuration file; CONDOR_CONFIG would name one.", file=sys.stderr)
    local = f"Local configuration source{'s' * (len(config.files) > 2)}:"
    for heading, files in (("Configuration source:", config.files[:1]), (local, config.files[1:])):
        if files:
            print(heading, file=sys.stderr, flush=True)
            print("\n".join(f"\t{file}" for file in files), flush=True)


def _template(choice: str) -> int:
    category, _, name = choice.partition(":")
    if not category:
        print("use accepts", *templates.TEMPLATES, sep="\n  ")
    elif not templates.exists(category, name):
        print(f"Not defined: use {choice.upper()}", file=sys.stderr)
        return 1
    elif name:
        title, text = templates.find(category, name)
        print(f"use {title} is", *map(str.strip, text.strip().splitlines()), sep="\n\t")
    else:
        print(f"use {category.upper()} accepts", *sorted(templates.category_of(category), key=str.lower), sep="\n  ")
    return 0


def main() -> int:
    return run("condor_config_val", condor_config_val)
