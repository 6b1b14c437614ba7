"""Inputs that are URLs, which the execute node fetches for itself."""

import errno
import http.client
import os
import time
import urllib.error
import urllib.parse
import urllib.request

from roost.worker.files.archive import BLOCK, write_all
from roost.worker.trouble import TroubleError, blaming

SCHEMES = ("file", "http", "https")
PAUSES_S = (0.2, 1.0, 3.0)  # Before each further try.
SILENCE_S = 120
HTTP_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}


def download(url: str, folder: str, *, executable: bool) -> int:
    """Save it under the last part of its path, and return its size."""
    pauses_s = list(PAUSES_S)
    while True:
        try:
            return _download(url, folder, 0o755 if executable else 0o644)
        except (OSError, ValueError, http.client.HTTPException) as error:
            number, why, passing = _explain(error)
            if not (passing and pauses_s):
                raise TroubleError("input", number, f"downloading {_public(url)}: {why}") from None
        time.sleep(pauses_s.pop(0))


def _download(url: str, folder: str, mode: int) -> int:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in SCHEMES:
        raise ValueError(f"{parts.scheme} is not among the kinds of URL that Roost fetches ({', '.join(SCHEMES)})")
    if (name := os.path.basename(parts.path)) in ("", ".", ".."):
        raise ValueError("the URL does not end in a file name")
    path, size = f"{folder}/{name}", 0
    address = urllib.parse.quote(os.fsencode(url), safe="%/:?#[]@!$&'()*+,;=")
    with urllib.request.urlopen(address, timeout=SILENCE_S) as response:
        with blaming("input", "writing to", path):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
        try:
            while block := response.read(BLOCK):
                with blaming("input", "writing to", path):
                    write_all(descriptor, block)
                size += len(block)
        finally:
            os.close(descriptor)
        if size < int(response.headers.get("Content-Length", 0)):
            raise ConnectionResetError(errno.ECONNRESET, "the download was cut short")
    return size


def _explain(error: Exception) -> tuple[int, str, bool]:
    """An errno, a reason, and whether another try might go better."""
    if isinstance(error, urllib.error.HTTPError):
        passing = error.code >= 500 or error.code in (408, 429)
        return HTTP_ERRNOS.get(error.code, errno.EIO), f"HTTP {error.code} {error.reason}", passing
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    passing = isinstance(cause, ConnectionError | TimeoutError | http.client.IncompleteRead)
    if isinstance(cause, OSError):
        return max(cause.errno or 0, 0) or errno.EIO, cause.strerror or str(cause), passing
    return errno.EINVAL, str(cause), passing


def _public(url: str) -> str:
    """Anyone can read a hold reason, and a query often holds a signature."""
    return url.partition("?")[0]
