"""Forked children, other processes' locks, and the interpreter's exit."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import bestiary
import pytest
from helpers import KEY


def run(script):
    """Runs a script in a new interpreter, and returns its exit code and what it complained of."""
    start = f"import os, sys, bestiary\nkey = {KEY!r}\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", start + script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    return result.returncode, result.stderr


def content():
    with bestiary.open("x", key=KEY) as file:
        return file.read()


@pytest.mark.parametrize("mode", ["wb", "r+b", "ab", "w", "a"])
def test_every_use_of_an_inherited_writer_raises(mode):
    Path("x").write_bytes(bestiary.encrypt(b"", key=KEY))
    script = f"""
mode = {mode!r}
ours, theirs = (text * (20 << 20) for text in ((b"p", b"c") if "b" in mode else "pc"))
file = bestiary.open("x", mode, key=key)
file.write(ours)
if (child := os.fork()) == 0:
    uses = [lambda: file.write(theirs[:1]), lambda: file.writelines([theirs])]
    if "w" not in mode:
        uses += [lambda: file.seek(0), lambda: file.truncate(1), file.commit]
    for use in [*uses, file.close]:
        try:
            use()
        except OSError as error:
            assert "forked" in str(error), error
        else:
            os._exit(1)
    del file, uses, use
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
file.close()
"""
    assert run(script) == (0, "")
    assert content() == b"p" * (20 << 20)
    assert os.listdir() == ["x"]


def test_a_child_can_write_whatever_other_threads_were_doing():
    script = """
import signal, threading

def churn():
    while True:
        bestiary.open("busy", "wb", key=key).discard()

threading.Thread(target=churn, daemon=True).start()
for _ in range(150):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        with bestiary.open("x", "wb", key=key) as file:
            file.write(b"child")
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""
    assert run(script) == (0, "")
    assert content() == b"child"


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("ending", ["", "raise SystemExit(0)", "1 / 0"])
def test_a_log_is_kept_at_exit(mode, ending):
    script = f"""
import logging
logging.basicConfig(stream=bestiary.open("x", {mode!r}, key=key), format="%(message)s")
logging.error("one")
logging.error("two")
{ending}
"""
    assert "never closed" not in run(script)[1]
    assert os.listdir() == ["x"]
    assert content() == b"one\ntwo\n"


@pytest.mark.parametrize("signal", ["SIGTERM", "SIGKILL"])
def test_a_log_outlives_a_signal(signal):
    script = f"""
import logging, signal
logging.basicConfig(stream=bestiary.open("x", "a", key=key), format="%(message)s")
for n in range(100):
    logging.error("%d", n)
os.kill(os.getpid(), signal.{signal})
"""
    assert run(script)[0] < 0
    assert content() == b"".join(b"%d\n" % n for n in range(100))


def test_the_exit_waits_for_arrow_s_threads():
    script = """
import pandas
from fsspec.implementations.memory import MemoryFileSystem

options, fetch = {"bestiary": {"key": key}}, MemoryFileSystem.cat_file
for n in range(4):
    url = f"bestiary::memory://table/p={n}/x.parquet"
    pandas.DataFrame({"a": [n]}).to_parquet(url, storage_options=options)

def cat_file(self, path, *args, **kwargs):
    if "p=1" in path:
        raise PermissionError(path)
    return fetch(self, path, *args, **kwargs)

MemoryFileSystem.cat_file = cat_file
try:
    pandas.read_parquet("bestiary::memory://table", storage_options=options)
except PermissionError:
    sys.exit(7)
"""
    # Without the wait, about half of the runs abort.
    assert [run(script) for _ in range(6)] == [(7, "")] * 6


LOGGERS = {
    "a late exit handler": """
atexit.register(logging.error, "one")
logging.root.addHandler(handler())
""",
    "a buffer": "logging.root.addHandler(MemoryHandler(9, 99, handler())); logging.error('one')",
    "a logger of its own": "log = logging.Logger('x'); log.addHandler(handler()); log.error('one')",
    "a child's thread": """
import threading
def work():
    logging.root.addHandler(handler())
    threading.Timer(0.1, logging.error, ["one"]).start()
multiprocessing.get_context("fork").Process(target=work).start()
""",
    "a child": """
def work():
    logging.root.addHandler(handler())
    logging.error("one")
multiprocessing.get_context("fork").Process(target=work).start()
""",
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_a_log_is_kept_however_it_is_set_up(logger):
    start = """
import atexit, logging, multiprocessing
from logging.handlers import MemoryHandler
handler = lambda: logging.StreamHandler(bestiary.open("x", "a", key=key))
"""
    assert run(start + LOGGERS[logger]) == (0, "")
    assert content() == b"one\n"


def test_a_child_that_closes_an_inherited_file_is_not_locked_out_by_its_dead_parent():
    script = """
file = bestiary.open("x", "ab", key=key)
file.commit()
file.write(b"lost")
if os.fork():
    os._exit(0)
import contextlib
with contextlib.suppress(OSError):
    file.close()
with bestiary.open("x", "ab", key=key, lock_timeout=60) as file:
    file.write(b"child")
"""
    assert run(script) == (0, "")
    assert content() == b"child"


def test_an_append_that_could_not_open_its_new_file_never_names_it(monkeypatch):
    monkeypatch.setattr(os, "unlink", None)
    recipient = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
    with pytest.raises(ValueError, match="identity"):
        bestiary.open("x", "ab", recipients=recipient)
    assert os.listdir() == []


@pytest.mark.parametrize("mode", ["a", "w"])
def test_any_other_file_that_is_open_at_exit_is_discarded_with_a_warning(mode):
    Path("x").write_bytes(bestiary.encrypt(b"old", key=KEY))
    script = f"""
import logging
logging.kept = bestiary.open("x", {mode!r}, key=key)
print("half", file=logging.kept)
"""
    code, said = run(script)
    assert (code, said.count("never closed")) == (0, 1)
    assert (content(), os.listdir()) == (b"old", ["x"])


def test_a_lock_is_waited_for_as_long_as_asked():
    Path("x").write_bytes(bestiary.encrypt(b"old", key=KEY))
    with Path("x").open("rb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        for mode in "rb", "r+b", "ab":
            with pytest.raises(BlockingIOError):
                bestiary.open("x", mode, key=KEY, lock_timeout=0)
        with pytest.raises(BlockingIOError):
            bestiary.decrypt_file("x", "y", key=KEY, lock_timeout=0.01)
        threading.Timer(0.1, fcntl.flock, [other, fcntl.LOCK_UN]).start()
        with bestiary.open("x", key=KEY, lock_timeout=float("inf")) as file:
            assert file.read() == b"old"
    for wrong in -1, float("nan"):
        with pytest.raises(ValueError, match="seconds"):
            bestiary.open("x", key=KEY, lock_timeout=wrong)


def test_a_second_appender_goes_on_when_the_first_discards_a_new_file():
    def append():
        with bestiary.open("x", "ab", key=KEY, lock_timeout=60) as file:
            file.write(b"second")

    first, second = bestiary.open("x", "ab", key=KEY), threading.Thread(target=append)
    second.start()
    time.sleep(0.2)
    first.discard()
    second.join()
    assert content() == b"second"

    os.symlink("nowhere", "link")
    for path in "link", "missing/x":
        with pytest.raises(FileNotFoundError):
            bestiary.open(path, "ab", key=KEY)
