"""Encrypted files in a text mode."""

import contextlib
import io
from collections.abc import Iterator
from types import MethodType, TracebackType
from typing import Any

from ._base import EncryptedFile


class EncryptedTextFile(io.TextIOWrapper):
    """What `bestiary.open` returns in a text mode. It commits as `EncryptedFile` does."""

    def __init__(self, file: EncryptedFile, mode: str, **text_options: Any) -> None:
        self._file, self._mode = file, mode
        # Unless the file claims now that it can seek, UTF-16 gets no byte order mark.
        if not file.readable():
            vars(file)["seekable"] = lambda: True
        try:
            # No text waits here, where an exception could drop it without the file knowing.
            super().__init__(file, write_through=True, **text_options)
        finally:
            vars(file).pop("seekable", None)
        # So each line is a call, which this keeps out of Python. It makes a cycle, which lasts only
        # as long as this wrapper does.
        vars(file)["write"] = MethodType(file._pending.write, file._write_now)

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
            before = file._syncs_at_flush
            try:
                file._syncs_at_flush = False
                yield
            finally:
                file._syncs_at_flush = before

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
        text_options["write_through"] = True
        with self._without_sync():
            super().reconfigure(**text_options)

    def detach(self) -> Any:
        with self._without_sync():
            return super().detach()

    def close(self) -> None:
        with self._without_sync():
            super().close()

    def commit(self) -> None:
        """In mode `a`, or one with `+`, makes the changes so far part of the file, atomically."""
        with self._without_sync():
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
        vars(self._file).pop("write", None)
