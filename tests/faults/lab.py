"""A lab of machines that can be cut off, frozen and switched off.

Each machine has its own network, mounts, process ids and host name, and a cable to a switch that is a namespace too.
They share the lab's folder, as if it were on a file server. A machine lives only as long as its first process, which
waits on a pipe from us. So however we end, the kernel clears everything away, and the host is never touched.
"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.support.pool import base_environment

PORT = 7667
PATIENCE_S = 120
TOOLS = ("unshare", "nsenter", "mount", "ip", "tc", "nft")
NAMESPACES = ("--net", "--mount", "--uts", "--pid")


def obstacle():
    """Why there can be no lab here, or ""."""
    if os.geteuid() != 0:
        return "namespaces need root"
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)} (util-linux, iproute2, nftables)"
    trial = ["unshare", *NAMESPACES, "--fork", "--mount-proc", "ip", "link", "add", "lan", "type", "bridge"]
    return subprocess.run(trial, capture_output=True, text=True, check=False).stderr.strip()


def until(condition, what, patience_s=PATIENCE_S):
    """Poll `condition` and return its first true value."""
    began = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - began
        assert waited_s < patience_s, f"gave up waiting for {what}"
        time.sleep(min(0.05 + waited_s / 5, 1))
    return value


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Box:
    """A set of namespaces in which commands can be run."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env
        self.init = self._holder = None

    def power_on(self):
        command = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "sh", "-c", "echo; cat; :"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._holder.stdout.readline()
        [self.init] = psutil.Process(self._holder.pid).children()

    def power_off(self):
        if self._holder and self._holder.returncode is None:
            self._holder.communicate(timeout=PATIENCE_S)

    def start(self, command, **more):
        if not self.init.is_running():
            return subprocess.Popen(["sh", "-c", "echo the machine is off >&2; exit 255"], text=True, **more)
        line = f"cd {shlex.quote(str(self.folder))} || exit\n{command}"
        enter = ["nsenter", "--target", str(self.init.pid), *NAMESPACES]
        return subprocess.Popen([*enter, "bash", "-ec", line], env=self.env, text=True, **more)

    def run(self, command, stdin="", **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(command, **pipes, **more)
        stdout, stderr = process.communicate(stdin, timeout=2 * PATIENCE_S)
        return subprocess.CompletedProcess(command, process.returncode, stdout.strip(), stderr)

    def __call__(self, command, stdin="", **more):
        done = self.run(command, stdin, **more)
        assert done.returncode == 0, f"{command!r} exited {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout


class Machine(Box):
    def __init__(self, lab, name, number):
        self.lab, self.name, self.number = lab, name, number
        self._booting = threading.RLock()
        self.home, self.address = lab.root / name, f"192.0.2.{number}"
        super().__init__(lab.work, {**base_environment(lab.root / "user"), "ROOST_HOME": str(self.home)})

    def configure(self, **settings):
        self.home.mkdir(mode=0o700, exist_ok=True)
        settings = {"cpus": 2, "memory_mb": 4096, "filesystem_domain": "lab", **settings}
        lines = (f"{key} = {json.dumps(value, default=str)}\n" for key, value in settings.items())
        (self.home / "roost.toml").write_text("".join(lines))

    def start(self, command, **more):
        with self._booting:  # A command must not find the machine half set up, under the host's name.
            return super().start(command, **more)

    def power_on(self):
        with self._booting:
            super().power_on()
            self.lab.plug_in(self)
            self._set_up()

    def _set_up(self):
        self(f"""
            echo {self.name} > /proc/sys/kernel/hostname
            mount --bind {self.lab.hosts} /etc/hosts
            ip link set lo up
            ip link set eth0 address 02:00:00:00:00:{self.number:02x} up
            ip address add {self.address}/24 dev eth0
        """)

    def power_off(self):
        """The cable goes first, so that nobody is told."""
        self.lab.switch.run(f"ip link delete {self.name}")
        super().power_off()

    def reboot(self):
        """`roost up` stands for the service or the crontab line. It fails if the server is away, and keeps trying."""
        self.power_off()
        self.power_on()
        self.run("roost up")

    def move_to(self, address):
        self.address = address
        self(f"ip address flush dev eth0; ip address add {address}/24 dev eth0")

    def processes(self, role=None):
        """Those with a title such as "worker", "keeper" or "files", or else all but the machine's."""
        found = []
        for process in self.init.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                wanted = process.cmdline() not in (["cat"], []) if role is None else role in process.name()
                found += [process] if wanted else []
        return found

    def kill(self, role, number=signal.SIGKILL):
        send(until(lambda: self.processes(role), f"a {role} on {self.name}"), number)

    @contextlib.contextmanager
    def frozen(self, *roles):
        processes = [process for role in roles for process in self.processes(role)]
        send(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            send(processes, signal.SIGCONT)

    @contextlib.contextmanager
    def cut_off(self):
        """Packets vanish, in both directions."""
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; policy drop; }}\n" for hook in ("input", "output")
        )
        self("nft -f -", f"table ip cut {{\n{chains}}}\n")
        try:
            yield
        finally:
            self("nft delete table ip cut")

    @contextlib.contextmanager
    def slowed(self, rate):
        """What it sends and what it receives."""
        ends = {self: "eth0", self.lab.switch: self.name}
        for box, device in ends.items():
            box(f"tc qdisc add dev {device} root tbf rate {rate} burst 32k latency 200ms")
        try:
            yield
        finally:
            for box, device in ends.items():
                box(f"tc qdisc delete dev {device} root")

    def mount(self, path, options="size=8m"):
        self(f"mkdir -p {path}; mount -t tmpfs -o {options} disk {path}")

    @contextlib.contextmanager
    def hung(self, path):
        """A FUSE file system whose server never answers. To a process, it is just like a dead NFS server."""
        with open("/dev/fuse", "r+b", buffering=0) as device:
            options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
            self(f"mount -ic -t fuse -o {options} hung {path}", pass_fds=[device.fileno()])
            try:
                yield
            finally:
                self(f"umount -icl {path}")


