"""Many values under one key."""

import ctypes

import bestiary
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from bestiary import raw

KEY = b"sixteen byte key"
CBC = {"nonce_first": True, "padding": "pkcs7", "encoding": "base64"}


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_pandas_column_keeps_its_gaps(dtype):
    names = pd.Series([f"Zoë, number {n}" for n in range(5000)] + [None, ""], dtype=dtype)
    sealed = raw.encrypt_many("twofish-cbc", KEY, names, **CBC)
    assert raw.decrypt("twofish-cbc", KEY, sealed[4999], **CBC).decode() == names[4999]
    column = pd.Series([value.decode() for value in sealed[:-2]] + sealed[-2:], dtype=dtype)
    (found, *_) = raw.identify(column, KEY)
    assert (found.is_column, found.parameters) == (True, CBC)
    *opened, missing, empty = raw.decrypt_many(found.alg, found.key, column, **found.parameters)
    assert [value.decode() for value in opened] == list(names[:-2])
    assert (pd.isna(missing), empty) == (True, "")


def test_binary_values_are_identified_too():
    values = [f"the value of row {n}".encode() for n in range(20)]
    sealed = raw.encrypt_many("twofish-gcm", KEY, values, nonce_first=True)
    (found,) = raw.identify(sealed, KEY)
    assert raw.decrypt_many(found.alg, found.key, sealed, **found.parameters) == values


def test_nonces_from_another_column():
    values, nonces = [b"one", None, b"three"], [b"1" * 12, None, b"3" * 12]
    sealed = raw.encrypt_many("twofish-gcm", KEY, values, nonces=nonces)
    assert sealed[2] == raw.encrypt("twofish-gcm", KEY, b"three", nonce=nonces[2])
    assert raw.decrypt_many("twofish-gcm", KEY, sealed, nonces=nonces) == values
    with pytest.raises(bestiary.AuthenticationError, match="value 2"):
        raw.decrypt_many("twofish-gcm", KEY, sealed, nonces=[nonces[0]] * 3)
    with pytest.raises(ValueError, match="3 values, but 2 nonces"):
        raw.decrypt_many("twofish-gcm", KEY, sealed, nonces=nonces[:2])


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="nonce_first=True"):
        raw.encrypt_many("twofish-ctr", KEY, [b"a", b"b"], nonce=bytes(16))
    for values in ["one text", [1]]:
        with pytest.raises(TypeError):
            raw.encrypt_many("twofish-cbc", KEY, values, **CBC)
    column = b"\n".join(raw.encrypt_many("twofish-cbc", KEY, ["some text"] * 9, **CBC))
    with pytest.raises(ValueError, match="decrypt_many"):
        raw.decrypt("twofish-cbc", KEY, column, **CBC)


def test_values_never_share_a_keystream():
    for alg, nonce in [("twofish-gcm", b"n" * 12), ("twofish-eax", None)]:
        with pytest.raises(ValueError, match=r"value 1.*share a nonce"):
            raw.encrypt_many(alg, KEY, ["one", "two"], nonces=[nonce] * 2)


@pytest.mark.parametrize(("counter", "order"), [("be", "big"), ("le", "little")])
def test_counters_that_differ_may_not_overlap(counter, order):
    def encrypt(*firsts):
        nonces = [(first % 2**128).to_bytes(16, order) for first in firsts]
        values = [bytes(32)] * len(nonces)
        return raw.encrypt_many("twofish-ctr", KEY, values, nonces=nonces, counter=counter)

    stream = b"".join(encrypt(-1, 1, 5, 3))
    assert len({stream[at : at + 16] for at in range(0, 128, 16)}) == 8
    for firsts in [(0, 1), (1, 0), (7, 7), (-1, 0), (0, -1), (0, 3, 2)]:
        with pytest.raises(ValueError, match="counter block"):
            encrypt(*firsts)


def test_what_is_not_a_column_of_text_is_refused():
    for values in [
        pd.DataFrame({"name": ["a"]}),
        {"name": "a"},
        [np.int64(7)],
        [1.5],
        np.array("ab"),
    ]:
        with pytest.raises(TypeError):
            raw.encrypt_many("twofish-gcm", KEY, values, nonce_first=True)
    addresses = [np.array(["a"], object), np.zeros(1, [("name", "O")]), (ctypes.c_char_p * 1)()]
    assert len(raw.encrypt("twofish-ecb", KEY, np.zeros(1, [("Oz", "c16")]), padding="none")) == 16
    for value in [np.datetime64(1, "s"), np.True_, np.array(7), *addresses]:
        with pytest.raises(TypeError):
            raw.encrypt_many("twofish-gcm", KEY, [value], nonce_first=True)
    missing = [np.float32("nan"), np.datetime64("NaT"), pd.NaT]
    for values in [pa.chunked_array([["a", None]]), pd.Series({"columns": "a"}), ["a", *missing]]:
        sealed = raw.encrypt_many("twofish-gcm", KEY, values, nonce_first=True)
        assert raw.decrypt_many("twofish-gcm", KEY, sealed, nonce_first=True)[0] == b"a"


def test_a_list_is_identified_as_a_column_whatever_its_widths():
    cards = [str(2**52 + i**7) for i in range(40)]
    sealed = raw.encrypt_many("twofish-ecb", KEY, cards, encoding="hex")
    for column in [sealed, np.array(sealed), pa.chunked_array([sealed]), [*sealed, "é"]]:
        assert raw.identify(column, KEY)[0].alg == "twofish-ecb"
