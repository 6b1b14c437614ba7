"""What is on disk: the queue, its history, the user-log outbox and the pool's secrets, in one SQLite file."""
