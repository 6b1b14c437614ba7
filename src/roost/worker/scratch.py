"""A keeper's folder: its current task's scratch folder, and beside that the files which a job should not trip over.

Making and deleting a folder with two files costs more than all else that we do for a short job. So a scratch folder
in which a job has left at most a few plain files is swept and renamed for the next one, and our own files are rewritten
in place. Either way, the path that a job saw is gone before its end is reported.
"""

import contextlib
import os
import stat
import sys

from roost.core.reports import TaskId
from roost.worker.trouble import failure

UMASK = 0o022
JOB_AD = ".job.ad"
MACHINE_AD = ".machine.ad"
SECOND_NS = 1_000_000_000
MOST_FILES_MEASURED = 20_000
MOST_FILES_SWEPT = 50
LARGEST_SPARE = 256 * 1024
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Scratch:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.path = ""
        self._parked = f"{folder}/idle"
        self._clean: tuple[int, int, int] | None = None  # The folder's inode, mode and time while nothing has changed.
        self._files: dict[str, int] = {}  # Descriptors, by name.
        self._sizes: dict[str, int] = {}
        self._file_mode = 0
        self._beside: set[str] = set()

    def claim(self, task: TaskId, files: dict[str, str]) -> None:
        """Make `path` a folder for this task that holds just these files."""
        path = "{}/dir_{}_{}_{}_{}".format(self.folder, *task)
        try:
            if not (self.path and files.keys() == self._files.keys() and self._rename(path)):
                self._create(path, list(files))
            for name, text in files.items():
                size = _overwrite(self._files[name], os.fsencode(text))
                if size < self._sizes.get(name, 0):
                    os.ftruncate(self._files[name], size)
                self._sizes[name] = size
        except OSError as error:
            self._delete()
            raise failure("node", f"make the scratch folder '{path}'", error) from None

    def beside(self, name: str) -> str:
        """A path outside the scratch folder that is deleted with it."""
        self._beside.add(path := f"{self.folder}/{name}")
        return path

    def release(self) -> int:
        """The task is over: return how many KB it left. `claim` or `park` must follow before its end is reported."""
        untouched = self._untouched()
        size_kb = 0 if untouched and not self._beside else self.size_kb()
        while self._beside:
            with contextlib.suppress(OSError):
                os.unlink(self._beside.pop())
        if not (untouched or self._sweep()):
            self._delete()
        return size_kb

    def park(self) -> None:
        if self.path == self._parked:
            return
        if self.path and not self._rename(self._parked):
            self._delete()
        with contextlib.suppress(OSError):
            os.unlink(spare_for(self._parked))

    def destroy(self) -> None:
        self._delete()
        with contextlib.suppress(OSError):  # In a shared pool only the worker may take the last step.
            empty_folder(self.folder)
            os.rmdir(self.folder)

    def size_kb(self) -> int:
        size = count = 0
        folders = [self.folder]
        while folders and count < MOST_FILES_MEASURED:
            with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count += 1
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        size += entry.stat(follow_symlinks=False).st_size
        return -(-size // 1024)

    def _rename(self, path: str) -> bool:
        try:
            os.rename(self.path, path)
        except OSError:
            return False
        self.path = path
        return True

    def _create(self, path: str, names: list[str]) -> None:
        self._delete()
        os.makedirs(self.folder, 0o700, exist_ok=True)
        os.mkdir(path)
        self.path = path
        for name in names:
            self._files[name] = os.open(f"{path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
            self._file_mode = os.fstat(self._files[name]).st_mode
        self._clean = backdate(path)

    def _untouched(self) -> bool:
        try:
            found = os.lstat(self.path)
        except OSError:
            return False
        return (found.st_ino, found.st_mode, found.st_mtime_ns) == self._clean and self._files_are_intact()

    def _sweep(self) -> bool:
        """Whether deleting some files has made the folder as good as new."""
        try:
            found = os.lstat(self.path)
            if not self._clean or (found.st_ino, found.st_mode) != self._clean[:2]:
                return False
            names = set(os.listdir(self.path))
            if len(names) > MOST_FILES_SWEPT or not names >= self._files.keys():
                return False
            for name in names - self._files.keys():
                self._put_away(f"{self.path}/{name}")
            self._clean = backdate(self.path)
            return self._files_are_intact() and all(
                os.path.samestat(os.lstat(f"{self.path}/{name}"), os.fstat(it)) for name, it in self._files.items()
            )
        except OSError:
            return False

    def _put_away(self, path: str) -> None:
        """The next task may be sent a program too, and rewriting a file is cheaper than deleting one and making one."""
        found = os.lstat(path)
        is_program = stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IXUSR and found.st_size <= LARGEST_SPARE
        is_plain = found.st_nlink == 1 and (found.st_uid, found.st_gid) == (os.geteuid(), os.getegid())
        if is_program and is_plain and not os.listxattr(path):
            os.rename(path, spare_for(self.path))
        else:
            os.unlink(path)

    def _files_are_intact(self) -> bool:
        for name, descriptor in self._files.items():
            found = os.fstat(descriptor)
            if found.st_mode != self._file_mode or found.st_nlink != 1 or found.st_size != self._sizes[name]:
                return False
        return True

    def _delete(self) -> None:
        for descriptor in self._files.values():
            os.close(descriptor)
        if self.path:
            with contextlib.suppress(OSError):
                os.chmod(self.folder, 0o700)
            remove_tree(self.path)
        self.path, self._files, self._sizes = "", {}, {}


def spare_for(scratch: str) -> str:
    """Where the last task's program may be, for as long as tasks follow one another."""
    return f"{os.path.dirname(scratch)}/spare"


def _overwrite(descriptor: int, data: bytes) -> int:
    done = os.pwrite(descriptor, data, 0)
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], done)
    return done


def backdate(path: str) -> tuple[int, int, int]:
    """Age a file by a second, so that a change shows even within one tick of the clock. Return inode, mode and time."""
    found = os.lstat(path)
    os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns - SECOND_NS), follow_symlinks=False)
    return found.st_ino, found.st_mode, os.lstat(path).st_mtime_ns


def remove_tree(path: str) -> None:
    """Whatever its modes and however deep it is, following no link. If that fails, it is at least moved aside."""
    try:
        if stat.S_ISDIR(os.lstat(path).st_mode):
            empty_folder(path)
            os.rmdir(path)
        else:
            os.unlink(path)
    except FileNotFoundError:
        pass
    except OSError as error:
        print(f"cannot delete {path}: {error}", file=sys.stderr)
        with contextlib.suppress(OSError):
            os.rename(path, f"{path}.undeletable")


def empty_folder(path: str) -> None:
    """Walks with one descriptor and no recursion, unlike `shutil.rmtree`."""
    os.chmod(path, 0o700)
    here = os.open(path, FOLDER)
    try:
        trail = [("", _delete_files(here))]  # Each folder on the way down, and the folders still left in it.
        while trail[-1][1] or len(trail) > 1:
            if trail[-1][1]:
                name = trail[-1][1].pop()
                os.chmod(name, 0o700, dir_fd=here)
                here = _step(here, name)
                trail.append((name, _delete_files(here)))
            else:
                here = _step(here, "..")
                os.rmdir(trail.pop()[0], dir_fd=here)
    finally:
        os.close(here)


def _step(here: int, name: str) -> int:
    there = os.open(name, FOLDER, dir_fd=here)
    os.close(here)
    return there


def _delete_files(folder: int) -> list[str]:
    """Return the names of the folders that remain."""
    folders = []
    for name in os.listdir(folder):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            folders.append(name)
        else:
            os.unlink(name, dir_fd=folder)
    return folders
