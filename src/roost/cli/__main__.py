"""`python -m roost.cli` is `roost`, for the dialects' commands that manage daemons."""

import sys

from roost.cli.main import main

sys.exit(main())
