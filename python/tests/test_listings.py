"""Listings and searches through fsspec, when some files cannot be read."""

import uuid

import fsspec
import pandas
import pytest
from helpers import KEY


@pytest.fixture
def dataset(proxy, prefix):
    """Our file system over the proxy, and the path of a partitioned set in it."""
    fs, path = fsspec.core.url_to_fs(f"bestiary::{prefix}", key=KEY, s3=proxy.options)
    for part in range(3):
        fs.pipe_file(f"{path}/p={part}/x.parquet", pandas.DataFrame({"a": [part]}).to_parquet())
    proxy.requests.clear()
    return fs, path


def test_a_file_that_cannot_be_read_is_listed_and_raises_when_it_is_read(dataset, proxy):
    fs, path = dataset
    assert len(pandas.read_parquet(path, filesystem=fs)) == 3
    denied = f"{path}/p=1/x.parquet"
    proxy.denied.add(f"/{denied}")
    assert len(fs.glob(f"{path}/*/*.parquet", detail=True)) == len(fs.find(path, detail=True)) == 3
    assert [entry["name"] for entry in fs.ls(f"{path}/p=1")] == [denied]
    with pytest.raises(PermissionError):
        pandas.read_parquet(path, filesystem=fs)
    with pytest.raises(PermissionError):
        fs.get(path, "copy", recursive=True)


def test_names_alone_cost_what_they_do_in_s3fs(dataset, proxy):
    fs, path = dataset
    for search in (
        lambda fs: fs.glob(f"{path}/**/*.parquet"),
        lambda fs: fs.find(path),
        lambda fs: list(fs.walk(path)),
        lambda fs: fs.ls(path, detail=False),
    ):
        outcomes = []
        for each in fs, fs.fs:
            fs.fs.invalidate_cache()
            proxy.requests.clear()
            outcomes.append((search(each), list(proxy.requests)))
        assert outcomes[0] == outcomes[1]
        assert not any(name.endswith(".parquet") for _, name in proxy.requests)
    one = f"{path}/p=0/x.parquet"
    assert fs.find(path, detail=True)[one]["size"] == len(fs.cat_file(one))


def test_forgetting_a_listing_reaches_the_store(dataset, s3):
    fs, path = dataset
    before = fs.ls(path, detail=False)
    s3.pipe_file(f"{path}/new", b"")
    assert fs.ls(path, detail=False) == before
    fs.invalidate_cache(f"bestiary::s3://{path}")
    assert sorted(fs.ls(path, detail=False)) == [f"{path}/new", *before]


def test_a_block_ends_at_a_delimiter():
    fs, path = fsspec.core.url_to_fs(f"bestiary::memory://{uuid.uuid4()}", key=KEY)
    fs.pipe_file(path, b"one\ntwo\nthree\n")
    assert fs.read_block(path, 0, 5, b"\n") == b"one\ntwo\n"
    assert fs.read_block(path, 8, None) == fs.read_block(path, 8, 99) == b"three\n"


def test_fsspec_s_standard_options_are_accepted():
    fs = fsspec.filesystem(
        "bestiary", target_protocol="memory", key=KEY, asynchronous=True, max_paths=9
    )
    fs.pipe_file("/standard", b"x")
    assert fs.cat_file("/standard") == b"x"
