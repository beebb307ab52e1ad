"""`bestiary.open`."""

import errno
import gc
import io
import os
import random
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import bestiary
import numpy
import pyarrow
import pyarrow.parquet
import pytest
from helpers import KEY, RECORD, flipped, noise


def store(data, name="x"):
    Path(name).write_bytes(bestiary.encrypt(data, key=KEY))


def content(name="x"):
    return bestiary.decrypt(Path(name).read_bytes(), key=KEY)


class Pipe(io.RawIOBase):
    """Cannot seek, and moves at most 1000 bytes at a time."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[:1000])

    def write(self, data):
        return self.inner.write(data[:1000])


@pytest.mark.parametrize("seed", range(4))
def test_it_behaves_as_a_plain_file(seed):
    rng = random.Random(seed)
    store(noise(2 * RECORD))
    Path("plain").write_bytes(noise(2 * RECORD))
    with bestiary.open("x", "r+b", key=KEY) as ours, open("plain", "r+b", buffering=0) as plain:
        for _ in range(200):
            size = rng.choice([0, 1, 100, RECORD, rng.randrange(3 * RECORD)])
            name, *arguments = rng.choice(
                [
                    ("read", size),
                    ("read",),
                    ("readline",),
                    ("write", rng.randbytes(size)),
                    ("seek", size),
                    ("seek", size % 1000, os.SEEK_CUR),
                    ("seek", 0, os.SEEK_END),
                    ("truncate", size),
                    ("tell",),
                ]
            )
            assert getattr(ours, name)(*arguments) == getattr(plain, name)(*arguments), name
            if rng.random() < 0.03:
                ours.commit()
    assert content() == Path("plain").read_bytes()


def test_each_mode():
    for mode, data, expected in [
        ("xb", b"one", b"one"),
        ("wb", b"two", b"two"),
        ("ab", b" more", b"two more"),
        ("r+b", b"TWO", b"TWO more"),
        ("w", "\u03c0\n", b"\xcf\x80\n"),
        ("at", "b\n", b"\xcf\x80\nb\n"),
        ("r+", "aa", b"aa\nb\n"),
    ]:
        with bestiary.open("x", mode, key=KEY) as file:
            assert isinstance(file, io.BufferedIOBase if "b" in mode else io.TextIOBase)
            assert (file.name, file.mode, file.write(data)) == ("x", mode, len(data))
        assert file.closed
        assert content() == expected
    with bestiary.open("x", "r", key=KEY) as file:
        assert list(file) == ["aa\n", "b\n"]
    with bestiary.open("new", "a", key=KEY, encoding="utf-16-le", newline="\r\n") as file:
        file.write("\n")
    assert content("new") == b"\r\0\n\0"


def test_utf_16_has_one_byte_order_mark():
    for mode in "wa":
        with bestiary.open("x", mode, key=KEY, encoding="utf-16") as file:
            file.write(mode)
    assert content() == "wa".encode("utf-16")


def test_appending_to_a_missing_file():
    bestiary.open("x", "ab", key=KEY).discard()
    assert (os.listdir(), content()) == (["x"], b"")
    with bestiary.open("x", "ab", key=KEY) as file:
        file.write(b"kept")
        file.commit()
        file.write(b"lost")
        file.discard()
    bestiary.open("empty", "ab", key=KEY).close()
    assert (content(), content("empty")) == (b"kept", b"")


def test_discarding_a_new_file_spares_one_that_has_taken_its_name():
    file = bestiary.open("x", "ab", key=KEY)
    store(b"another's", "other")
    os.replace("other", "x")
    file.discard()
    assert content() == b"another's"


def test_a_forked_child_leaves_the_parents_files_alone():
    store(b"old", "read")
    script = f"""
import os, sys, bestiary
key, (wait, done) = {KEY!r}, os.pipe()
with bestiary.open("x", "wb", key=key) as new, bestiary.open("read", key=key) as old:
    new.write(b"data")
    if os.fork() == 0:
        sys.exit()
    os.wait()
    if os.fork() == 0:
        os.close(done)
        os.read(wait, 1)
        os._exit(0)
