"""From a command, its options and its items to the description that the server takes.

A command is a list of words, and stays one: an item takes the place of a blank within a word, whatever it holds. A
sweep is one template and a column of text, so its cost is that of the items alone.
"""

import math
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from roost.client.api import scripts
from roost.client.api.options import Item, Options, Word
from roost.client.command import search_paths
from roost.core.input_limits import MAX_JOBS
from roost.core.words import join_environment, join_words
from roost.errors import InputError, quote

Json = dict[str, Any]

OUTPUT_FOLDER = "roost-output"
_AMOUNTS = {"cpus": "RequestCpus", "memory_mb": "RequestMemory", "gpus": "RequestGpus", "time_s": "WallTimeLimit"}
_BLANK = re.compile(r"\{(\{\w*\})\}|(?<!\$)\{(\w*)\}")  # With doubled braces it is text, and so is a shell's ${name}.


def describe(command: Sequence[Word], options: Options) -> Json:
    words = _words(command)
    ad = _surroundings(words[0], options) | _needs(options) | {"Arguments": join_words(words[1:])}
    return {"ad": ad, **search_paths()}


def describe_sweep(command: Sequence[Word], items: Iterable[Item], options: Options) -> tuple[Json, range]:
    """Also gives the jobs' indices."""
    words, table = _words(command), _Table(items)
    if any(it[2] in table.blanks for it in _BLANK.finditer(words[0])):
        fix = "for items that are command lines, write: sh -c {}"
        raise InputError("the program's name cannot come from an item", fix=fix)
    script_at = scripts.position_in(words)
    forms = [table.form(word, is_script=at == script_at) for at, word in enumerate(words) if at]
    description = describe(words, options)
    description["ad"]["DerivedEnvironment"] = {"expr": table.variables()}
    ad = {"Arguments": {"text": " ".join(forms)}, "IsArray": True, **table.attributes()}
    indices = table.indices
    part = {"first": indices.start, "stride": indices.step, "count": len(indices), "ad": ad, "columns": table.packed()}
    return description | {"parts": [part]}, indices


def has_item_blank(words: Sequence[str]) -> bool:
    return any(found[2] == "" for word in words for found in _BLANK.finditer(word))


def _words(command: Sequence[Word]) -> list[str]:
    if isinstance(command, str | bytes | os.PathLike):
        raise TypeError('a command is a list of words, such as ["echo", "hi"]; for a shell, ["sh", "-c", LINE]')
    if not (words := [_text(word) for word in command]):
        raise InputError("there is no command")
    return words


def _text(word: object) -> str:
    if not isinstance(word, str | int | float | os.PathLike):
        raise TypeError(f"a word or an item is text, a number or a path, and not a {type(word).__name__}")
    text = os.fsdecode(word) if isinstance(word, os.PathLike) else str(word)
    if "\0" in text:
        raise InputError(f"{quote(text)} holds a NUL character, which no program can be given")
    return text


def _needs(options: Options) -> Json:
    ad: Json = {}
    for name, attribute in _AMOUNTS.items():
        if (amount := options.get(name)) is None or (name, amount) == ("gpus", 0):
            continue
        if not isinstance(amount, int | float) or not 0 < amount < 2**31:
            what = name.partition("_")[0]  # Which is also its flag.
            raise InputError(f"{what} must be a number above 0 and below {2**31:,}, and is {quote(str(amount))}")
        ad[attribute] = math.ceil(amount)
    if "RequestMemory" in ad:
        ad["HoldOverMemory"] = True
    if queue := options.get("queue"):
        ad["JobQueue"] = queue
    if options.get("held"):
        ad["SubmitOnHold"] = True
    return ad


def _surroundings(program: str, options: Options) -> Json:
    try:
        folder = os.path.abspath(options.get("cwd", "."))
    except FileNotFoundError:
        raise InputError("the current folder has been deleted", fix="change to another") from None
    if not os.path.isdir(folder):
        raise InputError(f"there is no folder {quote(folder)}")
    given = {name: _text(value) for name, value in options.get("env", {}).items()}
    if wrong := [name for name in given if not name or "=" in name]:
        raise InputError(f"{quote(wrong[0])} is not a name for a variable")
    variables = {**os.environ, "PWD": folder, **given}
    name = options.get("name") or os.path.basename(program)
    ad: Json = {
        "Cmd": _find(program, folder, variables.get("PATH", os.defpath)),
        "Iwd": folder,
        "Environment": join_environment(variables),
        "Verbatim": True,
        "JobBatchName": name,
        "JobName": re.sub(r"[\s\x00-\x1f]", "_", name),
        "ShouldTransferFiles": "NO",
    }
    if (inputs := options.get("inputs")) is not None:
        travels = not os.path.isabs(program) and "/" in program
        ad |= {"ShouldTransferFiles": "YES", "TransferExecutable": travels, "TransferInput": _listed(inputs)}
        ad["Environment"] = join_environment({name: it for name, it in variables.items() if name != "PWD"})
    if (output := options.get("output", OUTPUT_FOLDER)) is not None:
        stem = _escaped(_made(os.path.join(folder, output))) + "/{cluster}.{index}"
        ad |= {"Out": {"text": f"{stem}.out"}, "Err": {"text": f"{stem}.err"}}
    return ad


