"""Listings and searches through fsspec, when some files cannot be read."""

import fsspec
import pandas
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from helpers import KEY


class Store(MemoryFileSystem):
    """Counts its reads, and refuses those of some files, as S3 does with an archived object."""

    protocol = "store"
    reads, denied, forgotten = 0, (), None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("store://"))

    def cat_file(self, path, *args, **kwargs):
        Store.reads += 1
        if path in Store.denied:
            raise PermissionError(path)
        return super().cat_file(path, *args, **kwargs)

    def invalidate_cache(self, path=None):
        Store.forgotten = path


@pytest.fixture
def fs(monkeypatch):
    fsspec.register_implementation("store", Store, clobber=True)
    fs = fsspec.filesystem("bestiary", target_protocol="store", key=KEY)
    for part in range(3):
        fs.pipe_file(f"/set/p={part}/x.parquet", pandas.DataFrame({"a": [part]}).to_parquet())
    monkeypatch.setattr(Store, "reads", 0)
    yield fs
    fs.rm("/set", recursive=True)


def test_a_file_that_cannot_be_read_is_listed_and_raises_when_it_is_read(fs, monkeypatch):
    assert len(pandas.read_parquet("/set", filesystem=fs)) == 3
    monkeypatch.setattr(Store, "denied", ["/set/p=1/x.parquet"])
    assert len(fs.glob("/set/*/*.parquet", detail=True)) == len(fs.find("/set", detail=True)) == 3
    assert [entry["name"] for entry in fs.ls("/set/p=1")] == Store.denied
    with pytest.raises(PermissionError):
        pandas.read_parquet("/set", filesystem=fs)
    with pytest.raises(PermissionError):
        fs.get("/set", "copy", recursive=True)


def test_names_alone_fetch_no_content(fs):
    assert len(fs.glob("/set/**/*.parquet")) == len(fs.find("/set")) == 3
    assert sum(len(files) for _, _, files in fs.walk("/set")) == 3
    assert Store.reads == 0
    path = "/set/p=0/x.parquet"
    assert fs.find("/set", detail=True)[path]["size"] == len(fs.cat_file(path))


def test_forgetting_a_listing_reaches_the_store(fs):
    fs.invalidate_cache("bestiary::store://set/p=2")
    assert Store.forgotten == "/set/p=2"


def test_a_block_ends_at_a_delimiter(fs):
    fs.pipe_file("/set/lines", b"one\ntwo\nthree\n")
    assert fs.read_block("/set/lines", 0, 5, b"\n") == b"one\ntwo\n"
    assert fs.read_block("/set/lines", 8, None) == fs.read_block("/set/lines", 8, 99) == b"three\n"


def test_fsspec_s_standard_options_are_accepted():
    fs = fsspec.filesystem(
        "bestiary", target_protocol="memory", key=KEY, asynchronous=True, max_paths=9
    )
    fs.pipe_file("/standard", b"x")
    assert fs.cat_file("/standard") == b"x"
