"""Reading and writing one file through fsspec."""

import contextlib
import errno
import io
import os
import threading
from typing import Any, Protocol

from fsspec import AbstractFileSystem
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFile, MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

from . import _native

MOST_AHEAD = 4 << 20


def is_local(fs: AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


def unwrapped(fs: AbstractFileSystem, path: str) -> tuple[AbstractFileSystem, str]:
    """The file system that really holds a file, and its path there."""
    while isinstance(fs, DirFileSystem):
        fs, path = fs.fs, fs._join(path)
    return fs, fs._strip_protocol(path)


def fresh_info(fs: AbstractFileSystem, path: str) -> dict[str, Any]:
    """A file's details, and not those of a listing made before it changed."""
    fs.invalidate_cache(path)
    info: dict[str, Any] = fs.info(path)
    if info["type"] == "directory":
        raise IsADirectoryError(path)
    return info


class Ranges:
    """Fetches the ranges asked for. Only a run of small requests end to end makes it read ahead."""

    def __init__(self, fs: AbstractFileSystem, path: str, size: int) -> None:
        self._fs, self._path, self._size = fs, path, size
        self._lock = threading.Lock()
        self._run = range(0)
        self._ahead = (0, b"")

    def __call__(self, offset: int, length: int) -> bytes:
        with self._lock:
            run = len(self._run) if offset == self._run.stop else 0
            self._run = range(offset - run, offset + length)
            start, known = self._ahead
        if start <= offset and offset + length <= start + len(known):
            return known[offset - start : offset - start + length]
        extra = min(run, MOST_AHEAD) if length <= run // 4 and length < MOST_AHEAD // 4 else 0
        end = min(self._size, offset + length + extra)
        data: bytes = self._fs.cat_file(self._path, start=offset, end=end)
        if extra:
            self._ahead = (offset, data)
        return data[:length]


class Upload(Protocol):
    """A new file that replaces an old one only at `commit`, where the file system can do that."""

    def write(self, data: bytes, /) -> int: ...

    def commit(self) -> None: ...

    def discard(self) -> None:
        """Does nothing after a commit."""


def upload(
    fs: AbstractFileSystem, path: str, overwrite: bool, private: bool = False, **options: Any
) -> Upload:
    if is_local(fs):
        return _native.AtomicFile(path, private, overwrite)
    if not overwrite:
        refuse_existing(fs, path)
    return _Remote(fs, path, **options)


def refuse_existing(fs: AbstractFileSystem, path: str) -> None:
    fs.invalidate_cache(path)
    if fs.exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)


class _Remote:
    def __init__(self, fs: AbstractFileSystem, path: str, **options: Any) -> None:
        self._fs, self._path, self._settled = fs, path, False
        if isinstance(fs, MemoryFileSystem):
            # Its `_open` replaces the old file at once, whatever `autocommit` says.
            self._file = MemoryFile(fs, path)
        elif type(fs)._open is AbstractFileSystem._open:
            # The file that this would give drops whatever is written to it.
            raise io.UnsupportedOperation(f"cannot write through {type(fs).__name__}")
        else:
            # `open` would also enter the file in a transaction that nobody ends.
            self._file = fs._open(path, mode="wb", autocommit=False, **options)

    def write(self, data: bytes, /) -> int:
        self._file.write(data)
        return len(data)

    def commit(self) -> None:
        if self._settled:
            return
        try:
            self._file.close()
            if hasattr(self._file, "commit") and not getattr(self._file, "autocommit", False):
                self._file.commit()
        except BaseException:
            self.discard()
            raise
        self._settled = True
        self._fs.invalidate_cache(self._path)

    def discard(self) -> None:
        if self._settled:
            return
        self._settled = True
        # This runs while another error is on its way, which must not be hidden.
        with contextlib.suppress(Exception):
            getattr(self._file, "discard", self._file.close)()
        if isinstance(self._file, AbstractBufferedFile):
            # Closing it, as the collector would, uploads what it holds.
            self._file.closed = True
