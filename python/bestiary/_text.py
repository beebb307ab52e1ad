"""Encrypted files in a text mode."""

import atexit
import contextlib
import gc
import io
import os
import sys
import weakref
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from ._base import EncryptedFile, report_unclosed

_writers: "weakref.WeakSet[EncryptedTextFile]" = weakref.WeakSet()


class EncryptedTextFile(io.TextIOWrapper):
    """What `bestiary.open` returns in a text mode. It commits as `EncryptedFile` does."""

    def __init__(self, file: EncryptedFile, mode: str, **text_options: Any) -> None:
        self._file, self._mode = file, mode
        # Unless the file claims now that it can seek, UTF-16 gets no byte order mark.
        if not file.readable():
            vars(file)["seekable"] = lambda: True
        try:
            super().__init__(file, **text_options)
        finally:
            vars(file).pop("seekable", None)
        if file.mode != "rb":
            file._is_under_text = True
            _writers.add(self)

    @property
    def version(self) -> str | None:
        """As in `EncryptedFile`."""
        return self._file.version

    @property
    def mode(self) -> str:
        return self._mode

    @contextlib.contextmanager
    def _without_sync(self) -> Iterator[None]:
        """Python's own methods call `flush`, which in mode `a` would make half a change last."""
        file = self._file
        with file._mutex:
            before, file._syncs_at_flush = file._syncs_at_flush, False
            try:
                yield
            finally:
                file._syncs_at_flush = before

    def _hand_down(self) -> None:
        """Gives the file the text that is waiting here."""
        with self._without_sync():
            super().flush()

    def tell(self) -> int:
        with self._without_sync():
            return super().tell()

    def seek(self, cookie: int, whence: int = io.SEEK_SET, /) -> int:
        with self._without_sync():
            return super().seek(cookie, whence)

    def truncate(self, size: int | None = None, /) -> int:
        with self._without_sync():
            return super().truncate(size)

    def reconfigure(self, **text_options: Any) -> None:
        with self._without_sync():
            super().reconfigure(**text_options)

    def detach(self) -> Any:
        with self._without_sync():
            file = super().detach()
        self._file._is_under_text = False
        _writers.discard(self)
        return file

    def commit(self) -> None:
        """In mode `a`, or one with `+`, makes the changes so far part of the file, atomically."""
        self._hand_down()
        self._file.commit()

    def sync(self) -> None:
        """As in `EncryptedFile`."""
        self._hand_down()
        self._file.sync()

    def rollback(self) -> None:
        """As in `EncryptedFile`. It moves to the end, as the old place may split a character."""
        # Text that the file refuses is dropped, as it is about to be in any case.
        with contextlib.suppress(Exception):
            self._hand_down()
        self._file.rollback()
        self.seek(0, io.SEEK_END)

    def discard(self) -> None:
        """Closes the file without committing anything more."""
        self._file.discard()

    def close(self) -> None:
        if not self.closed:
            try:
                self._hand_down()
            except BaseException:
                # Python's own `close` would go on to commit the file, without its last text.
                self.discard()
                raise
        self._file.close()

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
        with contextlib.suppress(Exception):
            self._hand_down()
        file = self._file
        was_under_text, file._is_under_text = file._is_under_text, False
        # In a cycle, that finaliser may have run first, and left its work until now.
        if was_under_text and gc.is_finalized(file):
            file.__del__()


def _finish_logs(files: list[EncryptedTextFile]) -> None:
    """Closes those of `files` that are the stream of a `logging` handler, which never does.

    It writes whole records, so a log is complete wherever the program ends.
    """
    if not files or (logging := sys.modules.get("logging")) is None:
        return
    handlers = [found for found in gc.get_objects() if issubclass(type(found), logging.Handler)]
    for handler in handlers:
        with contextlib.suppress(Exception):
            handler.flush()
    for handler in handlers:
        if (stream := getattr(handler, "stream", None)) in files:
            stream.close()


@atexit.register
def _at_exit() -> None:
    """Finalisers may never run now, or run too late to warn."""
    files = [file for file in _writers if not file._file.closed and not file._file._is_inherited]
    try:
        _finish_logs([file for file in files if file._file.mode in ("wb", "xb")])
    finally:
        for file in files:
            with contextlib.suppress(Exception):
                file._hand_down()
        report_unclosed()


def _in_child() -> None:
    """Text would otherwise wait here, and the child would not hear that it cannot write."""
    for file in _writers:
        vars(file)["write"] = lambda _, binary=file._file: binary.write(b"")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_child)
