"""The `roost` command, and the supervisor that it leaves running in a home."""
