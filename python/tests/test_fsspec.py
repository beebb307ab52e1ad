"""`bestiary::` URLs."""

import io
import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from pathlib import Path

import bestiary
import dask.dataframe
import duckdb
import fsspec
import numpy
import pandas
import pytest
from helpers import KEY, RECORD, flipped, noise


@pytest.fixture(params=["file", "memory", "s3"])
def place(request, folder, key_file):
    """A folder's URL, and the storage options for it."""
    options = {"bestiary": {"key_file": key_file}}
    if request.param == "s3":
        options["s3"] = request.getfixturevalue("s3_options")
        return request.getfixturevalue("prefix"), options
    return f"file://{folder}" if request.param == "file" else f"memory://{uuid.uuid4()}", options


def connect(place):
    """Our file system, and the path of a file in it."""
    return fsspec.core.url_to_fs(f"bestiary::{place[0]}/x", **place[1])


def test_it_is_found_without_an_import():
    code = "import fsspec; print(fsspec.get_filesystem_class('bestiary').__name__)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"BestiaryFileSystem"


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_pandas(place, kind):
    frame, url = pandas.DataFrame({"a": range(1000), "b": "text"}), f"bestiary::{place[0]}/x"
    getattr(frame, f"to_{kind}")(url, index=False, storage_options=place[1])
    assert getattr(pandas, f"read_{kind}")(url, storage_options=place[1]).equals(frame)
    fs, path = connect(place)
    plaintext = io.BytesIO(bestiary.decrypt(fs.fs.cat_file(path), key=KEY))
    assert getattr(pandas, f"read_{kind}")(plaintext).equals(frame)


@pytest.mark.parametrize("is_chained", [True, False])
def test_duckdb(place, is_chained):
    fs, path = connect(place)
    url = f"bestiary::{place[0]}/x" if is_chained else f"bestiary://{path}"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register_filesystem(fs)
        for rows in 5, 100_000:
            database.sql(f"copy (select * from range({rows})) to '{url}.parquet'")
            for name in f"{url}.parquet", f"{url}*":
                query = f"select count(*), max(range) from read_parquet('{name}')"
                assert database.sql(query).fetchall() == [(rows, rows - 1)]
    assert bestiary.decrypt(fs.fs.cat_file(f"{path}.parquet"), key=KEY)[:4] == b"PAR1"


def test_dask_writes_a_single_csv(place):
    frame, url = pandas.DataFrame({"a": range(9)}), f"bestiary::{place[0]}/x"
    parts = dask.dataframe.from_pandas(frame, npartitions=3)
    parts.to_csv(url, single_file=True, index=False, storage_options=place[1])
    assert pandas.read_csv(url, storage_options=place[1]).equals(frame)


def test_every_mode_that_changes_a_file(place, tmp_path_factory, monkeypatch):
    (fs, path), other = connect(place), bytes(32)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("copies")))
    with pytest.raises(FileNotFoundError):
        fs.open(path, "r+b")
    for mode, expected in ("ab", b"ab"), ("a+b", b"aba+b"), ("r+b", b"r+b+b"), ("w+b", b"w+b"):
        with fs.open(path, mode) as file:
            file.write(mode.encode())
        assert fs.cat_file(path, expect_version=file.version) == expected
    with pytest.raises(FileExistsError):
        fs.open(path, "x+b")

    # A change keeps the slots of credentials that were not given.
    Path("shared").write_bytes(bestiary.encrypt(b"one", key=KEY))
    bestiary.add_slots("shared", key=KEY, new_key=other)
    fs.fs.put_file("shared", path)
    with fs.open(path, "ab") as file:
        file.write(b" two")
        file.commit()
        file.write(b" three")
        file.discard()
    assert fs.cat_file(path, key=other, key_file=None) == b"one two"
    assert os.listdir(tempfile.tempdir) == []


@pytest.mark.parametrize("exists", [True, False])
def test_a_change_spares_a_remote_file_that_is_written_meanwhile(s3_options, prefix, exists):
    fs, path = fsspec.core.url_to_fs(f"bestiary::{prefix}", key=KEY, s3=s3_options)
    if exists:
        fs.pipe_file(path, b"old")
    file = fs.open(path, "ab")
    file.write(b"late")
    fs.pipe_file(path, b"new")
    with pytest.raises(OSError, match="replaced" if exists else "exists"):
        file.close()
    assert fs.cat_file(path) == b"new"


