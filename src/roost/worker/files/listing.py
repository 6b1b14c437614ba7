"""What a transfer list means, by HTCondor's rules, which are the same for inputs and outputs.

A file or folder arrives under its base name, and "folder/" stands for its contents. With `preserve`, a relative path
keeps its folders. A link travels as what it points to.
"""

import errno
import os
import stat
from collections.abc import Iterator

from roost.protocol.launch import URL, Inputs
from roost.worker.files.archive import Entry, Item, is_confined
from roost.worker.trouble import Step, blaming, transfer_failure


def arrival_name(path: str, *, preserve: bool) -> str:
    """Empty if what arrives is the contents of a folder."""
    tidy = os.path.normpath(path)
    if preserve and is_confined(tidy):
        return tidy
    name = os.path.basename(path.rstrip("/") if preserve else path)
    return name if is_confined(name) else ""


def expand(folder: str, path: str, step: Step, *, preserve: bool) -> Iterator[Item]:
    """The items for one entry of a list, each folder before its contents."""
    pending = [(os.path.join(folder, path), arrival_name(path, preserve=preserve), frozenset[tuple[int, int]]())]
    while pending:
        source, name, above = pending.pop()
        with blaming(step, "reading from", source):
            found = os.stat(source)
            children = sorted(os.listdir(source), reverse=True) if stat.S_ISDIR(found.st_mode) else None
        if children is not None:
            if (identity := (found.st_dev, found.st_ino)) in above:
                raise transfer_failure(step, "reading from", source, errno.ELOOP)
            if name:
                yield Item(Entry("folder", name, found.st_mode & 0o777), source)
            inside = above | {identity}
            pending += [(os.path.join(source, child), os.path.join(name, child), inside) for child in children]
        elif stat.S_ISREG(found.st_mode) or source == os.devnull:
            yield file_item(source, name, found)
        elif not above:  # A socket or FIFO that merely lies in a folder is passed over.
            raise transfer_failure(step, "reading from", source, errno.EINVAL, "It is neither a file nor a folder")


def file_item(source: str, name: str, found: os.stat_result) -> Item:
    return Item(Entry("file", name, found.st_mode & 0o777, found.st_size), source)


def input_items(inputs: Inputs) -> Iterator[Item]:
    """What the submit node sends. The executable comes last, so that its mode holds if it is listed as well."""
    for path in inputs.paths:
        if not URL.match(path):
            yield from expand(inputs.folder, path, "input", preserve=inputs.preserve_paths)
    for single, mode in ((inputs.stdin, 0o400), (inputs.executable, 0o755)):
        if single and not URL.match(single):
            item = next(expand(inputs.folder, single.rstrip("/") or single, "input", preserve=False))
            if item.entry.kind == "folder":
                raise transfer_failure("input", "reading from", item.source, errno.EISDIR)
            item.entry.mode |= mode
            yield item
