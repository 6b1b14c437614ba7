"""The versioned messages: `requests` from commands, and the `link` between the server and a worker."""

VERSION = 1
