"""qstart: let a queue's jobs start."""

from roost.pbs.admin.switches import Switch

main = Switch("qstart", "started", True).main
