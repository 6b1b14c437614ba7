"""One call of an `Executor`, on its node: it comes in on standard input, and its outcome leaves on standard output.

The pool carries those streams, so no disk need be shared. Each pickle of the user's is wrapped in a plain one, so that
what cannot be unpickled on the other side still gets there with its story.
"""

import os
import pickle
import sys
import traceback
from typing import Any

import cloudpickle

RAISED = 1


def main() -> int:
    version, folder, search, call = pickle.load(sys.stdin.buffer)
    with open(os.dup(1), "wb") as outcome:
        os.dup2(2, 1)  # What the function prints.
        try:
            _settle(version, folder, search)
            function, arguments, keywords = pickle.loads(call)
            payload, story = cloudpickle.dumps(function(*arguments, **keywords)), None
        except BaseException as error:
            payload, story = _pickled(error), traceback.format_exc()
        pickle.dump((payload, story), outcome)
    return RAISED if story else 0


def _settle(version: tuple[int, int], folder: str, search: list[str]) -> None:
    if version != sys.version_info[:2]:
        raise RuntimeError(f"the caller has Python {version[0]}.{version[1]}, but {sys.executable} is {sys.version}")
    sys.path[:0] = [os.getcwd(), *search]
    if os.path.isdir(folder):
        os.chdir(folder)
        os.environ["PWD"] = folder


def _pickled(error: BaseException) -> Any:
    try:
        return cloudpickle.dumps(error)
    except Exception:
        return b""


if __name__ == "__main__":
    sys.exit(main())
