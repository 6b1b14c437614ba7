"""Where pip put Roost's commands, which need not be on PATH."""

import os
import sysconfig
from functools import cache


@cache
def commands_folder() -> str:
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user")]
    return next((folder for folder in folders if os.path.exists(f"{folder}/roost")), folders[0])
