"""Encrypted files in each binary mode."""

import io
import operator
from collections.abc import Callable
from typing import Any

from . import _alien, _native
from ._base import RECORD, EncryptedFile
from ._types import Buffer

# As good as no limit, since a file holds at most 16 TiB.
ALL = 1 << 62
# The longest read that gains by reading ahead.
_SMALL = RECORD // 4


def _limit(size: int | None) -> int:
    return ALL if size is None or size < 0 else min(size, ALL)


def reader_in_memory(data: bytes, settings: _native.Options) -> _native.Reader:
    """Opens an encrypted file that is held whole in `data`."""
    return _native.Reader.of_ranges((len(data), lambda at, n: data[at : at + n]), settings)


class Reading(EncryptedFile):
    """A file that can be read at any offset."""

    def __init__(self, file: _native.Reader | _native.Editor, mode: str, name: Any) -> None:
        super().__init__(mode, name)
        self._file, self._reads_in_order = file, False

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
            self._settle()
            position = operator.index(offset) + (0, self._position, self._size)[whence]
            if position < 0:
                # zipfile counts on an OSError here, as from a plain file.
                raise OSError(22, "cannot seek to before the start of the file")
            self._position, self._reads_in_order = position, False
            return position

    def _ahead(self, size: int) -> bytes:
        if not self.readable():
            raise io.UnsupportedOperation("read")
        with _alien.call():
            return self._file.read_at(min(self._position, ALL), size)

    def _rest_of_record(self) -> bytes:
        return self._ahead(RECORD - self._position % RECORD)

    def read(self, size: int | None = -1, /) -> bytes:
        with self._mutex:
            if size is not None and 0 < size <= _SMALL:
                if len(data := self._window.read(size)) == size:
                    return data
                self._window.seek(-len(data), io.SEEK_CUR)
        with self._lock:
            self._settle()
            data = self._ahead(_limit(size))
            self._position += len(data)
            # More small reads are likely, and the rest of this record has been verified already.
            if self._reads_in_order and 0 < len(data) <= _SMALL and self._position % RECORD:
                self._refill(io.BytesIO.read, 0)
            self._reads_in_order = True
            return data

    def read1(self, size: int = -1, /) -> bytes:
        # A text file reads through this, in pieces too small to fetch one by one.
        if size > RECORD:
            return self.read(size)
        return self._read_window(size)

    def peek(self, size: int = 0, /) -> bytes:
        """Some of the bytes ahead, without moving."""
        with self._lock:
            self._settle()
            return self._ahead(max(size, min(1024, RECORD - self._position % RECORD)))

    def _release(self) -> None:
        self._file.close()

    _release_in_child = _release


class Editing(Reading):
    """A local file that is changed in place."""

    _file: _native.Editor

    def __init__(self, file: _native.Editor, mode: str, name: Any) -> None:
        super().__init__(file, mode, name)
        self._version = file.version
        if mode[0] == "a":
            self._position = file.size

    @property
    def version(self) -> str:
        return self._version

    def writable(self) -> bool:
        self._check_open()
        return True

    def _aim(self) -> None:
        if self.mode[0] == "a":
            self._position = self._size

    def _mend(self) -> None:
        # A log must outlast a signal or a full disk, and `logging` knows nothing of `rollback`.
        if self.mode[0] == "a":
            self._file.set_size(self._position)
            self._cut_short = False

    def _put(self, data: Buffer) -> int:
        return self._file.write_at(min(self._position, ALL), data)

    def truncate(self, size: int | None = None, /) -> int:
        with self._lock:
            self._settle()
            size = self._position if size is None else size
            if size < 0:
                raise ValueError("a size cannot be negative")
            self._file.set_size(min(size, ALL))
            self._unsaved = True
            return size

    def commit(self) -> None:
        with self._saving():
            self._has_log = False
            self._version = self._file.commit()

    _save = commit

    def sync(self) -> None:
        with self._saving():
            # Even a sync that fails may have reached the disk.
            self._has_log = True
            self._version = self._file.sync(self.mode[0] == "a")

    def rollback(self) -> None:
        with self._lock:
            self._check_open()
            self._drop_buffers()
            self._file.rollback()
            self._cut_short = False


class Streaming(EncryptedFile):
    """A file that can only be read from front to back, such as a pipe."""

    def __init__(self, stream: _native.Decryptor, name: Any) -> None:
        super().__init__("rb", name)
        self._stream = stream
        self._record, self._record_end = b"", 0

    def readable(self) -> bool:
        self._check_open()
        return True

    def _rest_of_record(self) -> bytes:
        if self._position == self._record_end:
            self._record = self._stream.next()
            self._record_end += len(self._record)
        return self._record[self._position - self._record_end :]

    def read1(self, size: int = -1, /) -> bytes:
        return self._read_window(size)

    def read(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            pieces, wanted = [], _limit(size)
            while piece := self.read1(wanted):
                pieces.append(piece)
                wanted -= len(piece)
            return b"".join(pieces)

    def peek(self, size: int = 0, /) -> bytes:
        """Some of the bytes ahead, without moving."""
        with self._lock:
            data = self.read1(1024)
            self._window.seek(-len(data), io.SEEK_CUR)
            return data

    def _release(self) -> None:
        self._stream.close()


class Writing(EncryptedFile):
    """A new file, written from front to back. `conclude` is told whether it was finished."""

    def __init__(
        self,
        stream: _native.Encryptor,
        mode: str,
        name: Any,
        conclude: Callable[[bool], object] | None = None,
    ) -> None:
        super().__init__(mode, name)
        self._stream, self._conclude = stream, conclude
        self._version: str | None = None
        self._unsaved = True

    @property
    def version(self) -> str | None:
        return self._version

    def writable(self) -> bool:
        self._check_open()
        return True

    def _put(self, data: Buffer) -> int:
        return self._stream.write(data)

    def _save(self) -> None:
        self._version = self._stream.finish()

    def _release(self) -> None:
        self._stream.close()
        if self._conclude:
            self._conclude(self._version is not None)
