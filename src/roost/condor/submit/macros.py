"""A submit file's macros: the built-in names, the variables of a `queue` statement, and marks for what varies."""

from __future__ import annotations

import os
import time

from roost.condor.language import Macro, Macros
from roost.condor.submit.sheet import CLUSTER, EDGE, INDEX, ROW, STEP, marks_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.condor.submit.sheet import Sheet

NODE = "#pArAlLeLnOdE#"
_machine = os.uname().machine
ARCH = {"x86_64": "X86_64", "i386": "INTEL", "i686": "INTEL", "ppc64": "PPC64"}.get(_machine, _machine)
_ALWAYS = {
    "arch": ARCH,
    "opsys": "LINUX",
    "islinux": "true",
    "iswindows": "false",
    "cluster": CLUSTER,
    "clusterid": CLUSTER,
    "joblistid": CLUSTER,
    "process": INDEX,
    "procid": INDEX,
    "jobid": f"{CLUSTER}.{INDEX}",
    "row": ROW,
    "itemindex": ROW,
    "step": STEP,
    "request_cpus": "$(RequestCpus)",
    "request_memory": "$(RequestMemory)",
}


class SubmitMacros(Macros):
    """A variable of the `queue` statement hides a macro of the same name, and a macro hides a built-in name."""

    def __init__(self, sheet: Sheet, submit_file: str) -> None:
        super().__init__()
        self.sheet = sheet
        self.variables: dict[str, Macro] = {}
        now = time.localtime()
        self._constants = {
            **_ALWAYS,
            "submit_file": submit_file.replace("$", "$(DOLLAR)"),
            "submit_time": str(int(time.time())),
            "year": str(now.tm_year),
            "month": f"{now.tm_mon:02}",
            "day": f"{now.tm_mday:02}",
        }
        self.built_in = dict(self._constants)

    def turn_to(self, sheet: Sheet, variables: dict[str, Macro]) -> None:
        self.sheet = sheet
        self.variables = variables
        self.missing = {}
        self.folder = ""
        self.built_in = dict(self._constants)
        if sheet.rows == 1:
            self.built_in["row"] = self.built_in["itemindex"] = "0"
        if sheet.steps == 1:
            self.built_in["step"] = "0"

    def given(self, name: str) -> Macro | None:
        """What the user has set under this lower-case name."""
        return self.variables.get(name) or self.defined.get(name)

    def find(self, name: str) -> Macro | None:
        key = name.lower()
        if key.startswith("opsys") and key != "opsys" and "opsysver" not in self.built_in:
            self.built_in.update(_distribution())
        return self.given(key) or (Macro(name, self.built_in[key]) if key in self.built_in else None)

    def value(self, name: str) -> str | None:
        value = super().value(name)
        variable = self.variables.get(name.lower())
        if variable is None or not variable.value or self.sheet.avoids(variable.value, "$"):
            return value
        return self.derive(lambda: self.expand(self.exact(variable.value)))  # Items may refer to macros.

    def exact(self, text: str) -> str:
        return self.sheet.exact(text)

    def derive(self, compute: Callable[[], str], *, random: bool = False) -> str:
        if self.sheet.is_bound and not random:
            return compute()
        references = self._references

        def for_one_job() -> str:
            self._references = references  # The limit is on each job's expansion, not on their sum.
            if random:
                self.sheet.exact(INDEX)
            return compute()

        return self.sheet.derive(for_one_job)

    def is_filled(self, text: str) -> bool:
        marks = marks_in(text)
        return bool(text.strip("".join(marks))) or any(self.sheet.avoids(mark, EDGE + EDGE) for mark in marks)


def _distribution() -> dict[str, str]:
    from platform import freedesktop_os_release

    try:
        release = freedesktop_os_release()
    except OSError:
        return {}
    major, _, minor = release.get("VERSION_ID", "0").partition(".")
    return {
        "opsysmajorver": major,
        "opsysver": major + minor.partition(".")[0].zfill(2),
        "opsysandver": release["NAME"].split(" ")[0] + major,
    }
