"""The second reader, which knows only docs/format.md and docs/storage.md, against our files."""

import ctypes.util
import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, RECORD, ROOT, SEGMENT, flipped, noise

if not ctypes.util.find_library("gcrypt"):
    pytest.skip("libgcrypt is not installed", allow_module_level=True)

import second_format
import second_reader

KIT = ROOT / "testdata" / "kit"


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
    file_id, slots = stored[24:40], second_format.parse_slots(stored[56:4032], stored[20])
    file_key = second_format.open_slots(slots, file_id, KEY, None)
    key = second_format.hkdf(file_id, secret.encode(), second_format.label("writer's mark"), 32)
    assert slots[-1] == (5, second_format.mac(key, file_id + file_key))


def side_files(path):
    """The journal and the log of a file, as arguments for the second reader."""
    paths = {kind: Path(f"{path}.bestiary-{kind}") for kind in ("journal", "log")}
    return {kind: side.read_bytes() for kind, side in paths.items() if side.exists()}


def samples(*, good):
    """The kit's samples of holes and of interrupted updates, in the suite that libgcrypt has."""
    others = [f"v1-log-{suite}.bst" for suite in ("pi", "phelix", "scream", "py")]
    return [
        pytest.param(sample, id=sample["file"])
        for sample in json.loads((KIT / "manifest.json").read_text())
        if side_files(KIT / sample["file"])
        or sample.get("says") == "interrupted"
        or "holes" in sample
        if sample["file"] not in others and (sample["exit"] == 0) == good
    ]


def read_sample(sample):
    path, key_file = KIT / sample["file"], KIT / sample["with"].removeprefix("-k ")
    key = bytes.fromhex(key_file.read_text())
    return second_reader.read(path.read_bytes(), key=key, **side_files(path))


@pytest.mark.parametrize("sample", samples(good=True))
def test_it_recovers_the_kit_s_samples(sample):
    content, version = read_sample(sample)
    assert (hashlib.sha256(content).hexdigest(), version) == (sample["sha256"], sample["version"])


@pytest.mark.parametrize("sample", samples(good=False))
def test_it_refuses_the_kit_s_samples(sample):
    refusal = {
        "interrupted": second_reader.Interrupted,
        "does not fit": second_reader.Interrupted,
        "journal beside it is damaged": second_reader.Refused,
        "data record 0": second_reader.Refused,
        "log is damaged": second_reader.DamagedLog,
    }[sample["says"]]
    with pytest.raises(refusal):
        read_sample(sample)


def logged(seed, syncs):
    """Change a file at random, and return what a crash would leave after the last sync.

    That is the file's bytes, its log's, and its content before the first sync and after each.
    """
    rng, content = random.Random(seed), bytearray(noise(2 * RECORD + 5, seed))
    Path("x").write_bytes(bestiary.encrypt(bytes(content), key=KEY))
    contents = [bytes(content)]
    with bestiary.open("x", "r+b", key=KEY) as file:
        for _ in range(syncs):
            for _ in range(rng.randint(1, 3)):
                at, new = rng.randrange(3 * RECORD), rng.randbytes(rng.randint(1, 6000))
                content = content.ljust(at, b"\0")
                if rng.random() < 0.3:
                    file.truncate(at)
                    del content[at:]
                else:
                    file.seek(at)
                    file.write(new)
                    content[at : at + len(new)] = new
            file.sync()
            contents.append(bytes(content))
        return Path("x").read_bytes(), side_files("x")["log"], contents


@pytest.mark.parametrize("seed", range(4))
def test_it_applies_a_new_log(seed):
    stored, log, contents = logged(seed, syncs=6)
    assert second_reader.read(stored, log=log, key=KEY) == (contents[-1], None)
    with pytest.raises(second_reader.Interrupted):
        second_reader.read(stored, key=KEY)
    with pytest.raises(second_reader.WrongKey):
        second_reader.read(stored, log=log, key=bytes(32))


def test_it_tells_a_torn_last_frame_from_a_damaged_log():
    stored, log, contents = logged(0, syncs=2)
    first = 8192
    second = first + int.from_bytes(log[first : first + 4], "little")
    for torn in flipped(log, second + 100), log[: second + 100]:
        assert second_reader.read(stored, log=torn, key=KEY) == (contents[1], None)
    base = second_reader.read(stored[:40] + bytes(16) + stored[56:], key=KEY)
    assert second_reader.read(stored, log=log[:first], key=KEY) == base
    with pytest.raises(second_reader.DamagedLog):
        second_reader.read(stored, log=flipped(log, first + 100), key=KEY)


def test_it_takes_a_stranger_s_log_only_under_a_sound_header():
    stored, log, contents = logged(0, syncs=1)
    torn = noise(4096) + stored[4096:]
    assert second_reader.read(torn, log=log, key=KEY)[0] == contents[1]
    assert second_reader.read(stored, log=log, foreign=["log"], key=KEY)[0] == contents[1]
    with pytest.raises(second_reader.Unsound):
        second_reader.read(torn, log=log, foreign=["log"], key=KEY)


def after_kills(stored, log, statement):
    """Run a statement on an open file, killing it at each of its syncs in turn.

    Return what the second reader makes of each state that has a journal, once the package has
    recovered the same content from it.
    """
    program = f"import bestiary\nwith bestiary.open('x', 'r+b', key={KEY}) as file: {statement}"
    found = []
    for sync in itertools.count(1):
        Path("x").write_bytes(stored)
        if log:
            Path("x.bestiary-log").write_bytes(log)
        kill = ["strace", "-f", "-o", os.devnull, f"--inject=fdatasync:signal=KILL:when={sync}"]
        done = subprocess.run([*kill, sys.executable, "-c", program])
        if done.returncode != -signal.SIGKILL:
            assert done.returncode == 0
            return found
        left = side_files("x")
        content, version = second_reader.read(Path("x").read_bytes(), key=KEY, **left)
        with bestiary.open("x", "rb", key=KEY) as file:
            assert content == file.read()
            assert version == file.version or (version is None and "log" in left)
        if "journal" in left:
            found.append((content, version))


needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")


@needs_strace
@pytest.mark.parametrize("length", [9, 2 * RECORD])
def test_it_undoes_or_finishes_a_killed_commit(length):
    old = noise(RECORD + 5)
    found = after_kills(bestiary.encrypt(old, key=KEY), None, f"file.truncate({length})")
    assert {content for content, _ in found} == {old, old[:length].ljust(length, b"\0")}


@needs_strace
def test_it_keeps_every_sync_through_a_killed_checkpoint():
    stored, log, contents = logged(0, syncs=3)
    found = after_kills(stored, log, "pass")
    assert {content for content, _ in found} == {contents[-1]}
    assert {version is None for _, version in found} == {True, False}
