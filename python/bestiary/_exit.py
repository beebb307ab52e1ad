"""Files that are still open for writing when the interpreter exits.

Their finalisers may never run, or run too late to warn.
"""

import atexit
import contextlib
import logging  # Imported now, so that its exit handler runs after ours.
import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._files import EncryptedFile

_writers: "weakref.WeakSet[EncryptedFile]" = weakref.WeakSet()
# The children of `multiprocessing` in which `_settle` is due to run.
_children: set[int] = set()


def watch(file: "EncryptedFile") -> None:
    _writers.add(file)
    # A process that `multiprocessing` forks ends without running `atexit`.
    if util := sys.modules.get("multiprocessing.util"):
        if sys.modules["multiprocessing"].parent_process():
            _settle_when_the_child_ends()
        else:
            # This may be a child still importing its main module, which will drop any finaliser.
            util.register_after_fork(file, lambda _: _settle_when_the_child_ends())


def _settle_when_the_child_ends() -> None:
    def settle() -> None:
        # The child waits for its threads only after its finalisers, and they may still be writing.
        threading._shutdown()  # type: ignore[attr-defined]
        _settle()

    if os.getpid() not in _children:
        _children.add(os.getpid())
        sys.modules["multiprocessing.util"].Finalize(None, settle, exitpriority=-100)


def _log_streams() -> list[object]:
    """The binary files under every logging handler, after flushing the handlers."""
    # `logging.shutdown` goes by this list, which also has the handlers that are on no logger.
    references = getattr(logging, "_handlerList", [])
    handlers = [handler for reference in references[::-1] if (handler := reference())]
    for handler in handlers:
        with contextlib.suppress(Exception):
            handler.flush()
    return [getattr(getattr(handler, "stream", None), "buffer", None) for handler in handlers]


@atexit.register
def _settle() -> None:
    """Commits logs, and warns of the rest.

    `logging` never closes a stream that it was given. It writes whole records, so a log is complete
    wherever the program ends. Any other file may have been cut short by an exception.
    """
    logs = _log_streams()
    for file in list(_writers):
        try:
            if file in logs and not file._is_inherited:
                # A file that stays open can still take the records of later exit handlers.
                file._commits_at_flush = True
                if file._unsaved:
                    file.close() if file.mode in ("wb", "xb") else file.commit()
            file._warn_if_unsaved()
        except Exception as error:
            # One file's failure must not cost the others.
            sys.excepthook(type(error), error, error.__traceback__)