def test_one_column_fetches_little(s3_options, prefix, key_file, monkeypatch):
    options = {"bestiary": {"key_file": key_file}, "s3": s3_options}
    frame = pandas.DataFrame(numpy.random.default_rng(0).random((100_000, 20))).add_prefix("c")
    frame.to_parquet(f"bestiary::{prefix}/x", storage_options=options)
    (fs, path), fetched = connect((prefix, options)), []
    cat_file = fs.fs.cat_file
    monkeypatch.setattr(
        fs.fs, "cat_file", lambda *a, **k: fetched.append(cat_file(*a, **k)) or fetched[-1]
    )
    column = pandas.read_parquet(f"bestiary::{prefix}/x", columns=["c7"], storage_options=options)
    assert column.equals(frame[["c7"]])
    assert 0.04 < sum(map(len, fetched)) / fs.fs.size(path) < 0.15


def test_sizes_and_slices_are_the_plaintexts(place):
    (fs, path), data = connect(place), noise(RECORD + 10)
    fs.pipe_file(path, data)
    [entry] = fs.ls(fs._parent(path))
    assert fs.size(path) == entry["size"] == fs.du(fs._parent(path)) == len(data)
    assert entry["stored_size"] == fs.fs.size(path)
    for start, end in itertools.product([None, 0, 5, -5, RECORD, 10**6, -(10**6)], repeat=2):
        assert fs.cat_file(path, start, end) == data[start:end]
    assert fs.cat_ranges([path], [1], [4]) == [data[1:4]]
    assert fs.tail(path, 3) == data[-3:]


def test_ukey_changes_with_the_version(place):
    (fs, path), keys = connect(place), []
    for _ in range(2):
        fs.pipe_file(path, b"the same")
        keys += [fs.ukey(path), fs.ukey(path)]
    assert keys[0] == keys[1] != keys[2] == keys[3] == fs.info(path)["version_id"]


def test_managing_files(place, tmp_path_factory):
    (fs, path), local = connect(place), tmp_path_factory.mktemp("local")
    (local / "plain").write_bytes(b"data")
    fs.put(str(local / "plain"), path)
    fs.copy(path, f"{path}.copy")
    fs.mv(f"{path}.copy", f"{path}.moved")
    assert fs.glob(f"{path}*") == [path, f"{path}.moved"]
    fs.get(f"{path}.moved", str(local / "back"))
    assert (local / "back").read_bytes() == bestiary.decrypt(fs.fs.cat(path), key=KEY) == b"data"
    with pytest.raises(FileExistsError):
        fs.open(path, "xb")
    fs.rm(path)
    assert not fs.exists(path)
    with pytest.raises(FileNotFoundError):
        fs.cat_file(path)


def test_an_exception_commits_nothing(place):
    fs, path = connect(place)
    fs.pipe_file(path, b"old")

    def in_our_file():
        with fs.open(path, "wb") as file:
            file.write(noise(6 << 20))
            raise ZeroDivisionError

    def in_a_transaction():
        with fs.transaction, fs.open(path, "w") as file:
            file.write("new")
            raise ZeroDivisionError

    def in_text_under_a_compressor():
        with fs.open(path, "w", compression="gzip") as file:
            file.write("new")
            raise ZeroDivisionError

    def by_url_in_a_transaction():
        with fs.transaction, fsspec.open(f"bestiary::{place[0]}/x", "wb", **place[1]) as file:
            file.write(b"new")
            raise ZeroDivisionError

    for fail in in_our_file, in_a_transaction, in_text_under_a_compressor, by_url_in_a_transaction:
        with pytest.raises(ZeroDivisionError):
            fail()
        assert fs.cat_file(path) == b"old"
    with fs.transaction:
        fs.pipe_file(path, b"new")
        assert fs.cat_file(path) == b"old"
    assert (fs.cat_file(path), fs.ls(fs._parent(path), detail=False)) == (b"new", [path])


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz", "zip"])
def test_compression(place, compression):
    fs, path = connect(place)
    for mode, data in ("b", b"data"), ("t", "text"):
        with fs.open(path, f"w{mode}", compression=compression) as file:
            file.write(data)
        with fs.open(path, f"r{mode}", compression=compression) as file:
            assert file.read() == data


def test_through_a_dir_file_system(place):
    pandas.DataFrame({"a": [1]}).to_csv(f"bestiary::dir://x::{place[0]}", storage_options=place[1])
    fs, path = connect(place)
    assert fs.cat_file(path) == b",a\n0,1\n"


