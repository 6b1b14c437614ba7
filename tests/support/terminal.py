"""A command on a real pseudo-terminal, and a person at its keys."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

COLOUR = r"\x1b\[(?:[0-9;]*;)?(?:3[0-8]|9[0-7])[0-9;]*m"


class Terminal:
    def __init__(self, sh, command, rows=24, columns=80):
        self._patience = sh.patience
        self._keys, self._line = os.openpty()
        self._unread = ""
        self.resize(rows, columns)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", "bash", "-c", f"exec {command}"],
            cwd=sh.folder,
            env={**sh.env, "PWD": str(sh.folder), "TERM": "vt100"},
            stdin=self._line,
            stdout=self._line,
            stderr=self._line,
        )

    @property
    def modes(self):
        return termios.tcgetattr(self._line)

    def resize(self, rows, columns):
        fcntl.ioctl(self._keys, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self._keys, text.encode())

    def expect(self, pattern):
        """Read on until the pattern has been shown, and give the match."""
        deadline = time.monotonic() + self._patience
        while not (match := re.search(pattern, self._unread)):
            ready, _, _ = select.select([self._keys], [], [], max(0, deadline - time.monotonic()))
            assert ready, f"gave up waiting for {pattern!r} in {self._unread!r}"
            self._unread += os.read(self._keys, 65536).decode(errors="replace")
        self._unread = self._unread[match.end() :]
        return match

    def ask(self, command):
        """What a command prints, as one line. The marks differ from their echo."""
        self.type(f'echo "<""<$({command})>>"\n')
        return self.expect(r"<<(.*)>>")[1]

    def status(self):
        return self.process.wait(self._patience)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)
        os.close(self._line)


def screenful(sh, command, columns=80):
    """All that a command writes to a terminal."""
    with contextlib.closing(Terminal(sh, f"""sh -c '{command}; echo "<end>"'""", columns=columns)) as terminal:
        return terminal.expect(r"(?s)(.*)<end>")[1]


def plain(text):
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
