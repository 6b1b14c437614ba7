"""Invitations that an admin has saved in files."""

import os
from collections.abc import Iterable, Iterator

from roost.client.command import read_text
from roost.errors import InputError
from roost.protocol.token import TOKEN_LIMIT, Token, parse_token


def saved_tokens(folders: Iterable[str]) -> Iterator[Token]:
    """These may be HTCondor's folders for tokens, so files of other kinds are passed over."""
    for folder in folders:
        for file in sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            path = os.path.join(folder, file)
            if not (os.path.isfile(path) and os.access(path, os.R_OK)) or os.path.getsize(path) > TOKEN_LIMIT:
                continue
            lines = read_text(path, TOKEN_LIMIT).splitlines()
            text = "".join(line.strip() for line in lines if not line.lstrip().startswith("#"))
            if text.startswith("roost"):
                try:
                    yield parse_token(text)
                except InputError as error:
                    error.where = path
                    raise
