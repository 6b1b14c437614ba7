"""The values of a job's `JobStatus`, for commands, which start sooner if they do not import the core."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 1, 2, 3, 4, 5, 7
