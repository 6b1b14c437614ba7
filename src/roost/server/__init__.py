"""The one process that owns the queue: it feeds the core events, stores each step, and carries out its effects."""
