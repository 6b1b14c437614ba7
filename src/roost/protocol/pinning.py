"""Keep a long-lived process on the release that it started with.

Modules that are seldom needed are imported late. By then `pip install -U` may have deleted them, or put another
release's in their place. So a daemon reads their files when it starts, and later imports come from that memory.
"""

import contextlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source, spec_from_file_location

import roost


class _PinnedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._stats = super().path_stats(path)
        self._files = {path: super().get_data(path)}
        with contextlib.suppress(OSError):
            self._files[cache_from_source(path)] = super().get_data(cache_from_source(path))

    def path_stats(self, path: str) -> dict[str, float]:
        return dict(self._stats)

    def get_data(self, path: str) -> bytes:
        if path not in self._files:
            raise FileNotFoundError(path)
        return self._files[path]


class _Finder:
    def __init__(self, loaders: dict[str, _PinnedLoader]) -> None:
        self._loaders = loaders

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        loader = self._loaders.get(name)
        return spec_from_file_location(name, loader.path, loader=loader) if loader else None


def pin(*packages: str) -> None:
    """`packages` are those of Roost from which this process may yet import."""
    root, loaders = os.path.dirname(roost.__file__), {}
    for folder, folders, files in (it for package in packages for it in os.walk(f"{root}/{package}")):
        folders[:] = [it for it in folders if it != "__pycache__"]
        for path in (f"{folder}/{file}" for file in files if file.endswith(".py")):
            name = "roost" + path[len(root) :].removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if name not in sys.modules:
                loaders[name] = _PinnedLoader(name, path)
    sys.meta_path.insert(0, _Finder(loaders))
