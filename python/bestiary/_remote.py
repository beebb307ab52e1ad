"""Reading and writing one file through fsspec."""

import contextlib
import errno
import functools
import io
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from fsspec import AbstractFileSystem
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFile, MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

from . import _native
from ._errors import AuthenticationError
from ._files import Reading, reader_in_memory

MOST_AHEAD = 4 << 20


def is_local(fs: AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


def unwrapped(fs: AbstractFileSystem, path: str) -> tuple[AbstractFileSystem, str]:
    """The file system that really holds a file, and its path there."""
    while isinstance(fs, DirFileSystem):
        fs, path = fs.fs, fs._join(path)
    return fs, fs._strip_protocol(path)


def protocols(fs: AbstractFileSystem) -> tuple[str, ...]:
    """A file system's names, which fsspec gives as one string or as several."""
    return (fs.protocol,) if isinstance(fs.protocol, str) else tuple(fs.protocol)


def forget(fs: AbstractFileSystem, path: str) -> None:
    """Drops what is cached about a file. FTP looks a file up in its folder's listing."""
    fs.invalidate_cache(path)
    fs.invalidate_cache(fs._parent(path))


def which_version(version_id: str | None) -> dict[str, str]:
    """The arguments that pick one of an object's versions, which not every file system takes."""
    return {} if version_id is None else {"version_id": version_id}


def fresh_info(fs: AbstractFileSystem, path: str, **which: str) -> dict[str, Any]:
    """A file's details, and not those of a listing made before it changed."""
    forget(fs, path)
    info: dict[str, Any] = fs.info(path, **which)
    if info["type"] == "directory":
        raise IsADirectoryError(path)
    return info


def identity(info: dict[str, Any]) -> dict[str, Any]:
    """The details that change when a file is replaced."""
    names = ("size", "ETag", "etag", "VersionId", "generation", "mtime", "modify", "ino", "created")
    return {name: info[name] for name in names if name in info}


class Ranges:
    """Fetches the ranges asked for. Only a run of small requests end to end makes it read ahead."""

    def __init__(self, fs: AbstractFileSystem, path: str, size: int, **which: str) -> None:
        self._fs, self._path, self._size, self._which = fs, path, size, which
        self._lock = threading.Lock()
        # Threads would garble a file system that has only one connection, as FTP's does.
        self._one_at_a_time = contextlib.nullcontext() if fs.async_impl else threading.Lock()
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
        with self._one_at_a_time:
            data: bytes = self._fs.cat_file(self._path, start=offset, end=end, **self._which)
        if len(data) == self._size > end - offset:
            # A server without ranges sends the whole file, so that is kept.
            self._ahead = (0, data)
            return data[offset : offset + length]
        if extra:
            self._ahead = (offset, data)
        return data[:length]


@contextlib.contextmanager
def _blaming_a_replacement(
    fs: AbstractFileSystem, path: str, info: dict[str, Any], which: dict[str, str]
) -> Iterator[None]:
    """Nothing locks a remote file, so what looks like damage may be bytes of its successor."""
    try:
        yield
    except AuthenticationError as error:
        if identity(fresh_info(fs, path, **which)) != identity(info):
            raise OSError(f"{path!r} was replaced while it was being read") from error
        raise


class _RemoteReading(Reading):
    def __init__(
        self,
        file: _native.Reader,
        path: str,
        guard: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        super().__init__(file, "rb", path)
        self._guard = guard

    def _ahead(self, size: int) -> bytes:
        with self._guard():
            return super()._ahead(size)


def open_remote(
    fs: AbstractFileSystem, path: str, settings: _native.Options, version_id: str | None
) -> Reading:
    """Opens a file to read. `version_id` is the store's own, for one of an object's versions."""
    which = which_version(version_id)
    info = fresh_info(fs, path, **which)
    if (size := info.get("size")) is None:
        # The root is found from the size, so a file of unknown size is fetched whole.
        return Reading(reader_in_memory(fs.cat_file(path, **which), settings), "rb", path)
    guard = functools.partial(_blaming_a_replacement, fs, path, info, which)
    with guard():
        reader = _native.Reader.of_ranges((size, Ranges(fs, path, size, **which)), settings)
    return _RemoteReading(reader, path, guard)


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
    return _Remote(fs, path, overwrite, **options)


def refuse_existing(fs: AbstractFileSystem, path: str) -> None:
    forget(fs, path)
    if fs.exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)


@contextlib.contextmanager
def naming_a_conflict(fs: AbstractFileSystem, path: str, overwrite: bool) -> Iterator[None]:
    """If an object has appeared under this name, S3 says only that a precondition failed."""
    try:
        yield
    except OSError:
        if not overwrite:
            refuse_existing(fs, path)
        raise


class _Remote:
    def __init__(self, fs: AbstractFileSystem, path: str, overwrite: bool, **options: Any) -> None:
        self._fs, self._path, self._settled = fs, path, False
        self._overwrite, self._temporary = overwrite, ""
        if {"ftp", "sftp"} & set(protocols(fs)):
            # These would write in the server's /tmp, which may be missing or on another disk.
            self._temporary = f"{fs._parent(path).rstrip('/')}/.bestiary-{uuid.uuid4().hex}.tmp"
            self._file = fs._open(self._temporary, mode="wb", **options)
        elif isinstance(fs, MemoryFileSystem):
            # Its `_open` replaces the old file at once, whatever `autocommit` says.
            self._file = MemoryFile(fs, path)
        elif type(fs)._open is AbstractFileSystem._open:
            # The file that this would give drops whatever is written to it.
            raise io.UnsupportedOperation(f"cannot write through {type(fs).__name__}")
        else:
            # S3 can refuse, at the commit, an object that has appeared meanwhile.
            mode = "xb" if hasattr(fs, "call_s3") and not overwrite else "wb"
            # `open` would also enter the file in a transaction that nobody ends.
            self._file = fs._open(path, mode=mode, autocommit=False, **options)

    def write(self, data: bytes, /) -> int:
        self._file.write(data)
        return len(data)

    def commit(self) -> None:
        if self._settled:
            return
        try:
            # This comes before the file is closed, since that is when a cache uploads it.
            if not self._overwrite:
                refuse_existing(self._fs, self._path)
            with naming_a_conflict(self._fs, self._path, self._overwrite):
                self._file.close()
                if self._temporary:
                    self._fs.mv(self._temporary, self._path)
                elif hasattr(self._file, "commit") and not getattr(self._file, "autocommit", False):
                    self._file.commit()
        except BaseException:
            self.discard()
            raise
        self._settled = True
        forget(self._fs, self._path)

    def discard(self) -> None:
        if self._settled:
            return
        self._settled = True
        # This runs while another error is on its way, which must not be hidden.
        with contextlib.suppress(Exception):
            if self._temporary:
                if not isinstance(self._file, AbstractBufferedFile):
                    self._file.close()
                self._fs.rm_file(self._temporary)
            else:
                getattr(self._file, "discard", self._file.close)()
        if isinstance(self._file, AbstractBufferedFile):
            # Closing it, as the collector would, uploads what it holds.
            self._file.closed = True
