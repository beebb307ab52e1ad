"""Encrypted files as `io` objects."""

import functools
import io
import operator
import os
import threading
import warnings
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

from . import _exit, _native
from ._types import Buffer

_FORKED = "a forked process must open the file itself to change it"

# As good as no limit, since a file holds at most 16 TiB.
ALL = 1 << 62


def _limit(size: int | None) -> int:
    return ALL if size is None or size < 0 else min(size, ALL)


class EncryptedFile(io.BufferedIOBase):
    """What `bestiary.open` returns in a binary mode.

    What is written takes effect all at once, at `close`, `commit` or `sync`. An exception inside
    `with` discards the rest, and so does forgetting to close the file.
    """

    name: Any
    mode: str

    def __init__(self, mode: str, name: Any) -> None:
        self.mode, self.name = mode, name
        self._position = 0
        self._mutex = threading.RLock()
        self._unsaved = self._in_write = self._cut_short = self._has_warned = False
        # Whether there are changes that have been synced and not committed.
        self._has_log = False
        # Set on a log once the interpreter is exiting, since nothing will commit it later.
        self._commits_at_flush = False
        self._owner = os.getpid()
        if mode != "rb":
            _exit.watch(self)

    @property
    def _is_inherited(self) -> bool:
        return os.getpid() != self._owner

    @property
    def _lock(self) -> "threading.RLock":
        """Every use of the file starts by taking this, so a forked child is turned away here."""
        if self.mode != "rb" and self._is_inherited:
            raise OSError(_FORKED)
        return self._mutex

    @property
    def version(self) -> str | None:
        """The version id of what is being read or was last committed, where that is known."""
        return None

    def commit(self) -> None:
        """In mode `a`, or one with `+`, makes the changes so far part of the file, atomically."""
        raise io.UnsupportedOperation("commit")

    def sync(self) -> None:
        """Like `commit`, but much quicker: the changes go to a log, and get no version id yet.

        The log lies beside the file until that is committed or closed.
        """
        raise io.UnsupportedOperation("sync")

    def rollback(self) -> None:
        """Discards the changes since the last `commit` or `sync`, and keeps the file open."""
        raise io.UnsupportedOperation("rollback")

    def discard(self) -> None:
        """Closes the file without committing anything more."""
        if self._is_inherited:
            # A forked child leaves the file to its parent.
            self._unsaved = False
            self._release_in_child()
            super().close()
            return
        with self._lock:
            self._check_idle()
            self._unsaved = self._has_log = False
            if not self.closed:
                try:
                    self._release()
                finally:
                    super().close()

    def close(self) -> None:
        """Commits what has been written, and closes the file."""
        if self._is_inherited:
            unsaved = self._unsaved
            self.discard()
            if unsaved:
                raise OSError(_FORKED)
            return
        with self._lock:
            try:
                if self._unsaved or self._has_log:
                    self._check_whole()
                    self._save()
            finally:
                self._end()

    def tell(self) -> int:
        self._check_open()
        return self._position

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.discard()

    def __del__(self) -> None:
        # The collector also runs after an exception, so finishing here could pass off half a file
        # as a whole one.
        try:
            self._warn_if_unsaved()
        finally:
            self.discard()

    def _release_in_child(self) -> None:
        """Closes a forked child's copy of a descriptor, whose lock would outlive the parent."""

    def _warn_if_unsaved(self) -> None:
        if self._unsaved and not self._is_inherited and not self._has_warned:
            self._has_warned = True
            message = f"{self!r} was never closed, so what was written to it is discarded"
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def __repr__(self) -> str:
        return f"<bestiary.EncryptedFile name={self.name!r} mode={self.mode!r}>"

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        self._check_idle()

    def _check_idle(self) -> None:
        # Only a signal handler, or the file underneath, can get here in the middle of a write.
        with self._lock:
            if self._in_write:
                raise RuntimeError(f"reentrant call inside {self!r}")

    def _check_whole(self) -> None:
        self._check_open()
        if self._cut_short:
            raise OSError("a write failed part of the way, so nothing more can be committed")

    def _write(self, write: Callable[[Buffer], int], data: Buffer) -> int:
        with self._lock:
            self._check_whole()
            memoryview(data)  # a wrong type spoils nothing
            try:
                self._unsaved = self._in_write = self._cut_short = True
                written = write(data)
                self._position += written
                self._cut_short = False
            finally:
                self._in_write = False
            return written

    def _end(self) -> None:
        """What `close` does after saving, or failing to."""
        self.discard()

    def __copy__(self) -> NoReturn:
        raise TypeError("an open file cannot be copied")

    def _save(self) -> None:
        raise NotImplementedError

    def _release(self) -> None:
        raise NotImplementedError


