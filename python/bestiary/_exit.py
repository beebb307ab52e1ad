"""Files that are still open for writing when the interpreter exits.

Their finalisers may never run, or run too late to warn.
"""

import atexit
import sys
import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._files import EncryptedFile

_writers: "weakref.WeakSet[EncryptedFile]" = weakref.WeakSet()


def watch(file: "EncryptedFile") -> None:
    _writers.add(file)


def _log_streams() -> list[object]:
    """The binary files under the handlers of every logger."""
    if (logging := sys.modules.get("logging")) is None:
        return []
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [handler for logger in loggers for handler in getattr(logger, "handlers", [])]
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
            if file in logs and file._unsaved and not file._is_inherited:
                # A file that stays open can still take the records of later exit handlers.
                file.commit() if file.mode in ("ab", "r+b") else file.close()
            file._warn_if_unsaved()
        except Exception as error:
            # One file's failure must not cost the others.
            sys.excepthook(type(error), error, error.__traceback__)
