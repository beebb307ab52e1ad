"""Threads that Python did not start, and that are still reading when the program ends.

After a scan has failed, Arrow's threads go on with the other files. Once the interpreter is being
finalised, Python before 3.14 ends any thread that asks for the GIL. If that happens inside one of
Arrow's destructors, C++ aborts the process. So the exit waits until such threads have fallen quiet.
"""

import atexit
import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator

# In seconds: the silence that counts as the end of their work, and the longest wait for it.
_QUIET, _PATIENCE = 0.1, 10.0

# When each such thread's last call ended, or infinity during one.
_last_seen: dict[int, float] = {}


@contextlib.contextmanager
def _watched() -> Iterator[None]:
    thread = threading.get_ident()
    before, _last_seen[thread] = _last_seen.get(thread, 0.0), float("inf")
    try:
        yield
    finally:
        # An enclosing call keeps its infinity.
        _last_seen[thread] = max(before, time.monotonic())


def call() -> contextlib.AbstractContextManager[None]:
    """Goes around any work that such a thread may ask for."""
    is_alien = threading.current_thread().name.startswith("Dummy-")
    return _watched() if is_alien else contextlib.nullcontext()


@atexit.register
def _wait() -> None:
    limit = time.monotonic() + _PATIENCE
    while time.monotonic() < min(limit, max(_last_seen.copy().values(), default=0.0) + _QUIET):
        time.sleep(0.01)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_last_seen.clear)
