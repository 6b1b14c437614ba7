"""How much a job script, a resource list or qmgr's input may hold."""

MAX_SCRIPT_BYTES = 8 * 2**20  # A script.
MAX_DIRECTIVES_CHARACTERS = 256 * 2**10  # All of a script's `#PBS` lines.
MAX_ARRAY_RANGES = 20_000  # Indices and ranges listed in `-t` or `-J`.
MAX_ARRAY_INDEX = 2**31 - 1  # An array's highest index.
MAX_JOINED_CHUNKS = 10_000  # Chunks joined by `+` in `nodes` or `select`.

MAX_QMGR_INPUT_BYTES = 8 * 2**20  # A file of qmgr commands.
MAX_QMGR_COMMAND_CHARACTERS = 128 * 2**10  # One qmgr command.
MAX_QMGR_VALUE_CHARACTERS = 64 * 2**10  # The value of a server's, queue's or node's attribute.
MAX_IMPORTED_FILE_BYTES = 4 * 2**20  # A file that `roost import-torque` reads.
MAX_IMPORTED_NODES = 10_000  # Nodes in that import.
