"""How much one expression may ask for. Users' expressions run on the server's event loop, so all of it is bounded.

Text past a limit is a syntax error. An evaluation past a limit gives `error` as a whole.
"""

MAX_CHARACTERS = 1_000_000  # An expression's text, or a string that it builds.
MAX_TOKENS = 200_000  # Names, values and operators in an expression.
MAX_NESTING = 200  # Levels of an expression. A run of operators of one precedence, however long, is one level.
LEVELS_PER_CONTAINER = 3  # A list or an ad counts for more, because its value nests too and must be printed.

MAX_DEPTH = 600  # Levels of all the attributes under evaluation at once.
MAX_STEPS = 500_000  # Steps in one evaluation. A step is an operand, a list item or a few characters.
CHARACTERS_PER_STEP = 32
STEPS_PER_SECOND = 2_000_000  # What the time spent in a regular expression counts for.
MAX_PATTERN_CHARACTERS = 20_000  # A regular expression, also with its counted repeats written out.
MAX_PATTERN_TIMES_SUBJECT = 5_000_000  # A regular expression's length times that of its subject.
