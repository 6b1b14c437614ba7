"""Fuzz Roost's parsers. An input that shows a fault is saved, and `--replay` runs it again."""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

from tools.fuzz.fence import Fence
from tools.fuzz.mutation import mutate

SEEDS = Path(__file__).parent / "seeds"
MEMORY_BYTES = 2 * 2**30
LIBFUZZER = ("-max_len=4096", "-timeout=30", "-rss_limit_mb=1500", "-verbosity=0", "-print_final_stats=1")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    known = sorted(it.stem for it in SEEDS.iterdir())
    parser.add_argument("targets", nargs="*", default=known, help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target, under atheris")
    parser.add_argument("--seeded", type=int, metavar="N", help="try the same N inputs as ever, without atheris")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    parser.add_argument("--keep", type=Path, default=Path("out/fuzz"), help="where findings and the corpus go")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target {unknown.pop()}")
    guided = not (options.seeded or options.replay)
    if guided and options.targets[1:]:  # libFuzzer ends the process that it runs in.
        command = [sys.executable, "-m", "tools.fuzz", f"--seconds={options.seconds}", f"--keep={options.keep}"]
        return max([subprocess.run([*command, it], check=False).returncode for it in options.targets])

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))  # To pass it is a fault like any other.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # An input may name "-" as a file.
    with tempfile.TemporaryDirectory(prefix="roost-fuzz-") as folder:
        trial = Trial(Fence(folder), options.keep.absolute(), guided=guided)
        for target in options.targets:
            seeds = (SEEDS / f"{target}.txt").read_bytes().removesuffix(b"\n").split(b"\n----\n")
            for seed in seeds:
                trial.run(target, seed, is_good=True)
            if guided:
                _follow_coverage(trial, target, seeds, options.seconds)
            elif options.replay:
                trial.run(target, options.replay.read_bytes())
            else:
                for number in range(options.seeded):
                    trial.run(target, mutate(seeds[number % len(seeds)], seeds, Random(number)))
    return int(bool(trial.places))


class Trial:
    """Carries on after a fault, and reports the first input that fails at each place."""

    def __init__(self, fence: Fence, keep: Path, *, guided: bool) -> None:
        self.keep = keep
        self.places: set[str] = set()
        self._fence = fence
        with _instrumented() if guided else contextlib.nullcontext():
            from tools.fuzz.targets import attempt
        self._attempt = attempt

    def run(self, target: str, data: bytes, *, is_good: bool = False) -> None:
        try:
            with self._fence.up():
                self._attempt(target, data, is_good=is_good)
        except Exception as error:
            frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
            ours = [it for it in frames if "/roost/" in it.filename] or frames
            place = f"{target}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
            if place not in self.places:
                self.places.add(place)
                self.keep.mkdir(parents=True, exist_ok=True)
                (self.keep / place).write_bytes(data)
                print(f"FAULT {self.keep / place}: {error!r:.200}")
                print(*traceback.format_list(ours[-3:]), sep="", flush=True)


@contextlib.contextmanager
def _instrumented():
    """Also loads what Roost would import only when it is needed, and so too late to be watched."""
    import importlib
    import pkgutil

    import atheris

    with atheris.instrument_imports(include=["roost"]):
        for package in ("classad", "condor.language", "condor.submit", "pbs.admin"):
            path = importlib.import_module(f"roost.{package}").__path__
            for module in pkgutil.walk_packages(path, f"roost.{package}."):
                importlib.import_module(module.name)
        yield


def _follow_coverage(trial: Trial, target: str, seeds: list[bytes], seconds: int) -> None:
    import atheris

    def mutator(data: bytes, size: int, seed: int) -> bytes:
        return mutate(data, seeds, Random(seed))[:size] if seed % 4 else atheris.Mutate(data, size)

    corpus = trial.keep / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
    flags = [*LIBFUZZER, f"-max_total_time={seconds}", f"-artifact_prefix={trial.keep}/{target}-"]
    print(f"Fuzzing {target}", flush=True)
    atheris.Setup([target, *flags, str(corpus)], lambda data: trial.run(target, data), custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
