"""`bestiary.twofish` in the place of other libraries."""

import pickle

import numpy
import pykeepass
import pytest
from bestiary import twofish
from bestiary.twofish import Twofish
from helpers import KEY, command, noise


def test_the_class_from_pypi():
    # The first known answer in the paper's appendix.
    assert Twofish(bytes(16)).encrypt(bytes(16)).hex() == "9f589f5cf6122c32b6bfec2f2ae8c35a"
    for length in range(1, 33):
        cipher, padded = (
            Twofish(KEY[:length]),
            KEY[:length].ljust(max(16, -(-length // 8) * 8), b"\0"),
        )
        block = pickle.loads(pickle.dumps(cipher)).encrypt(KEY[:16])
        assert (block, cipher.decrypt(block)) == (Twofish(padded).encrypt(KEY[:16]), KEY[:16])
    for call in Twofish, Twofish(KEY).encrypt, Twofish(KEY).decrypt:
        for wrong in b"", bytes(33), bytes(48):
            with pytest.raises(ValueError, match="length"):
                call(wrong)
        for wrong in "sixteen letters.", 16:
            with pytest.raises(TypeError):
                call(wrong)


@pytest.mark.parametrize(
    ("name", "options", "unit"),
    [
        ("cbc", {"mode": twofish.MODE_CBC, "IV": KEY[:16]}, 16),
        ("cbc", {"mode": twofish.MODE_CBC, "iv": KEY[:16], "keying": "full"}, 16),
        ("cfb", {"mode": twofish.MODE_CFB, "iv": KEY[:16], "segment_size": 128}, 1),
        ("cfb8", {"mode": twofish.MODE_CFB, "iv": KEY[:16]}, 1),
        ("ofb", {"mode": twofish.MODE_OFB, "iv": KEY[:16]}, 1),
        ("ofb8", {"mode": twofish.MODE_OFB, "iv": KEY[:16], "segment_size": 8}, 1),
        ("ctr", {"mode": twofish.MODE_CTR, "nonce": KEY[:14], "initial_value": 0x0E0F}, 1),
    ],
)
def test_state_is_kept_between_calls(name, options, unit):
    data, cuts = noise(1600), [0, unit, unit, 7 * unit, 50 * unit, 1600]
    raw = [
        "raw",
        "encrypt",
        f"--alg=twofish-{name}",
        f"--key={KEY.hex()}",
        f"--iv={KEY[:16].hex()}",
    ]
    expected = command(*raw, input=data).stdout
    for method, given, wanted in ("encrypt", data, expected), ("decrypt", expected, data):
        call = getattr(twofish.new(KEY, **options), method)
        assert b"".join(call(given[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)) == wanted  # noqa: RUF007


def test_pycryptodomes_manners():
    cbc = twofish.new(KEY, twofish.MODE_CBC)
    with pytest.raises(ValueError, match="partial block"):
        cbc.encrypt(b"short")
    ciphertext = cbc.encrypt(twofish.pad(b"short", twofish.block_size))
    assert twofish.unpad(twofish.new(KEY, twofish.MODE_CBC, cbc.iv).decrypt(ciphertext)) == b"short"
    assert cbc.IV == cbc.iv != twofish.new(KEY, twofish.MODE_CBC).iv
    with pytest.raises(TypeError):
        cbc.decrypt(ciphertext)
    with pytest.raises(ValueError, match="padding"):
        twofish.unpad(bytes(16))
    with pytest.raises(ValueError, match="16 bytes"):
        twofish.new(KEY, twofish.MODE_CBC, b"short")
    counters = [
        twofish.new(KEY, twofish.MODE_CTR, nonce=KEY[:8], initial_value=one)
        for one in (1, numpy.int64(1))
    ]
    assert counters[0].encrypt(b"data") == counters[1].encrypt(b"data")
    with pytest.raises(OverflowError):
        twofish.new(KEY, twofish.MODE_CTR, nonce=bytes(15)).encrypt(bytes(256 * 16 + 1))


@pytest.mark.parametrize("sector_size", [512, 520, None])
def test_xts_sectors(sector_size):
    data, step = noise(300 * 520), sector_size or 300 * 520
    each = [
        twofish.XTS(KEY).encrypt(7 + n, data[at : at + step])
        for n, at in enumerate(range(0, len(data), step))
    ]
    assert twofish.XTS(KEY, sector_size).encrypt(7, data) == b"".join(each)
    assert twofish.XTS(KEY, sector_size).decrypt(7, b"".join(each)) == data


def test_pykeepass_opens_with_ours_what_it_wrote_with_its_own(monkeypatch):
    database = pykeepass.create_database("x.kdbx", password="secret")
    database.kdbx.header.value.dynamic_header.cipher_id.data = "twofish"
    database.kdbx.header.pop("data", None)
    database.add_entry(database.root_group, "title", "user", "its password")
    database.save()

    calls, new = [], twofish.new
    monkeypatch.setattr(twofish, "new", lambda *a, **k: calls.append(k) or new(*a, **k))
    monkeypatch.setattr(pykeepass.kdbx_parsing.common, "Twofish", twofish)
    opened = pykeepass.PyKeePass("x.kdbx", password="secret")
    assert opened.encryption_algorithm == "twofish"
    assert opened.find_entries(title="title", first=True).password == "its password"
    assert calls