with bestiary.open("read", "r+b", key=key) as edited:
    if (child := os.fork()) == 0:
        try:
            edited.write(b"new")
        except OSError as error:
            os._exit("forked" not in str(error))
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
    assert (content(), content("read")) == (b"data", b"old")


def test_misuse_gets_pythons_own_errors():
    store(b"data")
    for error, file, mode in [
        (FileExistsError, "x", "xb"),
        (FileNotFoundError, "missing", "rb"),
        (FileNotFoundError, "missing", "r+b"),
        (IsADirectoryError, ".", "rb"),
        (ValueError, "x", "rwb"),
        (FileExistsError, "x", "x+b"),
        (ValueError, "x", "rbt"),
        (TypeError, 3, "rb"),
        (TypeError, io.StringIO(), "wb"),
        (io.UnsupportedOperation, io.BytesIO(), "r+b"),
    ]:
        with pytest.raises(error):
            bestiary.open(file, mode, key=KEY)
    with pytest.raises(LookupError):
        bestiary.open("x", "w", key=KEY, encoding="nonsense")
    with bestiary.open("x", key=KEY) as file, pytest.raises(io.UnsupportedOperation):
        file.write(b"")
    with pytest.raises(ValueError, match="closed"):
        file.read()
    assert (os.listdir(), content()) == (["x"], b"data")


@pytest.mark.parametrize("mode", ["wb", "ab", "r+b", "w", "a", "r+"])
def test_only_a_clean_close_commits(mode):
    store(b"old")
    before, data = Path("x").read_bytes(), (b"n" if "b" in mode else "n") * 3 * RECORD

    def fail():
        with bestiary.open("x", mode, key=KEY) as file:
            file.write(data)
            # In mode `a` a flush is a sync, but nothing else may be.
            file.seek(file.tell()) if mode[0] == "a" else file.flush()
            file.write(data[:9])
            raise ZeroDivisionError

    def forget():
        bestiary.open("x", mode, key=KEY).write(data)
        gc.collect()

    with pytest.raises(ZeroDivisionError):
        fail()
    with pytest.warns(RuntimeWarning, match="never closed"):
        forget()
    assert (os.listdir(), Path("x").read_bytes()) == (["x"], before)


def test_a_commit_outlives_a_later_discard():
    store(b"old")
    with bestiary.open("x", "r+b", key=KEY) as file:
        first = file.version
        file.write(b"new")
        file.commit()
        file.write(b" and lost")
        file.discard()
    with bestiary.open("x", key=KEY) as again:
        assert (again.read(), again.version) == (b"new", file.version)
    assert file.version != first


def test_a_second_writer_is_refused():
    store(b"old")
    with bestiary.open("x", "r+b", key=KEY), pytest.raises(BlockingIOError):
        bestiary.open("x", "ab", key=KEY)


def test_file_objects_with_and_without_seeking():
    data, pipe = noise(2 * RECORD + 5), Pipe()
    with bestiary.open(pipe, "wb", key=KEY) as file:
        file.write(data)
    stored = pipe.inner.getvalue()
    with bestiary.open(Pipe(stored), key=KEY) as file:
        assert not file.seekable()
        assert file.readline() + file.read(RECORD) + file.read() == data
    inside = io.BytesIO(b"before" + stored)
    inside.seek(6)
    with bestiary.open(inside, key=KEY) as file:
        file.seek(-RECORD, os.SEEK_END)
        assert file.read() == data[-RECORD:]
    assert not pipe.closed
    assert not inside.closed
    with (
        bestiary.open(Pipe(stored[:-1]), key=KEY) as file,
        pytest.raises(bestiary.AuthenticationError),
    ):
        file.read()


def test_a_discarded_stream_is_no_valid_file():
    target = io.BytesIO()
    file = bestiary.open(target, "wb", key=KEY)
    file.write(noise(2 * RECORD))
    file.discard()
    with pytest.raises(bestiary.AuthenticationError):
        bestiary.decrypt(target.getvalue(), key=KEY)


@pytest.mark.parametrize("mode", ["rb", "wb"])
def test_the_error_of_a_file_object_comes_through(mode):
    class Broken(io.RawIOBase):
        def readinto(self, buffer):
            raise ZeroDivisionError

        write = readinto

    with pytest.raises(ZeroDivisionError), bestiary.open(Broken(), mode, key=KEY):
        pass


