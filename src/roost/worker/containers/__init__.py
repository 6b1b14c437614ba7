"""Jobs in containers: `runtimes` finds what this node can use, and `running` starts a task's program with that."""
