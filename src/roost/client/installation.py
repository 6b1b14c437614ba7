"""Where pip put Roost's commands, which need not be on PATH."""

import os
import sysconfig
from functools import cache


@cache
def commands_folder() -> str:
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
    if own := next((folder for folder in folders if os.path.exists(f"{folder}/roost")), None):
        return own
    import shutil

    found = shutil.which("roost")  # This Python is another environment's, to which the bindings are lent.
    return os.path.dirname(os.path.realpath(found)) if found else folders[0]
