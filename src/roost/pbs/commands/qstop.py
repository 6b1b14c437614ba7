"""qstop: keep a queue's jobs from starting. Those that run go on."""

from roost.pbs.admin.switches import Switch

main = Switch("qstop", "started", False).main
