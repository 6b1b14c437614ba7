import os

import pytest

from roost.protocol.memfd import memfd_create


def test_a_file_in_memory_is_not_inherited_and_a_failure_is_raised():
    with open(memfd_create("note"), "r+b", buffering=0) as file:
        file.write(b"text")
        assert (os.pread(file.fileno(), 9, 0), os.get_inheritable(file.fileno())) == (b"text", False)
    with pytest.raises(OSError, match="Invalid argument"):
        memfd_create("x" * 300)
