"""The modes `w+b` and `x+b`: a new file that can be read and changed before it has its name."""

import contextlib
import os
import shutil
import tempfile

from . import _native
from ._files import Editing


class Drafting(Editing):
    """Changes an encrypted draft beside the target, and copies that there at the first commit.

    Until then an old file is untouched. The copy takes its place as in mode `wb`, and so keeps its
    permissions. Later commits change the target in place.
    """

    def __init__(
        self,
        path: str,
        mode: str,
        settings: _native.Options,
        draft: str,
        target: _native.AtomicFile,
        editor: _native.Editor,
    ) -> None:
        super().__init__(editor, mode, path)
        self._path, self._settings, self._draft = os.path.realpath(path), settings, draft
        self._target: _native.AtomicFile | None = target
        self._unsaved = True

    def commit(self) -> None:
        with self._lock:
            is_first = self._target is not None
            self._save()
            if is_first:
                try:
                    self._file = _native.Editor(self._path, self._settings)
                    if self._file.version != self._version:
                        raise OSError("another program changed the file as soon as it had its name")
                except BaseException:
                    self.discard()
                    raise

    def sync(self) -> None:
        with self._lock:
            # A draft is lost in a crash, whatever its log holds.
            super().sync() if self._target is None else self.commit()

    def _save(self) -> None:
        super().commit()
        if self._target is None:
            return
        try:
            with open(self._draft, "rb") as draft:
                shutil.copyfileobj(draft, self._target, 8 << 20)
            self._target.commit()
        finally:
            self._release()

    def _release(self) -> None:
        super()._release()
        if (target := self._target) is not None:
            self._target = None
            target.discard()
            os.unlink(self._draft)


def open_draft(path: str, mode: str, settings: _native.Options) -> Drafting:
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError("only a regular file can be changed in place")
    with contextlib.ExitStack() as undo:
        target = _native.AtomicFile(path, False, mode == "w+b")
        undo.callback(target.discard)
        folder = os.path.dirname(os.path.realpath(path))
        handle, draft = tempfile.mkstemp(".tmp", ".bestiary-", folder)
        undo.callback(os.unlink, draft)
        with open(handle, "wb") as file:
            file.write(_native.encrypt(b"", settings))
        opened = Drafting(path, mode, settings, draft, target, _native.Editor(draft, settings))
        undo.pop_all()
    return opened