def _find(program: str, folder: str, search: str) -> str:
    if "/" in program:
        found = shutil.which(os.path.join(folder, program))
    else:
        found = shutil.which(program, path=":".join(os.path.join(folder, it) for it in search.split(":")))
    if found:
        return os.path.abspath(found)
    if os.path.isfile(os.path.join(folder, program)):
        fix = f"run chmod +x {program}, or name its interpreter first" if "/" in program else f"write ./{program}"
        raise InputError(f"{quote(program)} is not {'executable' if '/' in program else 'in PATH'}", fix=fix)
    fix = "no shell reads the command: give each word by itself, or start with sh -c" if " " in program else ""
    raise InputError(f"there is no program {quote(program)}", fix=fix)


def _listed(inputs: Iterable[Word]) -> str:
    if isinstance(inputs, str):
        raise TypeError("inputs is a list of paths")
    names = [_text(name) for name in inputs]
    if wrong := [name for name in names if "," in name or name != name.strip()]:
        raise InputError(
            f"the input {quote(wrong[0])} has a comma or outer blanks", fix="send the folder that holds it"
        )
    return ",".join(names)


def _made(folder: str) -> str:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        fix = "choose another folder for the output"
        raise InputError(f"cannot make the folder {quote(folder)}: {error.strerror}", fix=fix) from None
    return os.path.abspath(folder)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _in_quotes(text: str) -> str:
    return _escaped(text.replace("'", "''"))


class _Table:
    """A sweep's items, as a column for each name that a blank may have. A plain item's name is ""."""

    def __init__(self, items: Iterable[Item]) -> None:
        if isinstance(items, str | bytes | Mapping):
            raise TypeError("items is a list or another iterable, with one item for each job")
        self._columns: dict[str, list[str]] = {}
        if isinstance(items, range) and items.start >= 0 and items.step > 0:
            self.indices = items
        else:
            self.indices = range(self._read(items))
        if not self.indices:
            raise InputError("there are no items, and so no jobs")
        if self.indices[MAX_JOBS:]:
            raise InputError(f"a sweep may have at most {MAX_JOBS:,} items", fix="split it up")
        self._cells = list(self._columns.values())
        self.blanks = {"index": "{index}", "": "{index}"} if not self._columns else {"index": "{index}"}
        for number, (name, cells) in enumerate(self._columns.items()):
            if any("'" in cell for cell in cells):  # Blanks stand inside quotes, where a quote is doubled.
                self._cells.append([cell.replace("'", "''") for cell in cells])
                self.blanks[name] = f"{{{len(self._cells) - 1}}}"
            else:
                self.blanks[name] = f"{{{number}}}"

    def _read(self, items: Iterable[Item]) -> int:
        count = 0
        for count, item in enumerate(items, 1):
            row = item if not isinstance(item, str) and isinstance(item, Mapping) else {"": item}
            if count == 1:
                self._columns = {name: [] for name in row}
                self._check_names(item)
            if row.keys() != self._columns.keys():
                raise InputError(f"item {count - 1} does not have the same keys as the first")
            for name, cell in row.items():
                self._columns[name].append(_text(cell))
            if count > MAX_JOBS:
                break
        return count

    def _check_names(self, first: Item) -> None:
        seen = {"index"}
        for name in first if isinstance(first, Mapping) else ():
            if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name.lower() in seen:
                fix = "use letters, digits and _, other than index, and let no two differ only in case"
                raise InputError(f"{quote(str(name))} cannot be a key of an item", fix=fix)
            seen.add(name.lower())

    def form(self, word: str, *, is_script: bool) -> str:
        """The word as a template. In a script an item is read from its variable, so that it never becomes code."""
        is_script = is_script and not _BLANK.fullmatch(word)  # `sh -c {}` asks for just that.
        form, done = "", 0
        for blank in _BLANK.finditer(word):
            name = blank[2]
            if blank[1] and blank[1][1:-1] in self.blanks:
                filling = _in_quotes(blank[1])
            elif name not in self.blanks:
                continue
            elif is_script and name in self._columns:
                filling = _in_quotes(scripts.variable_after(word[: blank.start()], _variable(name)))
            else:
                filling = self.blanks[name]
            form, done = form + _in_quotes(word[done : blank.start()]) + filling, blank.end()
        return f"'{form}{_in_quotes(word[done:])}'"

    def attributes(self) -> Json:
        return {f"Item{name and '_'}{name}": {"column": number} for number, name in enumerate(self._columns)}

    def variables(self) -> str:
        sources = dict(zip(map(_variable, self._columns), self.attributes(), strict=True)) or {"ROOST_ITEM": "ProcId"}
        return "[ ROOST_INDEX = MY.ProcId; " + "; ".join(f"{name} = MY.{it}" for name, it in sources.items()) + " ]"

    def packed(self) -> list[list[str] | str]:
        """As one text where that can be, which the server keeps in a fraction of the memory."""
        texts = ("\n".join(cells) + "\n" for cells in self._cells)
        return [text if text.count("\n") == len(it) else it for text, it in zip(texts, self._cells, strict=True)]


def _variable(name: str) -> str:
    return f"ROOST_ITEM_{name}" if name else "ROOST_ITEM"
