"""Read a configuration in HTCondor's order: the first file, LOCAL_CONFIG_DIR, LOCAL_CONFIG_FILE, the user's file,
and last the variables."""

from __future__ import annotations

import contextlib
import os
import re

from roost.condor.config import templates
from roost.condor.config.predefined import DETECTED
from roost.condor.config.source import Source, user_file
from roost.condor.config.table import Configuration, split_list
from roost.condor.language import Lines, Macro, Reader
from roost.condor.language.syntax import is_name
from roost.errors import InputError, quote

ENVIRONMENT = "<Environment>"


def load(source: Source, subsystem: str = "TOOL", local_name: str = "") -> Configuration:
    config = Configuration(subsystem, local_name)
    reader = _Reader(config)
    if source.files:
        with contextlib.chdir(source.folder) if os.path.isdir(source.folder) else contextlib.nullcontext():
            reader.read_all(source)
    for name, value in source.variables.items():
        if is_name(name):
            config.define(name, value, ENVIRONMENT)
    config.warnings += reader.warnings
    return config


def from_template(where: str) -> bool:
    """Whether a macro was set by a `use` line, and not in the admin's own words."""
    return ", use " in where


class _Reader(Reader):
    macros: Configuration

    def __init__(self, config: Configuration) -> None:
        super().__init__(config)
        self._using = ""  # The place of the outermost `use` line that is being followed.
        self._folders: set[str] = set()

    def read_all(self, source: Source) -> None:
        config = self.macros
        if source.path:
            config.defaults["config_root"] = Macro("CONFIG_ROOT", os.path.dirname(source.path), DETECTED)
            try:
                self.read_file(source.path)
            except InputError as error:
                if not error.where:
                    error.fix = "check CONDOR_CONFIG; `roost up --forget config` drops a file that a node remembers"
                raise
        self._read_folders()
        self._read_local_files()
        self._read_folders()
        if path := user_file(config.value("USER_CONFIG_FILE") or ""):
            self.read_file(path)

    def read_file(self, source: str) -> None:
        self.macros.files.append(source)
        super().read_file(source)

    def define(self, name: str, value: str, where: str) -> None:
        if name.startswith("+"):  # Short for naming it in SUBMIT_ATTRS.
            name = name[1:]
            super().define("SUBMIT_ATTRS", f"$(SUBMIT_ATTRS) {name}", where)
        super().define(name, value, self._using or where)

    def statement(self, line: str, lines: Lines) -> None:
        name, colon, value = line.partition(":")
        if colon and is_name(name.strip()):  # As the oldest files have it.
            self.define(name.strip(), value.strip(), lines.where)
        elif not line.startswith("["):
            super().statement(line, lines)

    def use(self, category: str, choices: str, where: str) -> None:
        outer = self._using
        for name, arguments in templates.split_choices(self.expand(choices)):
            title, text = templates.find(category, name)
            self._using = outer or f"{where}, use {title}"
            try:
                self.read(Lines(templates.fill(text, arguments), f"use {title}"))
            except InputError as error:
                error.where = self._using
                raise
            finally:
                self._using = outer

    def warn(self, text: str) -> None:
        super().warn(f"{self._using}: {text.partition(': ')[2]}" if self._using else text)

    def is_defined(self, subject: str) -> bool:
        if subject.lower().startswith("use "):
            category, _, name = subject[4:].partition(":")
            return templates.exists(category.strip(), name.strip())
        return super().is_defined(subject)

    def _read_folders(self) -> None:
        config = self.macros
        try:
            excluded = re.compile(config.value("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP") or r"\Z\A")
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            raise config.error(
                "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", f"write a regular expression: {error!s:.100}"
            ) from None
        for folder in config.words("LOCAL_CONFIG_DIR"):
            if folder in self._folders or not os.path.isdir(folder):
                continue
            self._folders.add(folder)
            try:
                names = sorted(os.listdir(folder))
            except OSError as error:
                where = config.where("LOCAL_CONFIG_DIR")
                raise InputError(f"cannot list {quote(folder)}: {error.strerror}", where=where) from None
            for name in names:
                if not excluded.search(name) and os.path.isfile(path := os.path.join(folder, name)):
                    self._read_named(path, "LOCAL_CONFIG_DIR")

    def _read_local_files(self) -> None:
        """A local file may change the list, and then those that are new in it are read too."""
        config, done = self.macros, set[str]()
        required = config.truth("REQUIRE_LOCAL_CONFIG_FILE", True)
        while True:
            listed = config.text("LOCAL_CONFIG_FILE") or ""
            sources = [listed] if listed.endswith("|") else split_list(listed)
            if (source := next((each for each in sources if each not in done), None)) is None:
                return
            done.add(source)
            if source.endswith("|") or os.path.exists(source):
                self._read_named(source, "LOCAL_CONFIG_FILE")
            elif required:
                raise InputError(
                    f"the local file {quote(source)} does not exist",
                    where=config.where("LOCAL_CONFIG_FILE"),
                    fix="make it, or set REQUIRE_LOCAL_CONFIG_FILE = false",
                )

    def _read_named(self, source: str, knob: str) -> None:
        try:
            self.read_file(source)
        except InputError as error:
            error.where = error.where or self.macros.where(knob)
            raise
