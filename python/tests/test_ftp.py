"""FTP and SFTP servers on loopback, which show one folder and so have no /tmp."""

import asyncio
import ftplib
import os
import threading

import asyncssh
import bestiary
import fsspec
import pytest
from helpers import KEY, noise
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer


@pytest.fixture
def ftp(folder):
    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()

    Handler.authorizer.add_user("user", "word", str(folder), perm="elradfmw")
    server, stop = FTPServer(("127.0.0.1", 0), Handler, IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.05, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield {"port": server.address[1]}
    stop.set()
    thread.join()


@pytest.fixture
def sftp(folder):
    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == ("user", "word")

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(folder)),
        )

    loop = fsspec.asyn.get_loop()
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    yield {"port": server.get_port(), "allow_agent": False, "look_for_keys": False}
    loop.call_soon_threadsafe(server.close)


@pytest.fixture(params=["ftp", "sftp"])
def fs(request):
    login = {"host": "127.0.0.1", "username": "user", "password": "word"}
    options = login | request.getfixturevalue(request.param)
    return fsspec.filesystem(
        "bestiary", target_protocol=request.param, target_options=options, key=KEY
    )


def test_writing_reading_and_appending(fs, folder):
    # Enough for several threads to read at once. SFTP is too slow for that many bytes.
    data = noise(9 << 20 if fs.fs.protocol == "ftp" else 200_000)
    for content in b"old", data:
        fs.pipe_file("/x", content)
    assert bestiary.decrypt((folder / "x").read_bytes(), key=KEY) == data
    with fs.open("/x", "ab") as file:
        file.write(b"more")
    assert fs.cat_file("/x") == data + b"more"
    assert fs.cat_file("/x", 70_000, 70_009) == data[70_000:70_009]
    assert os.listdir() == ["x"]


@pytest.mark.parametrize("size", [9, 300_000])
def test_a_write_that_fails_leaves_the_old_file(fs, size):
    late = fs.open("/x", "xb", block_size=65536)
    late.write(bytes(size))
    fs.pipe_file("/x", b"first")
    with pytest.raises(FileExistsError):
        late.close()
    abandoned = fs.open("/x", "wb", block_size=65536)
    abandoned.write(bytes(size))
    abandoned.discard()
    assert (fs.cat_file("/x"), os.listdir()) == (b"first", ["x"])


@pytest.mark.parametrize("theirs", [b"same", b"another length"])
def test_a_file_that_is_replaced_meanwhile_is_noticed(fs, folder, theirs):
    fs.pipe_file("/x", b"ours")
    file = fs.open("/x", "ab")
    file.write(b"late")
    (folder / "x").write_bytes(bestiary.encrypt(theirs, key=KEY))
    with pytest.raises(OSError, match="replaced"):
        file.close()
    assert fs.cat_file("/x") == theirs


def test_a_listing_survives_the_server_s_own_errors(fs, monkeypatch):
    def refuse(*args, **kwargs):
        raise ftplib.error_perm("550")

    fs.pipe_file("/x", b"data")
    monkeypatch.setattr(fs.fs, "cat_file", refuse)
    assert [entry["name"] for entry in fs.ls("/")] == ["/x"]
