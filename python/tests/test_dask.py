"""One object across two worker processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import bestiary
import cloudpickle
import distributed
import pytest
import s3fs
from bestiary import _targets
from helpers import KEY, RECORD, SEGMENT, command, flipped, noise

DATA = noise(3 * SEGMENT + 5)


@pytest.fixture(scope="module")
def cluster():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def client(cluster):
    cluster.wait_for_workers(2)
    return cluster


@pytest.fixture
def after_put(client):
    """Has the workers call `hook(index)` each time that they have stored a part."""

    def install(hook):
        from bestiary import _targets

        for target in _targets.Multipart, _targets.Folder:
            target.plain_put = getattr(target, "plain_put", target.put)

            def put(self, index, data):
                name = self.plain_put(index, data)
                hook(index)
                return name

            target.put = put

    yield lambda hook: client.run(install, hook)
    client.run(install, lambda index: None)


def uploads(s3):
    return s3.call_s3("list_multipart_uploads", Bucket="bucket").get("Uploads", [])


@pytest.mark.parametrize("length", [0, 1, SEGMENT, 2 * SEGMENT + 1])
def test_local_files(length, folder, key_file):
    plain, stored, back = (str(folder / name) for name in ("plain", "stored", "back"))
    Path(plain).write_bytes(DATA[:length])
    options = {"key": KEY, "context": "here", "part_size": 1}
    version = bestiary.dask.encrypt(plain, stored, cipher="pi", **options)
    pinned = ["-k", key_file, "--context=here", f"--expect-version={version}"]
    assert command("decrypt", *pinned, stored).stdout == DATA[:length]
    assert bestiary.dask.verify(stored, **options) == version
    assert bestiary.dask.decrypt(stored, back, **options) == version
    assert Path(back).read_bytes() == DATA[:length]
    assert os.stat(back).st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["back", "plain", "stored"]


def test_a_worker_killed_in_mid_job_on_s3(s3, s3_options, prefix, after_put, folder):
    marker = folder / "killed"

    def die_once(index):
        # Its part is on the server, and the client never hears of it.
        if index == 1 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    s3.pipe_file(f"{prefix}/plain", DATA)
    options = {"key": KEY, "storage_options": s3_options, "part_size": SEGMENT}
    after_put(die_once)
    version = bestiary.dask.encrypt(f"{prefix}/plain", f"{prefix}/stored", **options)
    assert marker.exists()
    assert bestiary.decrypt(s3.cat(f"{prefix}/stored"), key=KEY, expect_version=version) == DATA
    assert bestiary.dask.verify(f"{prefix}/stored", **options) == version
    bestiary.dask.decrypt(f"{prefix}/stored", f"{prefix}/back", **options)
    assert s3.cat(f"{prefix}/back") == DATA
    assert (len(s3.ls(prefix)), uploads(s3)) == (3, [])


def test_a_late_attempt_cannot_replace_the_accepted_one_in_a_folder(folder):
    fs, path = bestiary.fsspec.fsspec.filesystem("file"), str(folder / "x")
    target = _targets.start(fs, path, overwrite=False, private=False)
    names = [target.put(0, attempt) for attempt in (b"lost", b"accepted", b"late")]
    assert target.assemble([names[1]]) == []
    target.clean()
    assert fs.cat(path) == b"accepted"


def write_late(proxy, prefix, number, times):
    """Has a stale worker replace a part just before each of the first completions."""
    late = s3fs.S3FileSystem(**proxy.options)

    def replace():
        if len(proxy.refusals) < times:
            where = {"Bucket": "bucket", "Key": f"{prefix.split('/')[-1]}/x"}
            upload = list(proxy.uploads)[-1]
            late.call_s3("upload_part", PartNumber=number, UploadId=upload, Body=b"late", **where)

    proxy.before_completion = replace


@pytest.mark.parametrize(("job", "number"), [("encrypt", 3), ("encrypt", 4), ("decrypt", 1)])
def test_a_part_that_a_late_worker_replaces_is_done_again(s3, proxy, prefix, job, number):
    s3.pipe_file(f"{prefix}/in", DATA if job == "encrypt" else bestiary.encrypt(DATA, key=KEY))
    write_late(proxy, prefix, number, times=1)
    options = {"key": KEY, "storage_options": proxy.options, "part_size": 1}
    version = getattr(bestiary.dask, job)(f"{prefix}/in", f"{prefix}/x", **options)
    result = s3.cat(f"{prefix}/x")
    if job == "encrypt":
        result = bestiary.decrypt(result, key=KEY, expect_version=version)
    assert result == DATA
    assert proxy.refusals == ["InvalidPart"]
    # Four parts, the late one, and that one again. A root must also list its new salts.
    assert sum(method == "PUT" for method, _ in proxy.requests) == 6 + (number == 3)


def test_a_job_whose_parts_are_always_replaced_fails(s3, proxy, prefix):
    s3.pipe_file(f"{prefix}/in", b"data")
    write_late(proxy, prefix, 1, times=99)
    with pytest.raises(OSError, match="replaced 4 times"):
        bestiary.dask.encrypt(f"{prefix}/in", f"{prefix}/x", key=KEY, storage_options=proxy.options)
    assert (len(s3.ls(prefix)), uploads(s3)) == (1, [])


@pytest.mark.parametrize(
    ("more", "checksums"),
    [
        ({}, {"checksumcrc32"}),
        ({"s3_additional_kwargs": {"ChecksumAlgorithm": "SHA256"}}, {"checksumsha256"}),
        (
            {"config_kwargs": {"proxies": {}, "request_checksum_calculation": "when_required"}},
            set(),
        ),
    ],
)
def test_the_completion_repeats_the_checksums(s3, proxy, prefix, more, checksums):
    s3.pipe_file(f"{prefix}/in", DATA[: SEGMENT + 1])
    options = {"key": KEY, "storage_options": proxy.options | more, "part_size": 1}
    bestiary.dask.encrypt(f"{prefix}/in", f"{prefix}/x", **options)
    [parts] = proxy.uploads.values()
    assert (set(parts), set(parts[1]) - {"etag"}, proxy.refusals) == ({1, 2}, checksums, [])
    assert bool(proxy.checksummed) == bool(checksums)


def test_a_source_that_changes_fails_the_job(s3, s3_options, prefix, after_put):
    source = f"{prefix}/plain"
    s3.pipe_file(source, DATA)
    after_put(lambda index: index == 0 and s3.pipe_file(source, bytes(3 * SEGMENT + 5)))
    with pytest.raises(OSError, match="changed"):
        bestiary.dask.encrypt(
            source, f"{prefix}/x", key=KEY, storage_options=s3_options, part_size=1
        )
    assert (len(s3.ls(prefix)), uploads(s3)) == (1, [])


def test_stale_listings_and_other_names_for_the_source(s3, s3_options, prefix, client):
    source, options = f"{prefix}/plain", {"key": KEY, "storage_options": s3_options}
    s3.pipe_file(source, b"old")
    client.run(type(s3)(**s3_options).ls, prefix)
    s3.pipe_file(source, b"newer")
    bestiary.dask.encrypt(
        source, f"dir://x::{prefix}", target_options={"s3": s3_options}, **options
    )
    assert bestiary.decrypt(s3.cat(f"{prefix}/x"), key=KEY) == b"newer"
    other = {**s3_options, "default_block_size": 6 << 20}
    with pytest.raises(ValueError, match="source"):
        bestiary.dask.encrypt(source, source, target_options=other, overwrite=True, **options)


def test_a_source_replaced_by_another_version_is_not_mixed_in(folder, after_put):
    stored, other = folder / "stored", folder / "other"
    for path in stored, other:
        path.write_bytes(bestiary.encrypt(DATA, key=KEY))
    after_put(lambda index: index == 0 and other.replace(stored))
    with pytest.raises(bestiary.AuthenticationError):
        bestiary.dask.decrypt(str(stored), str(folder / "back"), key=KEY, part_size=1)
    assert os.listdir() == ["stored"]


def test_damage_is_named_and_leaves_the_old_target(folder):
    stored, back = folder / "stored", folder / "back"
    stored.write_bytes(flipped(bestiary.encrypt(DATA, key=KEY), SEGMENT + RECORD // 2))
    back.write_bytes(b"old")
    with pytest.raises(bestiary.AuthenticationError, match=f"{SEGMENT} to {SEGMENT + RECORD - 1}$"):
        bestiary.dask.verify(str(stored), key=KEY, part_size=1)
    with pytest.raises(bestiary.AuthenticationError):
        bestiary.dask.decrypt(str(stored), str(back), key=KEY, part_size=1, overwrite=True)
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.dask.decrypt(str(stored), str(back), key=bytes(32))
    with pytest.raises(FileExistsError):
        bestiary.dask.encrypt(str(stored), str(back), key=KEY)
    with pytest.raises(ValueError, match="regular file"):
        bestiary.dask.encrypt("/dev/zero", str(folder / "new"), key=KEY)
    with pytest.raises(ValueError, match="source"):
        bestiary.dask.decrypt(str(stored), str(stored), key=KEY)
    assert (sorted(os.listdir()), back.read_bytes()) == (["back", "stored"], b"old")


def test_workers_get_no_credential_and_return_no_data(folder, client, monkeypatch):
    sent, returned, submit, gather = [], [], client.submit, client.gather
    monkeypatch.setattr(
        client, "submit", lambda *a, **k: sent.append(cloudpickle.dumps(a)) or submit(*a, **k)
    )
    monkeypatch.setattr(
        client, "gather", lambda futures: returned.append(gather(futures)) or returned[-1]
    )
    Path("plain").write_bytes(DATA)
    bestiary.dask.encrypt(str(folder / "plain"), str(folder / "x"), key=KEY, part_size=1)
    assert len(sent) == 4
    assert not any(KEY in task for task in sent)
    assert len(cloudpickle.dumps(returned)) < 2000


@pytest.mark.parametrize("size", [0, 10**9, 10**12, 5 * 2**40])
def test_parts_stay_within_s3s_limits(size):
    part = bestiary.dask._part_size(size, 1)
    assert part % SEGMENT == 0
    assert 5 << 20 <= part < 5 << 30
    assert -(-size // part) <= 10_000


@pytest.mark.parametrize(
    ("worker", "is_refused"),
    [
        ("tcp://192.0.2.1:1", True),
        ("ws://worker.example:1", True),
        ("tls://192.0.2.1:1", False),
        ("tcp://[::1]:1", False),
    ],
)
def test_the_key_crosses_no_network_in_the_clear(client, monkeypatch, worker, is_refused):
    # The address is only listed. Nothing connects to it.
    monkeypatch.setattr(client, "nthreads", lambda: {worker: 1})
    source, target = os.path.abspath("source"), os.path.abspath("target")
    Path(source).write_bytes(bestiary.encrypt(b"x", key=KEY))
    for call, *urls in [
        ("encrypt", source, target),
        ("decrypt", source, target),
        ("verify", source),
    ]:
        if is_refused:
            with pytest.raises(ValueError, match="allow_insecure"):
                getattr(bestiary.dask, call)(*urls, key=KEY)
            assert os.listdir() == ["source"]
    assert bestiary.dask.verify(source, key=KEY, allow_insecure=is_refused)


def test_the_parts_of_a_killed_client_go_at_the_next_job():
    program = """
import os, fsspec
from bestiary import _targets
target = _targets.start(fsspec.filesystem("file"), os.path.abspath("x"), False, True)
target.put(0, b"plaintext")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(os.listdir()) == 2
    Path("source").write_bytes(b"x")
    bestiary.dask.encrypt(os.path.abspath("source"), os.path.abspath("target"), key=KEY)
    assert sorted(os.listdir()) == ["source", "target"]
