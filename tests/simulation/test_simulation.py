"""A few seeds. `python -m tests.simulation` tries many."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.world import World

SEEDS = 30


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_promise_is_kept(seed):
    World(seed).live()


def test_a_seed_repeats_itself_in_another_process_and_after_other_seeds():
    def trace(first_seed, hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--trace", f"--first-seed={first_seed}"]
        command.append(f"--seeds={4 - first_seed}")
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True)
        return output.partition("seed 3 begins\n")[2].partition("seed 3 ends\n")[0].splitlines()

    first = trace(3, "1")
    assert len(first) > 500
    assert trace(2, "2") == first
