"""The docs are whole, and their examples run. Those of other guides are run beside the tests of their subject."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from roost.cli.processes import members
from roost.home import Home
from tests.support.guides import blocks, check_transcripts
from tools.reference import generated

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_generated_pages_are_up_to_date():
    stale = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python -m tools.reference`"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: str(it.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [it.name for it in PAGES if f"({it.relative_to(ROOT)})" not in readme] == ["README.md"]


@pytest.fixture
def head(new_pool, shell_on):
    return shell_on(new_pool().up("head"))


def test_the_readmes_tour(new_pool, shell_on):
    (pool := new_pool()).nodes.append("unused")
    sh = shell_on(pool)
    shutil.copytree(ROOT / "examples", sh.folder / "examples", ignore=shutil.ignore_patterns("out", "roost-output"))
    said = sh("set -e\n" + blocks("../../README.md", "Use it")[0][1]).stdout
    assert "Job 3.1 succeeded" in said and said.endswith("Stopped.\n")
    assert sh.read("examples/hello/out/hello.3.txt") == "Hello from job 3, the rook\n"


def test_coming_from_htcondor(head):
    check_transcripts(head, "coming-from-htcondor.md")


def test_coming_from_torque(head):
    check_transcripts(head, "coming-from-torque.md")
    old = shutil.copytree(ROOT / "tests/pbs/admin/old_server", head.folder / "old")
    shutil.copy(old / "dump.qmgr", head.folder / "dump")
    [(_, example)] = blocks("coming-from-torque.md", "Bring the old server's settings")
    assert "roost join" in head("set -e\n" + example.replace("/var/spool/torque", "old")).stdout
    assert "max_user_run = 40" in head("qstat -Qf batch").stdout


def test_the_guides_to_queues_and_fair_share(head):
    head("set -e\n" + "".join(text for guide in ("queues.md", "fair-share.md") for _, text in blocks(guide)))
    assert "queue = short" in head("qstat -f $(echo true | qsub -l walltime=60)").stdout
    assert re.search(r"alice .* 2\n", head("roost usage").stdout)


@pytest.mark.heavy
def test_installing_and_uninstalling(new_pool, shell_on):
    (pool := new_pool()).nodes.append("unused")
    sh, guide = shell_on(pool), (ROOT / "docs/guides/install.md").read_text(encoding="utf-8")
    sh.env["PATH"] = f"{sh.env['HOME']}/roost-env/bin:{sys.base_prefix}/bin:/usr/bin:/bin"
    sh(re.search(r"\| pip \| `(.*?)`", guide)[1].replace("SOURCE", f"'{ROOT}'"))
    assert sh(f"roost run '{ROOT}/examples/hello/hello.pbs'").stdout.startswith("Hello from 1.")
    sh("set -e\n" + blocks("install.md", "Uninstall")[0][1])
    assert members(Home(pool.home())) == []
