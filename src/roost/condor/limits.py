"""How much a submit file, a configuration or another of HTCondor's files may hold."""

MAX_FILE_BYTES = 256 * 2**20  # A file with all that it includes, a file of items or ads, or a command's output.
MAX_LINES = 5_000_000  # Lines of a file with all that it includes. A file of items may have two for each job.
MAX_LINE_CHARACTERS = 32 * 2**20  # One line, with its continuations.
MAX_INCLUDE_DEPTH = 20  # Files that include or splice one another, and sub-DAGs within sub-DAGs.
MAX_INCLUDES = 100_000  # Includes and splices in all.
MAX_MACROS = 200_000  # Macros that a file defines.
MAX_MACRO_DEPTH = 40  # Macros that refer to one another.
MAX_VALUE_CHARACTERS = 16 * 2**20  # One value, expanded.
MAX_REFERENCES = 200_000  # Macro references to expand one value.
MAX_ALL_REFERENCES = 1_000_000  # Macro references for all values, not counting the first 1,000 of each.
MAX_ALL_CHARACTERS = 256 * 2**20  # All long values together, counted at each expansion. A long value has over 64 KB.

MAX_CELLS = 50_000_000  # Items times variables in one `queue` statement.
MAX_BLANKS = 1_000  # Values that differ from job to job in one `queue` statement.
MAX_VARYING_CHARACTERS = 256 * 2**20  # Those values, for all its jobs.
MAX_SPOOLED_JOBS = 100_000  # Jobs of one `condor_submit -spool`.
MAX_DAG_NODES = 1_000_000  # Nodes of a DAG, with its splices. A sub-DAG counts as one.
MAX_DAG_MENTIONS = 10_000_000  # Times that a DAG's lines name a node. `ALL_NODES` or a splice names each of its nodes.
MAX_DAG_NAME_CHARACTERS = 1_000  # A node's name, with those of its splices.
MAX_CONFIG_NAMES = 5_000  # Names that a configuration sets.
MAX_EDITS_BYTES = 4 * 2**20  # A file of edits for `condor_qedit`.
MAX_EVENT_BYTES = 16 * 2**20  # One event of a user log that is read.
