"""The main paths, with nothing but the standard library, so that they run on Windows too."""

import os
import subprocess
import sys
from pathlib import Path

import bestiary
import pytest
from helpers import KEY


def test_a_file_is_written_changed_replaced_and_read():
    with bestiary.open("x", "wb", key=KEY) as file:
        file.write(b"old")
    with bestiary.open("x", "w", key=KEY, newline="") as file:
        file.write("attack at dawn\r\n")
    with bestiary.open("x", "r+b", key=KEY) as file:
        file.seek(10)
        file.write(b"dusk")
    with bestiary.open("x", "ab", key=KEY) as file:
        file.write(bytes(9 << 20))
    version = bestiary.decrypt_file("x", "plain", key=KEY)
    assert Path("plain").read_bytes() == b"attack at dusk\r\n" + bytes(9 << 20)
    assert bestiary.encrypt_file("plain", "x", key=KEY, overwrite=True) != version
    assert sorted(os.listdir()) == ["plain", "x"]


def test_what_is_discarded_leaves_nothing():
    for mode in "wb", "w+b":
        file = bestiary.open("x", mode, key=KEY)
        file.write(b"half")
        file.discard()
        assert os.listdir() == []


def test_the_system_s_errors_are_python_s_own():
    with pytest.raises(FileNotFoundError):
        bestiary.open("x", "rb", key=KEY)
    with bestiary.open("x", "ab", key=KEY):
        with pytest.raises(BlockingIOError):
            bestiary.open("x", "rb", key=KEY, lock_timeout=0)
        with pytest.raises(FileExistsError):
            bestiary.open("x", "xb", key=KEY)


def test_the_command_comes_with_the_package(key_file):
    command = [sys.executable, "-m", "bestiary", "decrypt", "-k", key_file]
    sealed = bestiary.encrypt(b"\r\n\x1a\n", key=KEY)
    assert (
        subprocess.run(command, input=sealed, capture_output=True, check=True).stdout
        == b"\r\n\x1a\n"
    )
