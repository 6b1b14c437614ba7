"""What every command stands on: the connection to a pool, and the manners of a command."""
