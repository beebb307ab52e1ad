"""Calls written for `cryptography` and PyCryptodome, and libraries that use ours."""

import importlib
import os
from pathlib import Path

import bestiary
import h5py
import pytest
import zarr
from bestiary import twofish
from Crypto.Cipher import AES
from Crypto.Util import Counter
from helpers import KEY


@pytest.mark.parametrize(
    ("kind", "bits"),
    [("TwofishGCM", 256), ("TwofishOCB", 128), ("TwofishSIV", 512), ("PiCipher", 256)],
)
def test_cryptography_s_names(kind, bits):
    key = getattr(bestiary, kind).generate_key(bit_length=bits)
    cipher, nonce = getattr(bestiary, kind)(key), bytes(16 if kind == "PiCipher" else 12)
    sealed = cipher.encrypt(nonce=nonce, data=b"text", associated_data=b"header")
    assert (8 * len(key), sealed) == (bits, cipher.encrypt(nonce, b"text", aad=b"header"))
    assert cipher.decrypt(nonce, sealed, associated_data=b"header") == b"text"
    with pytest.raises(TypeError, match="not both"):
        cipher.encrypt(nonce, b"", b"one", associated_data=b"other")
    with pytest.raises(ValueError, match="bit_length"):
        cipher.generate_key(32)


@pytest.mark.parametrize("little_endian", [False, True])
@pytest.mark.parametrize(("prefix", "suffix"), [(b"", b""), (b"abcd", b""), (b"ab", b"yz")])
def test_a_counter_makes_the_blocks_that_it_does_in_pycryptodome(little_endian, prefix, suffix):
    bits = 128 - 8 * len(prefix + suffix)
    counter = Counter.new(bits, prefix, suffix, initial_value=254, little_endian=little_endian)
    aes_stream = AES.new(KEY, AES.MODE_CTR, counter=counter).encrypt(bytes(64))
    blocks = AES.new(KEY, AES.MODE_ECB).decrypt(aes_stream)
    cipher = twofish.new(KEY, twofish.MODE_CTR, counter=counter)
    stream = b"".join(cipher.encrypt(bytes(size)) for size in (0, 5, 3, 24, 32))
    assert stream == twofish.new(KEY, twofish.MODE_ECB).encrypt(blocks)


def test_a_counter_is_refused_where_it_would_wrap():
    counter = Counter.new(8, bytes(7), bytes(8), initial_value=255)
    with pytest.raises(OverflowError):
        twofish.new(KEY, twofish.MODE_CTR, counter=counter).encrypt(bytes(17))


def test_output_is_filled_in_place():
    data = bytearray(os.urandom(32))
    expected = twofish.new(KEY, twofish.MODE_CBC, iv=bytes(16)).encrypt(data)
    cipher = twofish.new(KEY, twofish.MODE_CBC, iv=bytes(16))
    with pytest.raises(ValueError, match="same length"):
        cipher.encrypt(data, output=bytearray(16))
    with pytest.raises(TypeError, match="writeable"):
        cipher.encrypt(data, output=bytes(32))
    assert (cipher.encrypt(data, output=data), data) == (None, expected)


@pytest.fixture
def jks():
    """An unmodified pyjks, on our `twofish` distribution."""
    return pytest.importorskip("jks", reason="needs `pip install ./python/twofish pyjks`")


def test_pyjks_encrypts_with_our_twofish(jks):
    assert importlib.import_module("twofish").Twofish is twofish.Twofish
    arguments = ("password", bytes(20), 10)
    ciphertext = jks.rfc7292.encrypt_PBEWithSHAAndTwofishCBC(b"a private key", *arguments)
    assert jks.rfc7292.decrypt_PBEWithSHAAndTwofishCBC(ciphertext, *arguments) == b"a private key"


def test_pyjks_opens_a_real_keystore(jks):
    if not (folder := os.environ.get("BESTIARY_FOREIGN_FILES")):
        pytest.skip("BESTIARY_FOREIGN_FILES names no folder")
    store = jks.bks.UberKeyStore.load(Path(folder, "christmas.uber"), "12345678")
    assert len(store.entries) == 6
    assert "cert" in store.entries


def test_zarr(key_file):
    options = {"storage_options": {"bestiary": {"key_file": key_file}}}
    array = zarr.create_array(
        "bestiary::memory://zarr", shape=(9,), chunks=(4,), dtype="i4", **options
    )
    array[:] = range(9)
    assert list(zarr.open_array("bestiary::memory://zarr", **options)[:]) == list(range(9))


def test_h5py():
    with bestiary.open("x", "w+b", key=KEY) as file, h5py.File(file, "w") as data:
        data["a"] = range(50_000)
    with bestiary.open("x", "rb", key=KEY) as file, h5py.File(file, "r") as data:
        assert data["a"][-1] == 49_999
