"""A real Slurm and a real Ray of four cores each, in a network namespace, and a pool with no worker beside each."""

import contextlib
import importlib.util
import os
import shlex
import sys
from pathlib import Path

import pytest

from benchmarks.bench import temporary_folder
from benchmarks.peers import slurm
from benchmarks.peers.namespace import isolated_shell, no_namespace
from benchmarks.processes import environment, wait_until
from tests.support.pool import base_environment
from tests.support.shell import Shell

PATIENCE_S = 90


class Inside(Shell):
    """Its commands run in the cluster's namespace."""

    def __init__(self, folder, env, prefix):
        super().__init__(folder, env, PATIENCE_S)
        self._prefix = list(map(str, prefix))

    def __call__(self, command, **options):
        return super().__call__(shlex.join([*self._prefix, "bash", "-c", command]), **options)


@pytest.fixture(scope="session")
def slurm_cluster():
    if missing := slurm.Slurm().missing():
        pytest.skip(missing)
    with temporary_folder() as folder, slurm.cluster(folder, 4) as shell:
        yield shell


@pytest.fixture(scope="session")
def ray_cluster():
    if missing := no_namespace() or (not importlib.util.find_spec("ray") and "needs the extra `ray`"):
        pytest.skip(missing)
    variables = environment(
        RAY_USAGE_STATS_ENABLED="0", RAY_ADDRESS="127.0.0.1:6379", RAY_AUTH_TOKEN=os.urandom(16).hex()
    )
    with temporary_folder() as folder, isolated_shell(folder, variables | {"RAY_TMPDIR": str(folder)}) as shell:
        options = ["--num-cpus=4", f"--memory={8 << 30}", f"--object-store-memory={80 << 20}", "--block"]
        options += ["--include-dashboard=false", "--disable-usage-stats", "--node-ip-address=127.0.0.1"]
        with open(folder / "log", "wb") as log, shell.start("ray", "start", "--head", *options, stderr=log):
            wait_until("Ray", lambda: list(folder.glob("ray/session_latest/sockets/raylet")), 0.2, PATIENCE_S)
            yield shell


@pytest.fixture
def beside(request, tmp_path):
    """Gives a shell on a new pool, for "slurm" or "ray"."""

    def make(provider):
        cluster = request.getfixturevalue(f"{provider}_cluster")
        env = base_environment(tmp_path) | dict(cluster.variables) | {"ROOST_HOME": str(tmp_path / "head")}
        env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        sh = Inside(tmp_path, env, cluster.prefix)
        cleanup.callback(_close, sh, provider)
        sh("roost up --name head --no-worker --listen 127.0.0.1:0")
        return sh

    with contextlib.ExitStack() as cleanup:
        yield make


def _close(sh, provider):
    try:
        sh(f"roost cancel --all; roost grow --end {provider} --now", check=False)
        sh.until(lambda: "Nothing is borrowed" in sh("roost grow").stdout, "the workers to be given back")
    finally:
        sh("roost down")
    for log in (sh.folder / "head" / "logs").iterdir():
        assert "Traceback" not in log.read_text(errors="replace"), log.read_text(errors="replace")[-4000:]
