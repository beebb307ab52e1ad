"""`encrypt`, `decrypt`, their file forms, and the credentials that every call takes."""

import array
import ctypes
import os
import pickle
import stat
import traceback
from pathlib import Path

import bestiary
import numpy
import pytest
from bestiary import twofish
from helpers import KEY, RECORD, SEGMENT, SUITES, command, flipped, noise


@pytest.mark.parametrize("length", [0, 1, RECORD, RECORD + 1, SEGMENT, SEGMENT + 1])
def test_files_are_the_command_lines_both_ways(length, key_file):
    data = noise(length)
    assert command("decrypt", "-k", key_file, input=bestiary.encrypt(data, key=KEY)).stdout == data
    assert bestiary.decrypt(command("encrypt", "-k", key_file, input=data).stdout, key=KEY) == data


@pytest.mark.parametrize("cipher", SUITES)
def test_every_suite(cipher):
    Path("x").write_bytes(bestiary.encrypt(b"data", key=KEY, cipher=cipher))
    assert f'"suite": "{cipher}"'.encode() in command("inspect", "--json", "x").stdout
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY.hex().upper()) == b"data"


def test_each_credential_opens_a_file_that_has_them_all(key_file):
    command("keygen", "--age", "-o", "identity")
    lines = Path("identity").read_text().splitlines()
    [public] = [word for line in lines for word in line.split() if word.startswith("age1")]
    Path("one.pub").write_text(public)
    for recipients in public, [public], "one.pub", Path().glob("*.pub"):
        bestiary.encrypt_file("one.pub", "x", overwrite=True, recipients=recipients)
        assert bestiary.decrypt(Path("x").read_bytes(), identities="identity") == public.encode()
    file = bestiary.encrypt(b"data", key_file=key_file, passphrase="caf\u00e9", recipients=public)
    for given in {"key": KEY}, {"passphrase": "cafe\u0301"}, {"identities": [lines[-1]]}:
        assert bestiary.decrypt(file, **given) == b"data"


@pytest.mark.parametrize(
    "data",
    [
        bytearray(b"abcd"),
        memoryview(b"abcdefgh")[::2],
        array.array("I", [1, 2]),
        numpy.arange(6.0).reshape(2, 3),
    ],
)
def test_any_bytes_like_object(data):
    file = bytearray(bestiary.encrypt(data, key=bytearray(KEY)))
    assert bestiary.decrypt(file, key=memoryview(KEY)) == memoryview(data).tobytes()


def test_a_wrong_key_is_told_from_damage():
    file = bestiary.encrypt(b"data", key=KEY, context="here")
    for given in {"key": bytes(32), "context": "here"}, {"key": KEY, "context": "x"}, {"key": KEY}:
        with pytest.raises(bestiary.WrongKeyError):
            bestiary.decrypt(file, **given)
    for bad in b"", b"plain text", file[:-1], file + b"\0", flipped(file, 100), flipped(file, 4120):
        with pytest.raises(bestiary.AuthenticationError) as caught:
            bestiary.decrypt(bad, key=KEY, context="here")
        assert type(pickle.loads(pickle.dumps(caught.value))) is bestiary.AuthenticationError


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({}, ValueError, "no key"),
        ({"key": b"short"}, ValueError, "32"),
        ({"key": 5}, TypeError, "bytes-like"),
        ({"passphrase": ""}, ValueError, "empty"),
        ({"passphrase": "\udc80"}, ValueError, "Unicode"),
        ({"passphrase": b"bytes"}, TypeError, "str"),
        ({"key": KEY, "cipher": "aes"}, ValueError, "twofish"),
        ({"password": "x"}, TypeError, "password"),
        ({"key_file": "missing"}, FileNotFoundError, "missing"),
        ({"recipients": "age1nonsense"}, ValueError, "recipient"),
    ],
)
def test_bad_arguments_are_named(given, error, words):
    with pytest.raises(error, match=words):
        bestiary.encrypt(b"", **given)


@pytest.mark.parametrize("name", ["key", "key_file", "recipients", "identities"])
def test_a_misplaced_secret_stays_out_of_the_error(name):
    for secret in KEY.hex() + "0", "AGE-SECRET-KEY-1QQQQQQQQ":
        with pytest.raises(ValueError) as caught:  # noqa: PT011
            bestiary.encrypt(b"", **{name: secret})
        assert secret not in "".join(traceback.format_exception(caught.value))


def test_files_report_progress_and_their_version():
    data, calls = noise(3 * RECORD), []
    Path("plain").write_bytes(data)
    version = bestiary.encrypt_file("plain", "x", key=KEY, progress=lambda *a: calls.append(a))
    assert calls[-1] == (len(data), len(data))
    assert bestiary.decrypt_file(Path("x"), Path("back"), key=KEY) == version
    assert Path("back").read_bytes() == data
    assert stat.S_IMODE(os.stat("back").st_mode) == 0o600
    with pytest.raises(bestiary.AuthenticationError, match="version"):
        bestiary.decrypt_file("x", "other", key=KEY, expect_version="0" * 64)


def test_a_failure_leaves_the_files_as_they_were(key_file):
    def refuse(done, total):
        raise ZeroDivisionError

    good = bestiary.encrypt(noise(3 * RECORD), key=KEY)
    before = {"good": good, "bad": flipped(good, 2 * RECORD + 9000), "old": b"old"}
    for name, content in before.items():
        Path(name).write_bytes(content)
    os.link("good", "link")
    for error, source, target, more in [
        (FileExistsError, "good", "old", {"overwrite": False}),
        (bestiary.AuthenticationError, "bad", "old", {}),
        (ZeroDivisionError, "good", "old", {"progress": refuse}),
        (FileNotFoundError, "missing", "new", {}),
        (FileNotFoundError, "good", "missing/new", {}),
        (IsADirectoryError, ".", "new", {}),
        (ValueError, "good", "link", {}),
        (ValueError, "good", key_file, {}),
    ]:
        with pytest.raises(error):
            bestiary.decrypt_file(source, target, key_file=key_file, **{"overwrite": True, **more})
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {**before, "link": good}
    assert Path(key_file).read_text().strip() == KEY.hex()


def test_the_command_keeps_its_exit_codes(key_file):
    assert command("--version").stdout.split()[1].decode() == bestiary.__version__
    assert command("nonsense", check=False).returncode == 2
    other = bestiary.encrypt(b"", key=bytes(32))
    assert command("decrypt", "-k", key_file, input=other, check=False).returncode == 3
    assert command("decrypt", "-k", key_file, input=b"text", check=False).returncode == 4


def test_the_addresses_of_objects_are_never_taken_for_bytes():
    objects = (ctypes.py_object * 4)(*"abcd")
    for call in [
        lambda: bestiary.encrypt(objects, key=KEY),
        lambda: bestiary.encrypt(b"data", key=objects),
        lambda: twofish.Twofish(objects),
        lambda: twofish.pad(objects),
    ]:
        with pytest.raises(TypeError, match="pointers"):
            call()
