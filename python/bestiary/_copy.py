"""Changing a remote file, through a local copy of its ciphertext."""

import contextlib
import errno
import os
import shutil
import tempfile
from typing import Any

from fsspec import AbstractFileSystem

from . import _native
from ._errors import AuthenticationError
from ._files import Editing
from ._remote import Ranges, fresh_info, identity, refuse_existing, upload

_PIECE = 8 << 20


class _Original:
    """A remote file, and the version of it that we last saw."""

    def __init__(self, fs: AbstractFileSystem, path: str, mode: str, given: dict[str, Any]) -> None:
        self.path, self._fs, self._given = path, fs, given
        self._is_replaced_blindly = mode == "w+b"
        self.seen = None if mode[0] in "wx" else self._identity()

    def _identity(self) -> dict[str, Any] | None:
        try:
            found = identity(fresh_info(self._fs, self.path))
        except FileNotFoundError:
            return None
        # Some servers tell the time only to the second, but no two versions of ours are alike.
        if size := found.get("size"):
            with contextlib.suppress(AuthenticationError):
                found |= _native.inspect((size, Ranges(self._fs, self.path, size)))
        return found

    def _check_unchanged(self) -> None:
        if self.seen is not None and self._identity() != self.seen:
            raise OSError(f"{self.path!r} was replaced or removed while it was being changed")

    def fetch(self, copy: str) -> None:
        self._fs.get_file(self.path, copy)
        self._check_unchanged()

    def replace(self, copy: str, version: str) -> None:
        """Uploads `copy`, which has this version id, unless someone else has changed the file."""
        tag = self.seen.get("ETag") if self.seen and hasattr(self._fs, "call_s3") else None
        try:
            self._upload(copy, {"IfMatch": tag} if tag else {})
        except OSError as error:
            # S3 says only that a precondition failed.
            self._check_unchanged()
            if not tag or error.errno != errno.ENOSYS:
                raise
            # This store does not know the condition.
            self._upload(copy, {})
        found = self._identity()
        # If another writer has come since, the next commit must not take their version for ours.
        self.seen = found if found and found.get("version") == version else {"version": version}

    def _upload(self, copy: str, condition: dict[str, Any]) -> None:
        overwrite = self.seen is not None or self._is_replaced_blindly
        output = upload(self._fs, self.path, overwrite, **self._given, **condition)
        try:
            with open(copy, "rb") as file:
                shutil.copyfileobj(file, output, _PIECE)
            self._check_unchanged()
            output.commit()
        finally:
            output.discard()


class _EditingCopy(Editing):
    """Each commit uploads the whole copy. The file keeps its slots, suite and file key."""

    def __init__(self, editor: _native.Editor, mode: str, original: _Original, copy: str) -> None:
        super().__init__(editor, mode, original.path)
        self._original, self._copy = original, copy
        self._unsaved = original.seen is None

    def commit(self) -> None:
        with self._lock:
            has_changes = self._has_changes
            with self._saving():
                if has_changes:
                    self._upload()

    def _upload(self) -> None:
        try:
            # A signal's handler must not change the copy while that is being read.
            self._in_write = True
            version = self._file.commit()
            self._original.replace(self._copy, version)
            self._version = version
        finally:
            self._in_write = False

    # Nothing is durable until it has been uploaded.
    sync = _save = commit

    def _release(self) -> None:
        super()._release()
        shutil.rmtree(os.path.dirname(self._copy))


def open_copy(
    fs: AbstractFileSystem, path: str, mode: str, settings: _native.Options, given: dict[str, Any]
) -> Editing:
    """Opens a remote file in mode `ab`, or one with `+`. `given` goes to the file system."""
    original = _Original(fs, path, mode, given)
    if mode == "x+b":
        refuse_existing(fs, path)
    with contextlib.ExitStack() as undo:
        folder = tempfile.mkdtemp(prefix="bestiary-")
        undo.callback(shutil.rmtree, folder)
        copy = os.path.join(folder, "copy")
        if original.seen is not None or mode == "r+b":
            original.fetch(copy)
        editor = _native.Editor(copy, settings, create=mode != "r+b")
        opened = _EditingCopy(editor, mode, original, copy)
        undo.pop_all()
    return opened
