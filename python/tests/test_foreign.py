"""Other programs' containers, and other libraries' bare ciphertext."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import bestiary
import pytest
from bestiary import raw, twofish
from Crypto.Util import Padding
from helpers import KEY, ROOT, flipped, whole_disk

SAMPLES = ROOT / "testdata/containers"
COUNTING = "".join(f"{n}\n" for n in range(1, 9999)).encode()[:16384]
LUKS = {"passphrase": "twofish-test", "header": SAMPLES / "luks2-xts4096.hdr"}
HABITS = [
    json.loads(line)
    for line in (ROOT / "testdata/vectors/twofish-habits.jsonl").read_text().splitlines()
]


def test_a_disk_to_memory_and_to_a_file():
    source = SAMPLES / "luks2-xts4096.data"
    with pytest.warns(UserWarning, match="nothing authenticates"):
        assert bestiary.extract(source, offset=4000, length=200, **LUKS) == COUNTING[4000:4200]
    with pytest.warns(UserWarning, match="nothing authenticates"):
        info = bestiary.extract(source, "disk", **LUKS)
    assert (info.format, info.size, Path("disk").read_bytes()) == ("LUKS2", 16384, COUNTING)
    assert bestiary.extract_info(source, header=LUKS["header"]).details["sector size"] == "4096"
    with pytest.raises(FileExistsError):
        bestiary.extract(source, "disk", **LUKS)


@pytest.mark.filterwarnings("ignore:nothing authenticates")
def test_a_partition_of_a_whole_disk():
    sample = ROOT / "testdata/containers/luks2-xts4096.data"
    secrets = {"passphrase": "twofish-test", "header": sample.with_suffix(".hdr")}
    Path("disk").write_bytes(whole_disk(sample.read_bytes()))
    assert "16384 bytes at 512" in bestiary.extract_info("disk").details["partition 1"]
    for choice in [{"partition": 1}, {"container_offset": 512}]:
        assert bestiary.extract("disk", **secrets, **choice) == bestiary.extract(sample, **secrets)
    with pytest.raises(ValueError, match="partition="):
        bestiary.extract("disk", **secrets)


def test_a_failure_leaves_the_files_as_they_were():
    shutil.copy(SAMPLES / "mcrypt-cbc.nc", "in")
    Path("old").write_bytes(b"old")
    for error, target, options in (
        (bestiary.WrongKeyError, "old", {"passphrase": "wrong"}),
        (ValueError, "old", {}),
        (ValueError, "old", {"passphrase": "twofish-test", "pim": 3}),
        (ValueError, "in", {"passphrase": "twofish-test"}),
        (bestiary.AuthenticationError, "old", {"passphrase": "x", "format": "luks"}),
        (TypeError, "old", {"password": "twofish-test"}),
    ):
        with pytest.raises(error):
            bestiary.extract("in", target, overwrite=True, **options)
    assert (Path("old").read_bytes(), len(list(Path().iterdir()))) == (b"old", 2)
    with pytest.warns(UserWarning, match="checksum"):
        data = bestiary.extract("in", passphrase=b"twofish-test")
    assert hashlib.sha256(data).hexdigest().startswith("a6ff0e6638f1cfae")


@pytest.mark.parametrize("line", HABITS, ids=lambda line: line["source"])
def test_a_habit_is_identified_from_its_key(line):
    words, data = line["decrypt"].split(), bytes.fromhex(line["input"])
    value = lambda *flags: next((words[words.index(f) + 1] for f in flags if f in words), None)  # noqa: E731
    best = raw.identify(data, value("--key", "--key-text"), value("--iv", "--iv-text", "--nonce"))[
        0
    ]
    plaintext = raw.decrypt(best.alg, best.key, data, **best.parameters)
    assert plaintext.rstrip(b"\0") == bytes.fromhex(line["output"]).rstrip(b"\0")
    assert "key" not in repr(best)


def test_raw_both_ways():
    choices = {"nonce_first": True, "encoding": "base64", "padding": "iso10126"}
    one, other = (raw.encrypt("twofish-cbc", KEY, b"text", **choices) for _ in range(2))
    assert one != other
    assert raw.decrypt("twofish-cbc", KEY, one.decode(), **choices) == b"text"
    with pytest.raises(bestiary.AuthenticationError, match="not Base64"):
        raw.decrypt("twofish-cbc", KEY, b"!" + one, **choices)
    with pytest.raises(ValueError, match="pkcs7"):
        raw.encrypt("twofish-ecb", KEY, b"", padding="pkcs5")
    assert raw.identify(one, bytes(32)) == []


def test_raw_allows_for_what_people_overlook():
    data = raw.encrypt("twofish-ecb", b"key", b"a line of text. " * 2, encoding="base64")
    assert raw.identify(data, "key\r\n")[0].key == b"key"
    with pytest.warns(UserWarning, match='encoding="base64"'):
        raw.decrypt("twofish-ctr", KEY, data, nonce=bytes(16))


@pytest.mark.parametrize("mode", ["GCM", "EAX", "OCB", "CCM"])
def test_short_tags(mode):
    cipher, nonce = getattr(bestiary, f"Twofish{mode}")(KEY, tag_bits=64), bytes(12)
    sealed = cipher.encrypt(nonce, b"text")
    assert sealed == raw.encrypt(f"twofish-{mode}", KEY, b"text", nonce=nonce, tag_bits=64)
    assert (len(sealed), cipher.decrypt(nonce, sealed)) == (12, b"text")
    with pytest.raises(bestiary.AuthenticationError):
        cipher.decrypt(nonce, flipped(sealed, 11))
    assert twofish.cmac(KEY, b"text", tag_bits=64) == twofish.cmac(KEY, b"text")[:8]


@pytest.mark.parametrize("style", ["pkcs7", "x923", "iso7816"])
def test_padding_is_pycryptodome_s(style):
    for data in (b"\x80" * length for length in range(34)):
        assert twofish.pad(data, 16, style) == Padding.pad(data, 16, style)
        assert twofish.unpad(Padding.pad(data, 16, style), 16, style=style) == data


@pytest.mark.parametrize("length", [0, 1, 16, 33, 48, (128 << 10) + 33, (3 << 20) + 5])
def test_raw_gives_the_same_bytes_as_text_or_not(length):
    """Text goes through the command's streams, and bytes are ciphered where they lie."""
    data = random.Random(length).randbytes(length)
    cases = [(each.name, {}) for each in bestiary.algorithms()]
    cases += [
        (f"twofish-{mode}", {"padding": padding})
        for mode in ("ecb", "cbc")
        for padding in ("pkcs7", "zero", "zero-strip", "iso7816")
    ]
    cases += [("twofish-cbc", {"short_block": each}) for each in ("cs3", "residual", "cfb8")]
    cases += [("twofish-xts", {"sector_size": 512}), ("twofish-gcm", {"nonce_first": True})]
    cases += [("twofish-cbc", {"nonce_first": True, "padding": "x923"})]
    sizes = {each.name: each for each in bestiary.algorithms()}

    def outcome(call, *arguments, **given):
        try:
            return call(*arguments, **given)
        except (ValueError, bestiary.AuthenticationError) as error:
            return type(error)

    for name, given in cases:
        if sizes[name].key_bytes is None or (length > 1 << 20 and name[-1] == "8"):
            continue
        key = bytes(range(sizes[name].key_bytes.usual))
        if sizes[name].nonce_bytes:
            given["nonce"] = bytes(range(sizes[name].nonce_bytes.usual))
        sealed = outcome(raw.encrypt, name, key, data, **given)
        text = outcome(raw.encrypt, name, key, data, encoding="hex", **given)
        if not isinstance(sealed, bytes):
            assert sealed == text, (name, given)
            continue
        assert sealed == bytes.fromhex(text.decode()), (name, given)
        if given.get("nonce_first"):
            del given["nonce"]
        for cut in sealed, sealed[:-1]:
            expected = outcome(raw.decrypt, name, key, cut.hex(), encoding="hex", **given)
            assert outcome(raw.decrypt, name, key, cut, **given) == expected, (name, given)