class Lab:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="roost-lab-"))
        self.work, self.hosts = self.root / "work", self.root / "hosts"
        for folder in (self.work, self.root / "user"):
            folder.mkdir()
        self.hosts.write_text("127.0.0.1 localhost\n")
        self.machines = {}
        self.switch = Box(self.root, base_environment(self.root / "user"))
        self.switch.power_on()
        self.switch("ip link add lan up type bridge")

    def plug_in(self, machine):
        command = f"link add {machine.name} master lan up type veth peer name eth0 netns {machine.init.pid}"
        subprocess.run(["nsenter", "--target", str(self.switch.init.pid), "--net", "ip", *command.split()], check=True)

    def machine(self, name, **settings):
        """One that is switched on, and does not run Roost yet."""
        machine = self.machines[name] = Machine(self, name, len(self.machines) + 1)
        machine.configure(**settings)
        machine.power_on()
        return machine

    def serve(self, **settings):
        """Start the server, on a machine that runs no jobs unless `worker` says so."""
        self.head = self.machine("head", **{"listen": f"0.0.0.0:{PORT}", "worker": False, **settings})
        self._token = self.head("roost up >&2; roost invite")
        return self.head

    def join(self, machine, **settings):
        """A machine, or the name of a new one."""
        machine = self.machine(machine, **settings) if isinstance(machine, str) else machine
        machine("roost join -", self._token)
        return machine

    def workers(self):
        return {it["name"]: it for it in json.loads(self.head("roost status --json"))["workers"]}

    def tracebacks(self):
        logs = {path: path.read_text(errors="replace") for path in self.root.glob("*/logs/*")}
        return [
            f"{path}: {text[text.find('Traceback') :][:4000]}" for path, text in logs.items() if "Traceback" in text
        ]

    def power_off(self):
        for box in (*self.machines.values(), self.switch):
            box.power_off()