def reader_in_memory(data: bytes, settings: _native.Options) -> _native.Reader:
    """Opens an encrypted file that is held whole in `data`."""
    return _native.Reader.of_ranges((len(data), lambda at, n: data[at : at + n]), settings)


class Reading(EncryptedFile):
    """A file that can be read at any offset."""

    def __init__(self, file: _native.Reader | _native.Editor, mode: str, name: Any) -> None:
        super().__init__(mode, name)
        self._file = file

    @property
    def version(self) -> str:
        return self._file.version

    @property
    def _size(self) -> int:
        """The length of the plaintext."""
        return self._file.size

    def readable(self) -> bool:
        self._check_open()
        return self.mode != "ab"

    def seekable(self) -> bool:
        self._check_open()
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        with self._lock:
            if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
                raise ValueError(f"invalid whence {whence!r}")
            position = operator.index(offset) + (0, self.tell(), self._size)[whence]
            if position < 0:
                # zipfile counts on an OSError here, as from a plain file.
                raise OSError(22, "cannot seek to before the start of the file")
            self._position = position
            return position

    def _ahead(self, size: int) -> bytes:
        if not self.readable():
            raise io.UnsupportedOperation("read")
        return self._file.read_at(min(self._position, ALL), size)

    def read(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            data = self._ahead(_limit(size))
            self._position += len(data)
            return data

    def read1(self, size: int = -1, /) -> bytes:
        return self.read(size if size >= 0 else 65536)

    def peek(self, size: int = 0, /) -> bytes:
        """Some of the bytes ahead, without moving: `readline` is built on this."""
        with self._lock:
            # It stops at the end of the record, so that damage further on does not fail it.
            return self._ahead(max(size, min(1024, 65536 - self._position % 65536)))

    def _release(self) -> None:
        self._file.close()

    _release_in_child = _release


class Editing(Reading):
    """A local file that is changed in place. `undo` is called if it is never committed."""

    _file: _native.Editor

    def __init__(
        self, file: _native.Editor, mode: str, name: Any, undo: Callable[[], object] | None = None
    ) -> None:
        super().__init__(file, mode, name)
        self._version, self._undo, self._unsaved = file.version, undo, undo is not None
        if mode[0] == "a":
            self._position = file.size

    @property
    def version(self) -> str:
        return self._version

    def writable(self) -> bool:
        self._check_open()
        return True

    def write(self, data: Buffer, /) -> int:
        with self._lock:
            self._check_open()
            if self.mode[0] == "a":
                self._position = self._size
            return self._write(
                functools.partial(self._file.write_at, min(self._position, ALL)), data
            )

    def truncate(self, size: int | None = None, /) -> int:
        with self._lock:
            self._check_open()
            size = self._position if size is None else size
            if size < 0:
                raise ValueError("a size cannot be negative")
            self._file.set_size(min(size, ALL))
            self._unsaved = True
            return size

    def commit(self) -> None:
        with self._lock:
            self._check_whole()
            self._version = self._file.commit()
            self._unsaved, self._has_log, self._undo = False, False, None

    _save = commit

    def sync(self) -> None:
        with self._lock:
            self._check_whole()
            # Even a sync that fails may have reached the disk, so the file must stay.
            self._has_log, self._undo = True, None
            self._version = self._file.sync()
            self._unsaved = False

    def rollback(self) -> None:
        with self._lock:
            self._check_open()
            self._file.rollback()
            self._cut_short = False

    def flush(self) -> None:
        super().flush()
        if self._commits_at_flush and self._unsaved and not self._is_inherited:
            self.commit()

    def _release(self) -> None:
        try:
            if self._undo:
                self._undo()
        finally:
            super()._release()


class Streaming(EncryptedFile):
    """A file that can only be read from front to back, such as a pipe."""

    def __init__(self, stream: _native.Decryptor, name: Any) -> None:
        super().__init__("rb", name)
        self._stream = stream
        self._record = io.BytesIO()

    def readable(self) -> bool:
        self._check_open()
        return True

    def read1(self, size: int = -1, /) -> bytes:
        with self._lock:
            self._check_open()
            data = self._record.read(size)
            if not data and size != 0:
                self._record = io.BytesIO(self._stream.next())
                data = self._record.read(size)
            self._position += len(data)
            return data

    def read(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            pieces, wanted = [], _limit(size)
            while piece := self.read1(wanted):
                pieces.append(piece)
                wanted -= len(piece)
            return b"".join(pieces)

    def peek(self, size: int = 0, /) -> bytes:
        """Some of the bytes ahead, without moving: `readline` is built on this."""
        with self._lock:
            data = self.read1(1024)
            self._record.seek(-len(data), io.SEEK_CUR)
            self._position -= len(data)
            return data

    def _release(self) -> None:
        self._stream.close()


class Writing(EncryptedFile):
    """A new file, written from front to back. `settle` is told whether it was finished."""

    def __init__(
        self,
        stream: _native.Encryptor,
        mode: str,
        name: Any,
        settle: Callable[[bool], object] | None = None,
    ) -> None:
        super().__init__(mode, name)
        self._stream, self._settle = stream, settle
        self._version: str | None = None
        self._unsaved = True

    @property
    def version(self) -> str | None:
        return self._version

    def writable(self) -> bool:
        self._check_open()
        return True

    def write(self, data: Buffer, /) -> int:
        return self._write(self._stream.write, data)

    def _save(self) -> None:
        self._version = self._stream.finish()

    def _release(self) -> None:
        self._stream.close()
        if self._settle:
            self._settle(self._version is not None)


class EncryptedTextFile(io.TextIOWrapper):
    """What `bestiary.open` returns in a text mode. It commits as `EncryptedFile` does."""

    def __init__(self, file: EncryptedFile, mode: str, **text_options: Any) -> None:
        self._file, self._mode = file, mode
        # Unless the file claims now that it can seek, UTF-16 gets no byte order mark.
        if not file.readable():
            vars(file)["seekable"] = lambda: True
        try:
            # No text waits here, so the file knows all that is unsaved.
            super().__init__(file, write_through=True, **text_options)
        finally:
            vars(file).pop("seekable", None)

    @property
    def version(self) -> str | None:
        """As in `EncryptedFile`."""
        return self._file.version

    @property
    def mode(self) -> str:
        return self._mode

    def commit(self) -> None:
        """In mode `a`, or one with `+`, makes the changes so far part of the file, atomically."""
        self.flush()
        self._file.commit()

    def sync(self) -> None:
        """As in `EncryptedFile`."""
        self.flush()
        self._file.sync()

    def rollback(self) -> None:
        """As in `EncryptedFile`. It moves to the end, as the old place may split a character."""
        self._file.rollback()
        self.seek(0, io.SEEK_END)

    def discard(self) -> None:
        """Closes the file without committing anything more."""
        self._file.discard()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.discard()

    def __del__(self) -> None:
        """Leaves an unclosed file to its own finaliser. The inherited one would commit it."""
