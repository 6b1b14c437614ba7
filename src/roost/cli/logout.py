"""Some systems end all of a user's processes at logout, and a personal pool with them."""

import contextlib
import glob
import os
import pwd
import re

WARNING = "This system ends your processes when you log out. To keep the pool: loginctl enable-linger"


def dies_at_logout() -> bool:
    """See KillUserProcesses in logind.conf(5). The last assignment wins."""
    if "XDG_SESSION_ID" not in os.environ or os.geteuid() == 0:
        return False
    text = ""
    for path in ["/etc/systemd/logind.conf", *sorted(glob.glob("/etc/systemd/logind.conf.d/*.conf"))]:
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            text += file.read() + "\n"
    values = ["no", *re.findall(r"^\s*KillUserProcesses\s*=\s*(\w+)", text, re.MULTILINE)]
    if values[-1].lower() not in ("1", "yes", "true", "on"):
        return False
    return not os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(os.geteuid()).pw_name}")
