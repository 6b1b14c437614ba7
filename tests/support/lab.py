"""A lab of pretend machines with real Unix users, for tests of shared pools.

Each machine is a set of namespaces with its own host name, processes, accounts, /var/lib, /run and /usr/local/bin. So
the real machine gets no user and no shared pool, and every process ends with the lab. Without root, tests skip.

    head = lab.machine("head")
    head.root("roost up --shared")
    head.shell("alice")("qsub job.sh")

All machines see `lab.homes`, as if by NFS. Each has a `lab.local` of its own, which anyone may write.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.shell import Shell

PATIENCE_S = 60
USERS = {"alice": 61001, "bob": 61002, "carol": 61003}  # Each has a group of the same name and number.
GROUPS = {"physics": (61100, ["alice"])}
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
COMMANDS = "{roost*,condor_*,classad_*,q*,pbs*,tracejob}"  # As the guide links them.
UNSHARE = ("unshare", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child")


class Machine:
    def __init__(self, lab, name, users):
        self.name = name
        self.folder = folder = lab.folder / name
        self._lab = lab
        for private in ("etc", "lib", "run", "bin", "local", "root"):
            (folder / private).mkdir(parents=True)
        (folder / "local").chmod(0o1777)
        self.set_accounts(users)
        places = {"lib": "/var/lib", "run": "/run", "bin": "/usr/local/bin", "local": lab.local}
        places |= {"passwd": "/etc/passwd", "group": "/etc/group"}
        # A file's mount is lost when the real file is replaced, as by a package's install. A layer in between stays.
        script = [f"mount -t overlay -o lowerdir={folder}/etc:/etc overlay /etc || true"]
        script += [f"mount --bind {folder}/{source} {target}" for source, target in places.items()]
        script += [f"{sys.executable} -c 'import socket; socket.sethostname(\"{name}\")'"]
        script += [f"ln -s {Path(sys.executable).parent}/{COMMANDS} /usr/local/bin/", "echo ready", "read"]
        self._holder = subprocess.Popen(
            [*UNSHARE, "bash", "-ec", "\n".join(script)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self._holder.stdout.readline() == "ready\n"
        self.root = self.shell("root")

    def set_accounts(self, users, groups=GROUPS):
        """The files are rewritten in place, so the machine sees the change."""
        passwd = [f"root:x:0:0::{self.folder}/root:/bin/bash", "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin"]
        passwd += [f"{name}:x:{USERS[name]}:{USERS[name]}::{self._lab.homes}/{name}:/bin/bash" for name in users]
        group = ["root:x:0:", "nogroup:x:65534:", *(f"{name}:x:{USERS[name]}:" for name in users)]
        group += [f"{name}:x:{number}:{','.join(members)}" for name, (number, members) in groups.items()]
        for name, lines in (("passwd", passwd), ("group", group)):
            (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def shell(self, user, folder=None, **variables):
        """As after logging in, in the user's home or in a folder below that."""
        home = self.folder / "root" if user == "root" else self._lab.homes / user
        folder = home / (folder or "")
        folder.mkdir(exist_ok=True)
        os.chown(folder, number := USERS.get(user, 0), number)
        spaces = f"/proc/{self._holder.pid}/ns"
        enter = ["nsenter", f"--mount={spaces}/mnt", f"--uts={spaces}/uts", f"--pid={spaces}/pid_for_children"]
        enter += ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "env", f"--chdir={folder}"]
        env = {"PATH": PATH, "HOME": str(home), "USER": user, "LOGNAME": user, "LANG": "C.UTF-8", **variables}
        return Login(folder, env, enter)

    def close(self):
        self._holder.communicate(timeout=PATIENCE_S)  # The end of its first process is the end of them all.


class Login(Shell):
    def __init__(self, folder, env, enter):
        super().__init__(folder, env, PATIENCE_S)
        self._enter = enter

    def __call__(self, command, **options):
        return super().__call__(shlex.join([*self._enter, "bash", "-c", command]), **options)

    def out(self, command):
        return self(command).stdout.strip()

    def submit(self, *lines):
        """Gives the id of a job with these lines in its submit file."""
        return self("condor_submit -terse -", stdin="\n".join([*lines, "queue\n"])).stdout.split()[0]

    def run_script(self, script, *lines):
        """Gives the output of a job that runs this shell script."""
        self.write("job.sh", f"#!/bin/sh\n{script}\n", executable=True)
        self(f"condor_wait log {self.submit('executable = job.sh', 'output = out', 'log = log', *lines)}")
        return self.read("out").strip()

    def refused(self, command):
        """What a command that must fail says."""
        done = self(command, check=False)
        assert done.returncode, f"{command!r} was allowed\n{done.stdout}"
        return done.stdout + done.stderr


class Lab:
    def __init__(self):
        _skip_unless_possible()
        self.folder = Path(tempfile.mkdtemp(prefix="roost-lab-"))
        self.folder.chmod(0o755)
        self.homes, self.local = self.folder / "homes", self.folder / "local"
        self.local.mkdir()
        for name, number in USERS.items():
            (self.homes / name).mkdir(0o700, parents=True)
            os.chown(self.homes / name, number, number)
        self.machines = {}

    def machine(self, name, users=tuple(USERS)):
        self.machines[name] = Machine(self, name, users)
        return self.machines[name]

    def close(self):
        for machine in self.machines.values():
            machine.close()
        logs = {path: path.read_text(errors="replace") for path in self.folder.glob("**/logs/*.log")}
        shutil.rmtree(self.folder)
        for path, text in logs.items():
            assert "Traceback" not in text, f"{path}:\n{text[-4000:]}"


def _skip_unless_possible():
    if os.geteuid() != 0:
        pytest.skip("making users takes root")
    if not all(map(shutil.which, ("unshare", "nsenter", "setpriv"))):
        pytest.skip("needs util-linux")
    if os.path.realpath(sys.executable).startswith("/usr/local/bin/"):
        pytest.skip("this Python is in /usr/local/bin, which the lab hides")
    stranger = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", sys.executable, "-c", "import roost"]
    if subprocess.run([*UNSHARE, *stranger], capture_output=True, check=False).returncode:
        pytest.skip("needs namespaces, and a Python and a checkout that every user can read")


@pytest.fixture
def lab():
    """A lab with no machines yet."""
    with contextlib.closing(Lab()) as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab():
    with contextlib.closing(Lab()) as lab:
        yield lab
