"""Who runs next, where, and why not. Like the core, it has no I/O and no clock."""
