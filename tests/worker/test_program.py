from types import SimpleNamespace

import pytest

from roost.worker.program import login_variables


@pytest.mark.parametrize(("listed", "used"), [("/usr/sbin/nologin", "/bin/sh"), ("/bin/zsh", "/bin/zsh")])
def test_an_account_that_cannot_log_in_still_has_a_shell_for_its_scripts(monkeypatch, listed, used):
    monkeypatch.setattr("pwd.getpwuid", lambda _: SimpleNamespace(pw_name="u", pw_dir="/", pw_shell=listed))
    assert login_variables()["SHELL"] == used
