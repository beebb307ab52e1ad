"""What all encrypted `io` objects share: their buffers, and when they commit."""

import atexit
import contextlib
import gc
import io
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any, NoReturn

from . import _native
from ._types import Buffer

_FORKED = "a forked process must open the file itself to change it"

# The plaintext in one record.
RECORD = 65536

_writers: "weakref.WeakSet[EncryptedFile]" = weakref.WeakSet()


class EncryptedFile(io.BufferedIOBase):
    """What `bestiary.open` returns in a binary mode.

    What is written takes effect all at once, at `close`, `commit` or `sync`, and in mode `a` at
    `flush`. An exception inside `with` discards the rest, and so does forgetting to close the file.
    """

    name: Any
    mode: str

    def __init__(self, mode: str, name: Any) -> None:
        self.mode, self.name = mode, name
        # Where the two buffers start. At most one of them holds anything.
        self._position = 0
        # What has been read ahead for `readline`, up to the end of a record.
        self._window = io.BytesIO()
        # The window again if it is whole lines, and otherwise empty. One call then takes a line
        # from it, so threads need no lock for that, which would take longer than all the rest.
        self._lines = self._window
        # Small writes that follow another.
        self._pending = _native.Pending()
        self._mutex = threading.RLock()
        self._unsaved = self._in_write = self._cut_short = self._has_warned = False
        # Whether there are changes that have been synced and not committed.
        self._has_log = False
        self._syncs_at_flush = mode[0] == "a"
        self._is_closing = False
        self._owner = os.getpid()
        if mode != "rb":
            _writers.add(self)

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

        The log lies beside the file until that is committed or closed. In mode `a`, `flush` does
        the same.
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
            self._drop_buffers()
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
                # What a signal's handler wrote from now on could come too late to be saved.
                self._is_closing = not self._in_write
                self._pending.set_room(None)
                if self._has_changes or self._has_log:
                    self._settle()
                    self._check_whole()
                    self._save()
            finally:
                self._end()

    def tell(self) -> int:
        with self._lock:
            self._check_open()
            return self._position + self._window.tell() + len(self._pending)

    def flush(self) -> None:
        """In mode `a`, this is `sync`. In any other, it commits nothing."""
        super().flush()
        if self._syncs_at_flush and self._has_changes and not self._is_inherited:
            with self._lock:
                if not self._in_write:
                    self.sync()

    def __next__(self) -> bytes:
        if line := self._lines.readline() or self.readline():
            return line
        raise StopIteration

    def readline(self, size: int | None = -1, /) -> bytes:
        if line := self._lines.readline(size):
            return line
        with self._lock:
            self._check_open()
            pieces, left = [], -1 if size is None or size < 0 else size
            while left != 0:
                piece = self._window.readline(left)
                if not piece and not (piece := self._refill(io.BytesIO.readline, left)):
                    break
                pieces.append(piece)
                left = 0 if piece.endswith(b"\n") else left - len(piece)
            return b"".join(pieces)

    def _read_window(self, size: int) -> bytes:
        """Up to `size` bytes of one record."""
        with self._lock:
            self._check_open()
            data = self._window.read(size)
            return data if data or size == 0 else self._refill(io.BytesIO.read, size)

    def _refill(self, take: Callable[[io.BytesIO, int], bytes], size: int) -> bytes:
        """Moves the window on to what follows, and reads from it before any other thread can."""
        with self._lock:
            self._settle()
            data = self._rest_of_record()
            end = data.rfind(b"\n") + 1
            self._window = io.BytesIO(data[:end] or data)
            taken = take(self._window, size)
            if end:
                self._lines = self._window
            return taken

    def write(self, data: Buffer, /) -> int:
        return self._pending.write(self._write_now, data)

    def _write_now(self, data: Buffer) -> int:
        """For a write that cannot simply join the one before it."""
        with self._lock:
            if self._is_closing and not self.closed:
                raise RuntimeError(f"reentrant call inside {self!r}")
            if self._in_write and self.mode[0] == "a":
                # A signal handler that logs. Its line follows the write that it has interrupted.
                return self._pending.push(data)
            if not self.writable():
                raise io.UnsupportedOperation("write")
            memoryview(data)  # a wrong type spoils nothing
            self._settle()
            written = self._pass_on(data)
            self._pending.set_room(RECORD)
            return written

    def _settle(self) -> None:
        """Empties both buffers, so that `_position` is the position."""
        self._check_open()
        self._pending.set_room(None)
        if self._cut_short:
            self._mend()
        self._drop_window()
        while self._pending:
            self._pass_on(None)

    def _drop_window(self) -> None:
        # In a cycle, the collector may have closed the window before it comes to this file.
        read, empty = 0 if self._window.closed else self._window.tell(), io.BytesIO()
        self._position, self._window, self._lines = self._position + read, empty, empty

    def _drop_buffers(self) -> None:
        self._drop_window()
        self._pending.set_room(None)
        self._position += len(self._pending)
        self._pending.forget(len(self._pending))

    def _pass_on(self, data: Buffer | None) -> int:
        """Writes `data`, or without any, what is pending."""
        self._check_whole()
        try:
            # From here on, a signal's handler cannot write the pending bytes a second time.
            self._in_write = True
            self._aim()
            self._unsaved = self._cut_short = True
            written = self._put(self._pending.peek() if data is None else data)
            # Python runs a signal's handler after a call, and so not between these two lines.
            self._position += written
            self._pending.forget(written if data is None else 0)
            self._cut_short = False
        finally:
            self._in_write = False
        return written

    @property
    def _has_changes(self) -> bool:
        return self._unsaved or bool(self._pending)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        """Goes around a commit or a sync, during which a signal's handler may write more."""
        with self._lock:
            self._settle()
            self._check_whole()
            try:
                self._unsaved = False
                yield
            except BaseException:
                self._unsaved = True
                raise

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
        if self._has_changes and not self._is_inherited and not self._has_warned:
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

    def _end(self) -> None:
        """What `close` does after saving, or failing to."""
        self.discard()

    def __copy__(self) -> NoReturn:
        raise TypeError("an open file cannot be copied")

    def _rest_of_record(self) -> bytes:
        """What follows `_position`. It stops there, so that damage further on does not fail it."""
        raise io.UnsupportedOperation("read")

    def _aim(self) -> None:
        """Moves `_position` to where the next write goes."""

    def _mend(self) -> None:
        """Undoes the part of a failed write that was done, and clears `_cut_short`, if it can."""

    def _put(self, data: Buffer) -> int:
        """Writes all of `data` at `_position`."""
        raise NotImplementedError

    def _save(self) -> None:
        raise NotImplementedError

    def _release(self) -> None:
        raise NotImplementedError


