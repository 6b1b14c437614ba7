"""Real pools, started with the commands that an admin would type."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NODE_SIZE = ("--cpus", "2", "--memory", "4096")


def base_environment(home):
    """The commands under test come first on PATH, and no profile or setting of the developer's takes part."""
    unwanted = ("ROOST_", "CONDOR_", "_CONDOR_", "PBS_", "XDG_", "SUDO_", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return {**env, "PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "HOME": str(home)}


class Pool:
    """Nodes whose homes are folders of one temporary folder. The first one to come up is the server."""

    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="roost-"))
        (self.root / "user").mkdir()
        self.nodes = []

    def home(self, node=None):
        return self.root / (node or self.nodes[0])

    def env(self, node=None):
        return {**base_environment(self.root / "user"), "ROOST_HOME": str(self.home(node))}

    def roost(self, node, *arguments, check=True):
        done = subprocess.run(
            ["roost", *arguments], env=self.env(node), capture_output=True, text=True, timeout=90, check=False
        )
        assert not (check and done.returncode), f"roost {arguments} exited {done.returncode}\n{done.stderr}"
        return done

    def up(self, node="n1", *flags):
        self.nodes.append(node)
        self.roost(node, "up", "--name", node, *NODE_SIZE, *flags)
        return self

    def join(self, node, *flags):
        token = self.roost(None, "invite").stdout.strip()
        self.nodes.append(node)
        self.roost(node, "join", token, "--name", node, *NODE_SIZE, *flags)
        return self

    def status(self):
        return json.loads(self.roost(None, "status", "--json").stdout)

    def close(self):
        for node in reversed(self.nodes):
            self.roost(node, "down", check=False)
        logs = {path: path.read_text(errors="replace") for path in self.root.glob("*/logs/*")}
        shutil.rmtree(self.root)
        for path, text in logs.items():
            assert "Traceback" not in text, f"{path}:\n{text[-4000:]}"


@contextlib.contextmanager
def running(*nodes):
    with contextlib.closing(Pool()) as pool:
        pool.up(nodes[0], *(("--listen", "127.0.0.1:0") if nodes[1:] else ()))
        for node in nodes[1:]:
            pool.join(node)
        yield pool
