"""`sync()` and `rollback()` on an open file."""

import io
import os
import subprocess
import sys
from pathlib import Path

import bestiary
import fsspec
import pytest
from helpers import KEY, flipped


def content(name="f"):
    with bestiary.open(name, "rb", key=KEY) as file:
        return file.read()


@pytest.fixture
def old():
    with bestiary.open("f", "wb", key=KEY) as file:
        file.write(b"old ")


@pytest.mark.parametrize(
    ("mode", "before"), [("ab", b"old "), ("a+b", b"old "), ("r+b", b"old "), ("w+b", b"")]
)
def test_a_crash_keeps_what_was_synced_and_no_more(old, mode, before):
    program = f"""
import os, bestiary
file = bestiary.open("f", {mode!r}, key={KEY!r})
file.seek(0, os.SEEK_END) if file.seekable() else None
for word in (b"one ", b"two"):
    file.write(word)
    file.sync()
file.write(b" lost")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Path("f.bestiary-log").exists()
    assert content() == before + b"one two"
    assert os.listdir() == ["f"]


@pytest.mark.parametrize("mode", ["ab", "x+b"])
def test_an_exception_keeps_a_new_file_that_was_synced(mode):
    def fail():
        with bestiary.open("f", mode, key=KEY) as file:
            file.write(b"kept")
            file.sync()
            file.write(b" discarded")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert os.listdir() == ["f"]
    assert content() == b"kept"


def test_closing_gives_the_synced_changes_a_version(old):
    with bestiary.open("f", "ab", key=KEY) as file:
        before = file.version
        file.write(b"new")
        file.sync()
        assert file.version == before
    assert file.version == bestiary.verify("f", key=KEY) != before


def test_a_rollback_goes_back_to_the_last_sync(old):
    with bestiary.open("f", "r+b", key=KEY) as file:
        file.write(b"new")
        file.sync()
        file.truncate(1)
        file.rollback()
        file.seek(0)
        assert file.read() == b"new "
    with bestiary.open("f", "a", key=KEY) as file:
        file.write("π")
        file.sync()
        file.write("unflushed")
        file.rollback()
        file.write("!")
    assert content() == "new π!".encode()


@pytest.mark.parametrize("mode", ["rb", "wb"])
def test_other_modes_refuse_both(old, mode):
    with bestiary.open("f", mode, key=KEY) as file:
        for method in (file.sync, file.rollback):
            with pytest.raises(io.UnsupportedOperation):
                method()


def crash_after(*lines):
    program = f"""
import os, bestiary
file = bestiary.open("f", "a", key={KEY!r})
for line in {lines!r}:
    print(line, file=file, flush=True)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_damaged_last_sync_gives_a_warning():
    crash_after("one", "two")
    log = Path("f.bestiary-log")
    log.write_bytes(flipped(log.read_bytes(), 3 * 4096 + 100))
    with pytest.warns(UserWarning, match="last change in its log"):
        assert content() == b"one\n"


@pytest.mark.parametrize("key", [KEY, bytes(range(1, 33))])
@pytest.mark.parametrize(
    ("method", "target", "result"),
    [("cp", "g", "g"), ("mv", "g", "g"), ("cp", "d/", "d/f"), ("mv", "d", "d/f")],
)
def test_fsspec_takes_the_log_along(method, target, result, key):
    crash_after("one", "two")
    os.mkdir("d")
    getattr(fsspec.filesystem("bestiary", key=key), method)("f", target)
    assert content(result) == b"one\ntwo\n"
    if method == "cp":
        assert content() == b"one\ntwo\n"
    assert not list(Path().rglob("*.bestiary-*"))


def test_fsspec_copies_a_folder_with_a_log_in_it(monkeypatch):
    os.mkdir("d")
    os.mkdir("e")
    with monkeypatch.context() as patch:
        patch.chdir("d")
        crash_after("one")
    fsspec.filesystem("bestiary", key=KEY).cp("d/*", "e/")
    assert (os.listdir("e"), content("e/f")) == (["f"], b"one\n")


def test_a_flush_that_fails_is_made_good_by_the_next():
    with bestiary.open("f", "a", key=KEY) as file:
        # No log can be made while a folder has its name.
        os.mkdir("f.bestiary-log")
        with pytest.raises(IsADirectoryError):
            print("one", file=file, flush=True)
        os.rmdir("f.bestiary-log")
        print("two", file=file, flush=True)
    assert content() == b"one\ntwo\n"
