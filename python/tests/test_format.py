"""The second reader, which knows only docs/format.md, against our files."""

import ctypes.util
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, RECORD, SEGMENT, flipped, noise

if not ctypes.util.find_library("gcrypt"):
    pytest.skip("libgcrypt is not installed", allow_module_level=True)

import second_reader


@pytest.mark.parametrize("length", [0, 1, RECORD, RECORD + 1, SEGMENT, SEGMENT + 1])
def test_it_opens_new_files(length):
    with bestiary.open("x", "wb", key=KEY) as file:
        file.write(noise(length))
    assert second_reader.read(Path("x").read_bytes(), key=KEY) == (noise(length), file.version)


def test_it_opens_a_changed_file_with_a_passphrase_and_a_context():
    given = {"passphrase": "cafe\u0301", "context": "here"}
    Path("x").write_bytes(bestiary.encrypt(bytes(RECORD + 1), key=KEY, **given))
    with bestiary.open("x", "r+b", **given) as file:
        file.write(b"new")
    stored = Path("x").read_bytes()
    assert second_reader.read(stored, **given) == (b"new" + bytes(RECORD - 2), file.version)
    with pytest.raises(second_reader.WrongKey):
        second_reader.read(stored, key=KEY, context="elsewhere")
    with pytest.raises(second_reader.Refused):
        second_reader.read(flipped(stored, 5000), key=KEY, context="here")


def test_the_writer_s_mark_is_the_one_on_the_page():
    bestiary.keygen("id", age=True)
    secret = Path("id").read_text().split()[-1]
    stored = bestiary.encrypt(b"x", key=KEY, identities="id")
    assert second_reader.read(stored, key=KEY)[0] == b"x"
    file_id, slots = stored[24:40], second_reader.parse_slots(stored[56:4032], stored[20])
    file_key = second_reader.open_slots(slots, file_id, KEY, None)
    key = second_reader.hkdf(file_id, secret.encode(), second_reader.label("writer's mark"), 32)
    assert slots[-1] == (5, second_reader.mac(key, file_id + file_key))
