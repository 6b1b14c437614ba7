"""Jobs, machines, queues and every change to them: events in, effects out. No I/O and no clock."""
