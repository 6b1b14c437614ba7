"""qdisable: make a queue refuse new jobs. Those that it has still run."""

from roost.pbs.admin.switches import Switch

main = Switch("qdisable", "enabled", False).main
