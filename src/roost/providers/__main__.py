"""A provider's process: `python -m roost.providers`. It reads a `Source`, and then answers calls until its input ends.

Lenders' commands and libraries are slow and large, and in a shared pool must not run as root. So the server keeps them
here, one line of JSON away.
"""

import importlib
import os
import sys

import msgspec

from roost.errors import RoostError
from roost.protocol.borrowing import Order, Source
from roost.providers import Provider


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Libraries print.
    source = msgspec.json.decode(sys.stdin.buffer.readline(), type=Source)
    provider: Provider | None = None
    for line in sys.stdin.buffer:
        method, argument = msgspec.json.decode(line)
        try:
            provider = provider or importlib.import_module(f"roost.providers.{source.provider}").open_provider(source)
            result = getattr(provider, method)(msgspec.convert(argument, Order) if method == "start" else argument)
            answer = {"ok": result}
        except RoostError as error:
            answer = {"error": [getattr(error, "code", "unreachable"), error.cause, error.fix]}
        answers.write(msgspec.json.encode(answer) + b"\n")


if __name__ == "__main__":
    main()
