import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
import uuid

import pytest
import s3_proxy
from helpers import KEY
from mounting import Mount


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def key_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key"
    path.write_text(KEY.hex() + "\n")
    return str(path)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="session")
def s3_options(tmp_path_factory):
    """Starts SeaweedFS on loopback. The endpoint and the credentials are explicit, so that the
    client looks nowhere else."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    import s3fs

    home = tmp_path_factory.mktemp("s3")
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{s}.port{p}" for s in ("master", "volume", "filer", "s3") for p in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    arguments = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={home}"]
    arguments += [f"-{name}={port}" for name, port in ports.items()]
    arguments += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    arguments += ["-master.volumeSizeLimitMB=256", "-volume.max=200", "-volume.minFreeSpace=0"]
    options = {
        "endpoint_url": f"http://127.0.0.1:{ports['s3.port']}",
        "key": "dummy",
        "secret": "dummy",
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"proxies": {}},
    }
    with pytest.MonkeyPatch.context() as patch, open(home / "log", "wb") as log:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        server = subprocess.Popen(arguments, cwd=home, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while True:
                assert server.poll() is None, (home / "log").read_text()
                assert time.monotonic() < deadline, (home / "log").read_text()
                with contextlib.suppress(OSError):
                    socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
                    break
                time.sleep(0.2)
            s3fs.S3FileSystem(**options).mkdir("bucket")
            yield options
        finally:
            server.kill()
            server.wait()
            shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def s3(s3_options):
    import s3fs

    return s3fs.S3FileSystem(**s3_options, use_listings_cache=False)


@pytest.fixture
def prefix(s3):
    """A place of its own in the bucket."""
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def proxy(s3_options):
    """A stricter S3, with the storage options for it in `options`."""
    with s3_proxy.serving(s3_options["endpoint_url"]) as server:
        server.options = {**s3_options, "endpoint_url": server.url}
        yield server


@pytest.fixture
def unmounted(folder):
    """A mount that the test starts itself."""
    mount = Mount()
    yield mount
    if mount.process:
        mount.kill()
        assert "panicked" not in mount.said()


@pytest.fixture
def mount(unmounted):
    return unmounted.start()