def test_a_fifo():
    os.mkfifo("fifo")
    stored = bestiary.encrypt(b"data", key=KEY)
    writer = threading.Thread(target=Path("fifo").write_bytes, args=[stored], daemon=True)
    writer.start()
    with bestiary.open("fifo", key=KEY) as file:
        assert file.read() == b"data"


def test_damage_fails_only_its_own_record():
    data = noise(3 * RECORD)
    Path("x").write_bytes(flipped(bestiary.encrypt(data, key=KEY), RECORD + 9000))
    with bestiary.open("x", key=KEY) as file:
        assert file.read(RECORD) == data[:RECORD]
        with pytest.raises(bestiary.AuthenticationError):
            file.read(1)
        file.seek(2 * RECORD)
        assert file.read() == data[2 * RECORD :]


def test_zipfile():
    with bestiary.open("x", "wb", key=KEY) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a", noise(RECORD))
    with bestiary.open("x", "r+b", key=KEY) as file, zipfile.ZipFile(file, "a") as archive:
        archive.writestr("b", b"added in place")
    with bestiary.open("x", key=KEY) as file, zipfile.ZipFile(file) as archive:
        assert [archive.read(name) for name in "ab"] == [noise(RECORD), b"added in place"]


@pytest.mark.parametrize("mode", ["w", "w:gz", "w|"])
def test_tarfile(mode):
    Path("a").write_bytes(noise(RECORD))
    with bestiary.open("x", "wb", key=KEY) as file, tarfile.open(None, mode, file) as archive:
        archive.add("a")
    with bestiary.open("x", key=KEY) as file, tarfile.open(fileobj=file) as archive:
        assert archive.extractfile("a").read() == noise(RECORD)


def test_numpy_and_pyarrow():
    array = numpy.arange(50_000)
    table = pyarrow.table({"a": array, "b": -array})
    with bestiary.open("n", "wb", key=KEY) as one, bestiary.open("p", "wb", key=KEY) as other:
        numpy.save(one, array)
        pyarrow.parquet.write_table(table, other)
    with bestiary.open("n", key=KEY) as one, bestiary.open("p", key=KEY) as other:
        assert (numpy.load(one) == array).all()
        assert pyarrow.parquet.read_table(other, columns=["b"]) == table.select(["b"])


@pytest.mark.parametrize("mode", ["rb", "wb", "ab", "r+b"])
def test_a_url_is_named_as_one(mode):
    with pytest.raises(FileNotFoundError, match="this is a URL"):
        bestiary.open("s3://bucket/name", mode, key=KEY)


def test_growth_past_the_free_space_is_refused_at_once():
    store(b"old")
    with (
        bestiary.open("x", "r+b", key=KEY) as file,
        pytest.raises(OSError, match="space") as raised,
    ):
        file.truncate(15 << 40)
    assert (raised.value.errno, content()) == (errno.ENOSPC, b"old")


def test_one_long_write_replaces_damaged_records():
    data = noise(20 * RECORD)
    store(data)
    damaged = bytearray(Path("x").read_bytes())
    damaged[5000 + 16 * (RECORD + 37)] ^= 1
    Path("x").write_bytes(damaged)
    with bestiary.open("x", "r+b", key=KEY) as file:
        file.seek(9)
        file.write(data[9:])
    assert content() == data


def test_a_new_file_can_be_read_back_before_it_replaces_the_old():
    old = bestiary.encrypt(b"old", key=bytes(32))
    Path("x").write_bytes(old)
    for keep in False, True:
        file = bestiary.open("x", "w+b", key=KEY)
        file.write(b"attack at dawn")
        file.seek(10)
        assert (file.read(), Path("x").read_bytes()) == (b"dawn", old)
        if keep:
            file.commit()
            assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == b"attack at dawn"
            file.write(b"!")
            file.close()
        else:
            file.discard()
        assert os.listdir() == ["x"]
    with bestiary.open("x", "a+", key=KEY) as file:
        file.seek(0)
        assert file.read() == "attack at dawn!"
        file.write("?")
    with bestiary.open("y", "x+b", key=KEY):
        pass
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == b"attack at dawn!?"
    assert bestiary.decrypt(Path("y").read_bytes(), key=KEY) == b""
