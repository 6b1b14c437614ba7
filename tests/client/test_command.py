import subprocess
import sys

import pytest

from roost.client.command import read_text
from roost.errors import InputError

PRELUDE = "import sys; from roost.client.command import *\ndef body(arguments): "


def command(body, redirection=""):
    program = f"{PRELUDE}{body}\nsys.exit(run('qx', body))"
    done = subprocess.run(
        ["bash", "-c", f'set -o pipefail; "$0" -c "$1" {redirection}', sys.executable, program],
        capture_output=True,
        check=False,
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("body", "redirection", "outcome"),
    [
        ("raise InputError('no', where='f:3', fix='yes', status=2)", "", (2, b"", b"qx: f:3: no\n    yes\n")),
        ("print('\\udcff'); hint('psst'); return 0", "", (0, b"\xff\n", b"")),
        ("[print('y') for _ in range(10**6)]", "| head -1", (141, b"y\n", b"")),
        ("print('y'); return 0", ">/dev/full", (1, b"", b"qx: No space left on device\n")),
        ("print('y'); return 0", ">&-", (0, b"", b"")),
        ("raise KeyboardInterrupt", "", (130, b"", b"")),
    ],
)
def test_how_a_command_ends(body, redirection, outcome):
    assert command(body, redirection) == outcome


def test_a_file_reads_the_same_however_it_was_saved(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"\xef\xbb\xbfa\r\n\xff")
    assert read_text(str(path), 100) == "a\n\udcff"
    with pytest.raises(InputError, match="limit of 3 bytes"):
        read_text(str(path), 3)
    path.write_text("a", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        read_text(str(path), 100)
