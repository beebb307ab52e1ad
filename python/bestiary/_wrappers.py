"""New files as fsspec needs them: inside a transaction, or under a compressor."""

import contextlib
from collections.abc import Callable
from typing import Any

from . import _native
from ._base import EncryptedFile
from ._files import Writing
from ._remote import Upload
from ._types import Buffer


class Deferred(Writing):
    """A file in a transaction. Closing it finishes the ciphertext, and commits nothing."""

    def __init__(self, stream: _native.Encryptor, mode: str, path: str, upload: Upload) -> None:
        super().__init__(stream, mode, path, lambda done: None if done else upload.discard())
        self._upload = upload

    def commit(self) -> None:
        with self._lock:
            self.close()
            if self.version is not None:
                self._upload.commit()

    def discard(self) -> None:
        super().discard()
        if not self._is_inherited:
            self._upload.discard()

    def _end(self) -> None:
        super().discard()


class Compressing(EncryptedFile):
    """A compressor, which commits or discards the file under it."""

    def __init__(self, file: EncryptedFile, compressor: Callable[..., Any]) -> None:
        super().__init__(file.mode, file.name)
        self._file, self._unsaved = file, True
        # Half of a compressed stream is of no use, and would spoil whatever was appended after it.
        self._syncs_at_flush = file._syncs_at_flush = False
        self._outer: Any = None
        try:
            self._outer = compressor(file, mode=file.mode[0].replace("x", "w"))
        except BaseException:
            self.discard()
            raise

    def writable(self) -> bool:
        self._check_open()
        return True

    def _put(self, data: Buffer) -> int:
        written: int = self._outer.write(data)
        return written

    def _save(self) -> None:
        self._outer.close()
        self._file.close()

    def _release(self) -> None:
        if not self._file.closed:
            self._file.discard()
            # It would otherwise complain from its finaliser that the file is closed.
            with contextlib.suppress(Exception):
                self._outer.close()
