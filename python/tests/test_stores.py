"""Servers that lack a feature, and objects that change or appear under us."""

import contextlib
import http.server
import threading
from pathlib import Path

import bestiary
import distributed
import fsspec
import pytest
from bestiary import _targets
from helpers import KEY, RECORD, noise


@contextlib.contextmanager
def plain_server(body, tells_length):
    """Serves `body` whole on loopback, whatever range is asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            if tells_length:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/x"
        server.shutdown()


@pytest.mark.parametrize("tells_length", [True, False])
def test_a_server_without_ranges(tells_length):
    plaintext = noise(3 * RECORD)
    with (
        plain_server(bestiary.encrypt(plaintext, key=KEY), tells_length) as url,
        fsspec.open(f"bestiary::{url}", bestiary={"key": KEY}) as file,
    ):
        file.seek(RECORD + 5)
        assert file.read() == plaintext[RECORD + 5 :]


@pytest.fixture
def s3(s3_options, prefix):
    options = {"bestiary": {"key": KEY}, "s3": {**s3_options, "version_aware": True}}
    return fsspec.core.url_to_fs(f"bestiary::{prefix}/x", **options)


def test_an_object_that_is_replaced_in_mid_read_is_not_called_damaged(s3):
    fs, path = s3
    fs.pipe_file(path, noise(3 * RECORD))
    with fs.open(path) as file:
        fs.pipe_file(path, noise(3 * RECORD))
        with pytest.raises(OSError, match="was replaced"):
            file.read()


@pytest.mark.parametrize("size", [9, 60 << 20])
def test_xb_spares_an_object_that_appears_meanwhile(s3, size):
    fs, path = s3
    file = fs.open(path, "xb")
    file.write(bytes(size))
    fs.pipe_file(path, b"first")
    with pytest.raises(FileExistsError):
        file.close()
    assert fs.cat_file(path) == b"first"


def test_an_older_version_is_read_by_the_store_s_id(s3):
    fs, _ = s3
    fs.fs.mkdir("versioned")
    fs.fs.make_bucket_versioned("versioned")
    fs.pipe_file("versioned/x", b"old")
    old = fs.info("versioned/x")["VersionId"]
    fs.pipe_file("versioned/x", b"newer")
    assert fs.cat_file("versioned/x", version_id=old) == b"old"
    assert fs.cat_file("versioned/x") == b"newer"
    fs.get("versioned/x", "copy", version_id=old)
    assert (Path("copy").read_bytes(), fs.info("versioned/x", version_id=old)["size"]) == (
        b"old",
        3,
    )
    with pytest.raises(ValueError, match="only be read"):
        fs.open("versioned/x", "r+b", version_id=old)


@pytest.mark.parametrize("mode", ["xb", "x+b", "ab"])
def test_a_new_file_behind_a_cache(folder, mode):
    fs, path = fsspec.core.url_to_fs(f"bestiary::simplecache::file://{folder}/x", key=KEY)
    first, late = fs.open(path, mode), fs.open(path, mode)
    first.write(b"first")
    first.close()
    with pytest.raises(FileExistsError):
        late.close()
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == b"first"


def test_dask_spares_an_object_that_appears_meanwhile(s3, monkeypatch):
    (fs, path), assemble = s3, _targets.Multipart.assemble
    fs.fs.pipe_file(f"{path}.plain", b"late")

    def after_another(target, names):
        fs.pipe_file(path, b"first")
        return assemble(target, names)

    monkeypatch.setattr(_targets.Multipart, "assemble", after_another)
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**local), pytest.raises(FileExistsError):
        bestiary.dask.encrypt(
            f"s3://{path}.plain", f"s3://{path}", key=KEY, storage_options=fs.fs.storage_options
        )
    assert fs.cat_file(path) == b"first"


@pytest.mark.parametrize("length", [1, 11 << 20])
def test_a_commit_loses_to_a_writer_who_comes_at_the_last_moment(s3_options, proxy, length):
    s3, prefix = fsspec.filesystem("s3", **s3_options), f"s3://bucket/last-moment-{length}"
    path, theirs = f"{prefix}/x", bestiary.encrypt(b"theirs", key=KEY)
    s3.pipe_file(path, bestiary.encrypt(b"old", key=KEY))
    proxy.before_conditional = lambda: s3.pipe_file(path, theirs) and None
    options = {**proxy.options, "default_block_size": 5 << 20}
    fs, _ = fsspec.core.url_to_fs(f"bestiary::{path}", bestiary={"key": KEY}, s3=options)
    file = fs.open(path, "ab")
    file.write(bytes(length))
    with pytest.raises(OSError, match="was replaced"):
        file.close()
    assert s3.cat_file(path) == theirs

    # A store that does not know the condition is still written to.
    proxy.before_conditional = lambda: "NotImplemented"
    with fs.open(path, "ab") as file:
        file.write(b"!")
    assert (fs.cat_file(path), proxy.refusals[-1]) == (b"theirs!", "NotImplemented")
