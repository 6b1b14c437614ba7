"""`roost completion SHELL`: a script made from the table of subcommands, so that a press of Tab starts no Python."""

import shlex
from argparse import Namespace
from collections.abc import Iterator

from roost.cli.main import SUBCOMMANDS, Option, Subcommand

HELP = Option("--help", "show the help", action="store_true")
PATHS = {"FILE": "file", "FOLDER": "folder", "DIR": "folder", "-- COMMAND": "file"}

BASH = """\
_roost() {
    local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD-1]} command=${COMP_WORDS[1]} words= paths=
    if [[ $word == = ]]; then word=; elif [[ $last == = ]]; then last=${COMP_WORDS[COMP_CWORD-2]}; fi
    if ((COMP_CWORD == 1)); then
        words=%s
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        paths=default
    else
        case "$command $last $word" in
%s
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    [[ -z $paths ]] || compopt -o "$paths"
}
complete -F _roost roost"""

ZSH = """\
#compdef roost
_roost() {
    if ((CURRENT == 2)); then
        local -a subcommands=(
%s
        )
        _describe command subcommands
        return
    fi
    shift words
    ((CURRENT--))
    case $words[1] in
%s
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _roost "$@"; else compdef _roost roost; fi"""


def completion(arguments: Namespace) -> int:
    print({"bash": _bash, "zsh": _zsh, "fish": _fish}[arguments.shell]())
    return 0


def _flags(command: Subcommand) -> list[Option]:
    return [it for it in (*command.options, HELP) if it.name.startswith("-")]


def _operands(command: Subcommand) -> list[Option]:
    return [it for it in command.options if not it.name.startswith("-")]


def _takes_value(flag: Option) -> bool:
    return flag.details.get("action") in (None, "append")


def _choices(option: Option) -> str:
    return " ".join(option.details.get("choices", ()))


def _path(option: Option) -> str:
    return PATHS.get(option.details.get("metavar", ""), "")


def _meaning(option: Option) -> str:
    return str(option.details["help"] % (option.details | {"choices": _choices(option).replace(" ", ", ")}))


def _bash() -> str:
    def offer(option: Option) -> str:
        paths = {"file": "default", "folder": "dirnames", "": ""}[_path(option)]
        return f"words={shlex.quote(_choices(option))} paths={paths}"

    def cases(command: Subcommand) -> Iterator[str]:
        flags = _flags(command)
        for flag in filter(_takes_value, flags):
            yield from (f"'{command.name} {name} '*) {offer(flag)}" for name in flag.names)
        yield f"'{command.name} '*' -'*) words='{' '.join(name for it in flags for name in it.names)}'"
        operands = _operands(command)
        for operand in operands[:-1]:
            yield f"'{command.name} {command.name} '*) {offer(operand)}"
        yield from (f"'{command.name} '*) {offer(it)}" for it in operands[-1:])

    names = " ".join([*(it.name for it in SUBCOMMANDS), "--help", "--version"])
    return BASH % (shlex.quote(names), "\n".join(f"        {it} ;;" for each in SUBCOMMANDS for it in cases(each)))


def _zsh() -> str:
    def action(option: Option) -> str:
        paths = {"file": "_files", "folder": "_files -/", "": "()"}[_path(option)]
        label = option.details.get("metavar", option.name.lstrip("-")).replace(":", r"\:")
        return f":{label}:{f'({_choices(option)})' if _choices(option) else paths}"

    def specs(command: Subcommand) -> Iterator[str]:
        for flag in _flags(command):
            again, meaning = "*" * (flag.details.get("action") == "append"), _meaning(flag).replace("]", r"\]")
            for name in flag.names:
                valued = f"{again}{name}{'=' if name.startswith('--') else '+'}[{meaning}]{action(flag)}"
                yield valued if _takes_value(flag) else f"{name}[{meaning}]"
        for operand in _operands(command):
            yield "*" * (operand.details.get("nargs") not in (None, "?")) + action(operand)

    names = "\n".join(f"            {shlex.quote(f'{it.name}:{it.help}')}" for it in SUBCOMMANDS)
    return ZSH % (names, "\n".join(f"    {it.name}) _arguments -S {shlex.join(specs(it))} ;;" for it in SUBCOMMANDS))


def _fish() -> str:
    def offer(option: Option) -> list[str]:
        if _path(option) == "folder":
            return ["-a", "(__fish_complete_directories)"]
        return ["-F"] if _path(option) else ["-a", _choices(option)] if _choices(option) else []

    lines = [["-f"]]
    for command in SUBCOMMANDS:
        within = ["-n", f"test (commandline -opc)[2] = {command.name} 2>/dev/null"]
        lines.append(["-n", "__fish_use_subcommand", "-a", command.name, "-d", command.help])
        for flag in _flags(command):
            value = ["-r" if _path(flag) == "file" else "-x", *offer(flag)] if _takes_value(flag) else []
            names = (word for it in flag.names for word in ("-l" if it.startswith("--") else "-s", it.lstrip("-")))
            lines.append([*within, *names, *value, "-d", _meaning(flag)])
        lines += [[*within, *offer(operand)] for operand in _operands(command) if offer(operand)]
    return "\n".join(f"complete -c roost {shlex.join(line)}" for line in lines)
