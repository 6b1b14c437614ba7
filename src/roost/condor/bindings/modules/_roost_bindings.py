"""Load the bindings from the Roost that this folder is part of.

A workflow tool often has an environment of its own, in which Roost is not installed. The bindings need only the
standard library, so the one package is lent to it, and nothing else of Roost's environment.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)


def stand_in(name: str, module: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        raise ImportError(f"Roost's HTCondor bindings need Python 3.11 or later, and {sys.executable} is older")
    ours, found = Path(__file__).resolve().parents[3] / "__init__.py", importlib.util.find_spec("roost")
    if "roost" not in sys.modules and not (found and found.origin and ours.samefile(found.origin)):
        spec = importlib.util.spec_from_file_location("roost", ours)
        assert spec and spec.loader
        sys.modules["roost"] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
        from roost.client import starting

        starting.is_lent = True
    sys.modules[name] = importlib.import_module(f"roost.condor.bindings.{module}")