def test_a_failed_get_leaves_the_files_as_they_were(key_file):
    fs = fsspec.filesystem("bestiary", key_file=key_file)
    stored = flipped(bestiary.encrypt(noise(10 << 20), key=KEY), 9 << 20)
    Path("x").write_bytes(stored)
    Path("old").write_bytes(b"old")
    with pytest.raises(bestiary.AuthenticationError):
        fs.get("x", "old")
    for target in ".", key_file:
        with pytest.raises(ValueError, match="the target is"):
            fs.get("x", target)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {
        "x": stored,
        "old": b"old",
    }


def test_no_credential_is_lost_or_ignored():
    key = bytearray(KEY)
    fs = fsspec.filesystem("bestiary", key=key)
    key[:] = bytes(32)
    for each in fs, pickle.loads(pickle.dumps(fs)):
        each.pipe_file("x", b"data", context="here")
        assert bestiary.decrypt(Path("x").read_bytes(), key=KEY, context="here") == b"data"
    with pytest.raises(bestiary.AuthenticationError, match="version"):
        fs.cat_file("x", context="here", expect_version="0" * 64)
    with pytest.raises(TypeError, match="keyfile"):
        fsspec.filesystem("bestiary", keyfile="key")


def test_a_passphrase_is_stretched_once_for_a_file():
    passphrase, read = str(uuid.uuid4()), []
    before = bestiary.fsspec._passphrase.cache_info().misses
    Path("x").write_bytes(bestiary.encrypt(b"data", passphrase=passphrase))
    for _ in range(3):
        # Each thread gets an instance of its own.
        work = lambda: read.append(fsspec.filesystem("bestiary", passphrase=passphrase).cat("x"))  # noqa: E731
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert read == [b"data"] * 3
    # They share one native passphrase, which remembers what it has stretched.
    assert bestiary.fsspec._passphrase.cache_info().misses == before + 1


def test_key_file_and_key_env_keep_the_key_out_of_pickles(key_file, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY.hex())
    Path("x").write_bytes(bestiary.encrypt(b"data", key=KEY))
    for options in {"key_file": key_file}, {"key_env": "THE_KEY"}:
        pickled = pickle.dumps(fsspec.open("bestiary::file://x", bestiary=options))
        assert KEY not in pickled
        assert KEY.hex().encode() not in pickled
        with pickle.loads(pickled) as file:
            assert file.read() == b"data"
    assert KEY in pickle.dumps(fsspec.filesystem("bestiary", key=KEY))
    with pytest.raises(ValueError, match="not set"):
        fsspec.filesystem("bestiary", key_env="NO_SUCH_KEY").cat("x")


# The traps that docs/python.md warns of. Should one of these fail, the warning can go.


def test_trap_a_url_without_slashes_bypasses_fsspec():
    pandas.DataFrame({"secret": [1]}).to_csv("bestiary::x.csv")
    assert b"secret" in Path("bestiary::x.csv").read_bytes()


@pytest.mark.parametrize(
    ("chain", "leaks"), [("simplecache::bestiary", True), ("bestiary::simplecache", False)]
)
def test_trap_a_cache_outside_holds_plaintext(chain, leaks, key_file):
    url = f"memory://{uuid.uuid4()}"
    fsspec.filesystem("memory").pipe_file(url, bestiary.encrypt(b"secret", key=KEY))
    options = {"bestiary": {"key_file": key_file}, "simplecache": {"cache_storage": "cache"}}
    with fsspec.open(f"{chain}::{url}", **options) as file:
        assert file.read() == b"secret"
    [cached] = os.listdir("cache")
    assert (b"secret" in Path("cache", cached).read_bytes()) == leaks


def test_trap_fsspecs_wrapper_finishes_a_file_after_an_exception(key_file):
    def fail():
        with fsspec.open("bestiary::file://x", "wb", bestiary={"key_file": key_file}) as file:
            file.write(b"half")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == b"half"


def test_a_line_that_interrupts_an_upload_waits_for_the_next(monkeypatch):
    fs = fsspec.filesystem("bestiary", target_protocol="memory", key=KEY)
    name, copy = f"/{uuid.uuid4()}", shutil.copyfileobj

    def interrupted(source, target, length):
        monkeypatch.undo()
        target.write(source.read(4200))
        file.write(b"two\n")
        file.flush()
        copy(source, target, length)

    with fs.open(name, "ab") as file:
        file.write(b"one\n" * 100)
        monkeypatch.setattr(shutil, "copyfileobj", interrupted)
        file.flush()
        assert fs.cat_file(name) == b"one\n" * 100
    assert fs.cat_file(name) == b"one\n" * 100 + b"two\n"
