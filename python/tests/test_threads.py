"""Long calls let other threads run, and hear Ctrl-C."""

import hashlib
import io
import os
import shutil
import signal
import threading
from pathlib import Path

import bestiary
import pytest
from bestiary import twofish
from helpers import KEY, RECORD, noise


@pytest.fixture
def ctrl_c():
    """Sends SIGINT from another thread, which can only run if the GIL is released."""
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, before)


def test_a_cipher_stops_part_of_the_way(ctrl_c):
    # Some minutes of work.
    cipher, data = twofish.new(KEY, twofish.MODE_CFB, rounds=124), bytes(64 << 20)
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        cipher.encrypt(data)
    with pytest.raises(ValueError, match="lost its place"):
        cipher.encrypt(b"")


@pytest.mark.parametrize("mode", ["rb", "r+b"])
def test_a_wait_for_a_lock_stops(ctrl_c, mode):
    with bestiary.open("x", "ab", key=KEY):
        ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            bestiary.open("x", mode, key=KEY, lock_timeout=float("inf"))


def test_argon2id_is_left_to_itself(ctrl_c):
    # The most that a slot may ask for, which takes many seconds.
    file = bytearray(bestiary.encrypt(b"", passphrase="words"))
    file[62:70] = (1 << 20).to_bytes(4, "little") + (16).to_bytes(4, "little")
    file[4064:4096] = hashlib.sha256(b"bestiary v1 header checksum\0" + file[:4064]).digest()
    Path("x").write_bytes(file)
    ctrl_c()
    # Had it run to its end, there would be a wrong passphrase on the way out too.
    with pytest.raises(KeyboardInterrupt) as raised:
        bestiary.open("x", passphrase="words")
    assert raised.value.__context__ is None


def test_an_endless_file_stops_and_leaves_nothing(ctrl_c):
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        bestiary.encrypt_file("/dev/zero", "x", key=KEY)
    assert os.listdir() == []


def test_an_interrupted_commit_changes_nothing(ctrl_c):
    Path("x").write_bytes(bestiary.encrypt(b"old", key=KEY))

    def grow():
        with bestiary.open("x", "r+b", key=KEY) as file:
            file.truncate(min(shutil.disk_usage(".").free // 2, 8 << 30))
            ctrl_c()

    with pytest.raises(KeyboardInterrupt):
        grow()
    assert (os.listdir(), bestiary.decrypt(Path("x").read_bytes(), key=KEY)) == (["x"], b"old")


def test_a_write_that_was_cut_short_is_never_committed():
    class Meddling(io.BytesIO):
        """Does what a signal handler might."""

        def write(self, data):
            if self.tell() > 0:
                file.discard()
            return super().write(data)

    file = bestiary.open(Meddling(), "wb", key=KEY)
    with pytest.raises(RuntimeError, match="reentrant"):
        file.write(bytes(40 << 20))
    with pytest.raises(OSError, match="part of the way"):
        file.close()
    assert file.closed


def test_threads_share_a_file_object():
    data, pieces = noise(20 * RECORD), []
    Path("x").write_bytes(bestiary.encrypt(data, key=KEY))
    with bestiary.open("x", key=KEY) as file:
        work = lambda: pieces.extend(list(iter(lambda: file.read(5000), b"")))  # noqa: E731
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(pieces) == sorted(data[at : at + 5000] for at in range(0, len(data), 5000))
