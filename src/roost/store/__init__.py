"""What is kept: the queue, its history, the user-log outbox and the pool's secrets, in SQLite or in PostgreSQL."""
