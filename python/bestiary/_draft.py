"""The modes `w+b` and `x+b`: a new file that can be read and changed before it has its name."""

import contextlib
import os
import shutil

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
        draft: _native.Temporary,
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
            with open(self._draft.path, "rb") as draft:
                shutil.copyfileobj(draft, self._target, 8 << 20)
            self._target.commit()
        finally:
            self._release()

    def _release(self) -> None:
        super()._release()
        if (target := self._target) is not None:
            self._target = None
            target.discard()
            os.unlink(self._draft.path)
            self._draft.close()


def open_draft(path: str, mode: str, settings: _native.Options) -> Drafting:
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError("only a regular file can be changed in place")
    with contextlib.ExitStack() as undo:
        target = _native.AtomicFile(path, False, mode == "w+b")
        undo.callback(target.discard)
        draft = _native.Temporary(os.path.dirname(os.path.realpath(path)))
        undo.callback(draft.close)
        with open(draft.path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            undo.callback(os.unlink, draft.path)
            file.write(_native.encrypt(b"", settings))
        editor = _native.Editor(draft.path, settings)
        opened = Drafting(path, mode, settings, draft, target, editor)
        undo.pop_all()
    return opened