def _log_streams() -> list[object]:
    """The binary files under every `logging` handler, after flushing the handlers."""
    if (logging := sys.modules.get("logging")) is None:
        return []
    handlers = [found for found in gc.get_objects() if issubclass(type(found), logging.Handler)]
    for handler in handlers:
        with contextlib.suppress(Exception):
            handler.flush()
    return [getattr(getattr(handler, "stream", None), "buffer", None) for handler in handlers]


@atexit.register
def _at_exit() -> None:
    """Finalisers may never run now, or run too late to warn."""
    files = [file for file in _writers if not file.closed and not file._is_inherited]
    # `logging` never closes its stream. It writes whole records, so that is complete by now.
    logs = _log_streams() if any(file.mode in ("wb", "xb") for file in files) else []
    for file in files:
        try:
            if file.mode in ("wb", "xb") and file in logs:
                file.close()
            elif file._has_log and not file._has_changes:
                file.commit()
            file._warn_if_unsaved()
        except Exception as error:
            # One file's failure must not cost the others.
            sys.excepthook(type(error), error, error.__traceback__)


def _in_child() -> None:
    """Sends a forked child's every call the long way, on which it is turned away."""
    for file in _writers:
        # A thread that the child does not have may hold the old lock.
        file._mutex = threading.RLock()
        file._drop_buffers()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_child)
