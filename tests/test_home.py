import os

import pytest

from roost.errors import RoostError
from roost.home import Home


def test_machines_that_share_a_home_folder_get_different_homes(monkeypatch, tmp_path):
    monkeypatch.delenv("ROOST_HOME", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    here = Home.current().path
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "elsewhere", "", "", "")))
    assert Home.current().path != here
    assert os.path.dirname(here) == f"{tmp_path}/roost"


def test_a_home_is_made_private_but_a_folder_with_other_uses_keeps_its_mode(tmp_path):
    for name in ("empty", "project"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
    (tmp_path / "project/paper.tex").touch()
    for name in ("empty", "project"):
        Home(tmp_path / name).create()
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("empty", "project", "project/run", "project/store")]
    assert modes == [0o700, 0o755, 0o700, 0o700]


def test_a_folder_that_anyone_can_write_is_refused(tmp_path):
    (tmp_path / "other").touch()
    tmp_path.chmod(0o1777)
    with pytest.raises(RoostError, match="anyone can write"):
        Home(tmp_path).create()
