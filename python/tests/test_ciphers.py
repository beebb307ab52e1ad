"""The bare ciphers, against the known answers."""

import hashlib
import json

import bestiary
import pytest
from bestiary import twofish
from helpers import KEY, ROOT, flipped, noise

AEADS = {
    "twofish-gcm": bestiary.TwofishGCM,
    "twofish-ocb": bestiary.TwofishOCB,
    "twofish-eax": bestiary.TwofishEAX,
    "twofish-siv": bestiary.TwofishSIV,
    "phelix": bestiary.Phelix,
}
STREAMS = {
    "py": bestiary.Py,
    "py6": bestiary.Py6,
    "pypy": bestiary.Pypy,
    "tpy": bestiary.TPy,
    "tpy6": bestiary.TPy6,
    "tpypy": bestiary.TPypy,
    "scream": bestiary.Scream,
    "scream-f": bestiary.ScreamF,
    "scream-0": bestiary.Scream0,
}
MODES = {
    "twofish-ecb": {"mode": twofish.MODE_ECB},
    "twofish-cbc": {"mode": twofish.MODE_CBC},
    "twofish-cfb": {"mode": twofish.MODE_CFB, "segment_size": 128},
    "twofish-cfb8": {"mode": twofish.MODE_CFB},
    "twofish-ofb": {"mode": twofish.MODE_OFB},
    "twofish-ofb8": {"mode": twofish.MODE_OFB, "segment_size": 8},
}
VECTORS = [
    json.loads(line)
    for path in sorted(ROOT.glob("testdata/vectors/*.jsonl"))
    if path.stem != "twofish-habits"
    for line in path.read_text().splitlines()
]


def encrypted(line):
    """Encrypts a line's message, and checks that it decrypts."""
    name = line["alg"]
    key, nonce, aad, smn, family_key = (
        bytes.fromhex(line[field]) if field in line else None
        for field in ("key", "nonce", "aad", "smn", "family_key")
    )
    options = {field: line[field] for field in ("tag_bits", "rounds", "width") if field in line}
    options |= {"family_key": family_key} if family_key else {}
    data = bytes.fromhex(line.get("plaintext", ""))
    data += bytes(i % 251 for i in range(line.get("plaintext_len", 0)))
    data = twofish.pad(data) if line.get("padding") == "pkcs7" else data
    data += bytes(-len(data) % 16 if line.get("padding") == "zero" else 0)

    if name == "twofish-dm":
        return twofish.davies_meyer(data)
    if name == "twofish-cmac":
        return twofish.cmac(key, data)
    if name == "twofish-xts":
        output = twofish.XTS(key).encrypt(nonce, data)
        assert twofish.XTS(key).decrypt(int.from_bytes(nonce, "little"), output) == data
    elif smn is not None:
        cipher = bestiary.PiCipher(key, name, **options)
        output = cipher.encrypt(nonce, data, aad, smn=smn)
        assert cipher.decrypt_with_smn(nonce, output, aad) == (data, smn)
    elif name in AEADS or name.startswith("pi"):
        cipher = (
            AEADS[name](key, **options)
            if name in AEADS
            else bestiary.PiCipher(key, name, **options)
        )
        output = cipher.encrypt(nonce, data, aad)
        assert cipher.decrypt(nonce, output, aad) == data
        with pytest.raises(bestiary.AuthenticationError):
            cipher.decrypt(nonce, flipped(output, -1), aad)
    else:

        def new():
            if name in STREAMS:
                return STREAMS[name](key, nonce)
            if name == "twofish-ctr":
                return twofish.new(key, twofish.MODE_CTR, nonce=b"", initial_value=nonce)
            return twofish.new(key, iv=nonce, **MODES[name], **options)

        cipher = new()
        output = cipher.encrypt(data[:16]) + cipher.encrypt(data[16:])
        assert new().decrypt(output) == data
    return output


@pytest.mark.parametrize("name", sorted({line["alg"] for line in VECTORS}))
def test_known_answers(name):
    for line in (line for line in VECTORS if line["alg"] == name):
        if "ciphertext" in line:
            assert encrypted(line).hex() == line["ciphertext"]
        else:
            assert hashlib.sha256(encrypted(line)).hexdigest() == line["ciphertext_sha256"]


def test_the_whole_catalogue_is_offered():
    known = {line["alg"] for line in VECTORS} | MODES.keys() | {"twofish-ccm"}
    assert {algorithm.name for algorithm in bestiary.algorithms()} == known
    for algorithm in bestiary.algorithms():
        if algorithm.name in STREAMS:
            assert ("BROKEN" in STREAMS[algorithm.name].__doc__) == (algorithm.standing == "broken")


@pytest.mark.parametrize(
    "cipher",
    [
        *(new(KEY) for new in AEADS.values()),
        bestiary.PiCipher(KEY),
        bestiary.PiCipher(KEY, width=6),
    ],
    ids=lambda cipher: type(cipher).__name__,
)
def test_a_message_longer_than_a_piece(cipher):
    nonce, data = bytes(12 if isinstance(cipher, bestiary.TwofishOCB) else 16), noise(300_001)
    assert cipher.decrypt(nonce, cipher.encrypt(nonce, bytearray(data))) == data
    with pytest.raises(bestiary.AuthenticationError):
        cipher.decrypt(nonce, b"short")


def test_pi_gives_the_same_on_threads():
    nonce, data = bytes(16), noise(3 << 20)
    expected = bestiary.PiCipher(KEY).encrypt(nonce, data)
    assert bestiary.PiCipher(KEY, threads=2).encrypt(nonce, data) == expected


def test_in_siv_no_nonce_is_not_an_empty_one():
    siv = bestiary.TwofishSIV(KEY)
    assert siv.encrypt(None, b"data") != siv.encrypt(b"", b"data")
    assert siv.decrypt(None, siv.encrypt(None, b"data")) == b"data"


def test_keystreams_and_macs_are_parts_of_an_encryption():
    nonce, phelix, stream = bytes(16), bestiary.Phelix(KEY, tag_bits=64), bestiary.TPy(KEY, b"iv")
    whole = phelix.keystream(nonce, 9) + phelix.mac(nonce, bytes(9))
    assert whole == phelix.encrypt(nonce, bytes(9))
    assert stream.keystream(3) + stream.keystream(6) == bestiary.TPy(KEY, b"iv").encrypt(bytes(9))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bestiary.Phelix(bytes(33)), "key"),
        (lambda: bestiary.Phelix(KEY, tag_bits=-1), "negative"),
        (lambda: bestiary.Phelix(KEY).encrypt(bytes(12), b""), "nonce"),
        (lambda: bestiary.TwofishGCM(KEY).encrypt(b"", b""), "nonce"),
        (lambda: bestiary.TwofishGCM(KEY, rounds=125), "round"),
        (lambda: bestiary.TwofishGCM(KEY, keying="compiled"), "keying"),
        (lambda: bestiary.PiCipher(KEY, "phelix"), "variant"),
        (lambda: bestiary.PiCipher(KEY).encrypt(bytes(16), b"", smn=b"short"), "(?i)smn|secret"),
        (lambda: bestiary.Scream(KEY, bytes(16)), "key"),
        (lambda: bestiary.TPy(KEY, b""), "(?i)iv|nonce"),
    ],
)
def test_wrong_sizes_are_value_errors(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_no_repr_shows_a_key():
    key = b"K" * 32
    for cipher in bestiary.Phelix(key), bestiary.TPy(key, b"iv"), twofish.Twofish(key):
        shown = f"{cipher!r} {cipher}"
        assert "KKKK" not in shown
        assert "4b4b4b4b" not in shown
