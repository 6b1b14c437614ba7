"""The guide's programs print what it says. Its example of a test is run in test_jobs.py."""

from itertools import pairwise

import pytest

from tests.support.guides import blocks

EXAMPLES = [(program, said) for (_, program), (kind, said) in pairwise(blocks("python.md")) if kind == "text"]


@pytest.mark.parametrize(("program", "said"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example(sh, program, said):
    sh.write("program.py", program)
    (switched_on,) = (text for kind, text in blocks("python.md") if kind == "sh")
    assert sh(switched_on if "htcondor2" in program else "python program.py").stdout.strip() == said.strip()
