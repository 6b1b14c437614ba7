"""qenable: let a queue take jobs."""

from roost.pbs.admin.switches import Switch

main = Switch("qenable", "enabled", True).main
