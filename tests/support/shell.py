"""A shell in a scratch folder, for tests that type commands."""

import subprocess
import textwrap
import time


class Shell:
    """Runs commands as a user would, in a scratch folder."""

    def __init__(self, folder, env, patience):
        self.folder = folder
        self.env = env
        self.patience = patience

    def __call__(self, command, *, stdin=None, env=None, check=True):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env={**self.env, "PWD": str(self.folder), **(env or {})},
            input=textwrap.dedent(stdin) if stdin else "",
            capture_output=True,
            text=True,
            check=False,
            timeout=3 * self.patience,
        )
        if check:
            assert done.returncode == 0, f"{command!r} exited {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def write(self, name, text, *, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        path.chmod(0o755 if executable else 0o644)
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def until(self, condition, what):
        """Poll `condition` and return its first true value."""
        deadline = time.monotonic() + self.patience
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(0.1)
        return value
