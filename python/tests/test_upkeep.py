"""Inspecting, verifying, mending and rekeying, checked against the command."""

import json
import os
import time
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, RECORD, command, flipped, noise

DATA = noise(3 * RECORD + 5)
OTHER = bytes(32)


@pytest.fixture
def path():
    Path("x").write_bytes(bestiary.encrypt(DATA, key=KEY, cipher="pi"))
    return Path("x")


def test_inspect_agrees_with_the_command(path):
    version = bestiary.add_slots(path, key=KEY, new_passphrase="word")
    info, printed = bestiary.inspect(path), json.loads(command("inspect", "--json", path).stdout)
    assert (info.size, info.suite, info.version) == (len(DATA), "pi", version)
    assert (info.stored_size, version) == (printed["file_size"], printed["version_id"])
    assert [slot.kind for slot in info.slots] == ["key", "passphrase"]
    assert info.slots[1].argon2id._asdict() == printed["slots"][1]["argon2id"]
    with pytest.raises(ValueError, match="Argon2"):
        bestiary.verify(path, passphrase="word", max_argon2_memory=1 << 20)
    path.write_bytes(path.read_bytes()[:-9])
    assert bestiary.inspect(path).size is None


@pytest.mark.parametrize("call", ["inspect", "verify", "repair", "opened_slots", "reencrypt"])
def test_what_is_not_our_file(call):
    Path("plain").write_bytes(DATA)
    arguments = {} if call == "inspect" else {"key": KEY}
    for name, error in (
        ("plain", bestiary.AuthenticationError),
        ("missing", FileNotFoundError),
        (".", (OSError, ValueError)),
    ):
        with pytest.raises(error):
            getattr(bestiary, call)(name, **arguments)
    assert Path("plain").read_bytes() == DATA


def test_a_damaged_header_is_repaired(path):
    version, whole = bestiary.verify(path, key=KEY), path.read_bytes()
    path.write_bytes(flipped(whole, 40))
    with pytest.raises(bestiary.AuthenticationError):
        bestiary.verify(path, key=KEY)
    planned = bestiary.repair(path, key=KEY, dry_run=True)
    assert path.read_bytes() != whole
    assert bestiary.repair(path, key=KEY) == planned
    assert (planned.version, len(planned.mended), path.read_bytes()) == (version, 1, whole)
    assert bestiary.repair(path, key=KEY).mended == ()


def test_damaged_data_is_named_and_the_rest_salvaged(path):
    assert bestiary.salvage(path, "out", key=KEY).is_intact
    path.write_bytes(flipped(path.read_bytes(), RECORD + RECORD // 2))
    for call in bestiary.verify, bestiary.repair:
        with pytest.raises(bestiary.AuthenticationError, match=f"{RECORD} to {2 * RECORD - 1}$"):
            call(path, key=KEY)
    with pytest.raises(FileExistsError):
        bestiary.salvage(path, "out", key=KEY)
    report = bestiary.salvage(path, "out", key=KEY, overwrite=True)
    assert (report.is_intact, report.gaps) == (False, (range(RECORD, 2 * RECORD),))
    assert Path("out").read_bytes() == DATA[:RECORD] + bytes(RECORD) + DATA[2 * RECORD :]


@pytest.mark.parametrize("post_quantum", [False, True])
def test_new_keys_open_the_file_in_the_command(path, post_quantum):
    assert bestiary.keygen("key") is None
    recipient = bestiary.keygen("identity", age=True, post_quantum=post_quantum)
    assert recipient.startswith("age1pq1") == post_quantum
    assert os.stat("key").st_mode & 0o777 == os.stat("identity").st_mode & 0o777 == 0o600
    with pytest.raises(FileExistsError):
        bestiary.keygen("key")
    bestiary.add_slots(path, key=KEY, new_key_file="key", new_recipients=recipient)
    for flags in ["-k", "key"], ["-i", "identity"]:
        assert command("decrypt", *flags, path).stdout == DATA


def test_slots_come_and_go(path):
    key = bestiary.generate_key()
    with pytest.raises(ValueError, match="new_key"):
        bestiary.add_slots(path, key=KEY)
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.add_slots(path, key=key, new_key=key)
    bestiary.add_slots(path, key=KEY, new_key=key)
    assert bestiary.opened_slots(path, key=key) == [1]
    assert bestiary.remove_slot(path, 0, key=key) == bestiary.verify(path, key=key)
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.verify(path, key=KEY)
    for slot in -1, 0, 1, 2**70:
        with pytest.raises(ValueError, match="slot"):
            bestiary.remove_slot(path, slot, key=key)


def test_reencrypt(path):
    before = bestiary.add_slots(path, key=KEY, new_key=OTHER)
    with pytest.raises(ValueError, match="drop_slots=True"):
        bestiary.reencrypt(path, key=KEY)
    assert bestiary.reencrypt(path, key=KEY, drop_slots=True) != before
    assert bestiary.inspect(path).suite == "pi"
    version = bestiary.reencrypt(path, key=KEY, new_key=OTHER, cipher="twofish")
    assert bestiary.decrypt(path.read_bytes(), key=OTHER, expect_version=version) == DATA
    assert (bestiary.inspect(path).suite, len(bestiary.inspect(path).slots)) == ("twofish", 1)

    bestiary.add_slots(path, key=OTHER, new_key=KEY)
    with pytest.warns(UserWarning, match="the key of slot 1 no longer opens it"):
        bestiary.reencrypt(path, key=OTHER, recipients=bestiary.keygen("identity", age=True))


def test_an_exception_that_comes_too_late_does_not_hide_a_new_key(path):
    def too_late(done, total):
        while bestiary.inspect(path).slots[0].kind == "key":
            time.sleep(0.01)
        raise KeyError

    # Stretching the passphrase leaves time for a report of progress.
    with pytest.warns(UserWarning, match="complete before KeyError"):
        version = bestiary.reencrypt(
            path, key=KEY, new_passphrase="word", drop_slots=True, progress=too_late
        )
    assert bestiary.verify(path, passphrase="word") == version
