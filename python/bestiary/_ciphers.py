"""The bare ciphers: authenticated ones as in `cryptography`, and stream objects."""

import dataclasses
import itertools
import operator
import os
from typing import ClassVar, Literal, TypedDict

from . import _native
from ._types import Buffer, Unpack


@dataclasses.dataclass(frozen=True)
class Lengths:
    """The lengths of a key or a nonce, in bytes. `max` is None if there is no limit."""

    min: int
    max: int | None
    step: int
    usual: int


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """One entry of the catalogue, as in `bestiary list --json`."""

    name: str
    kind: str
    key_bytes: Lengths | None
    nonce_bytes: Lengths | None
    tag_bytes: int | None
    standing: str
    caveat: str
    backend: str
    constant_time: bool


def algorithms() -> list[Algorithm]:
    """Every algorithm, with its sizes and its standing."""
    entries = _native.algorithms()
    for entry, name in itertools.product(entries, ["key_bytes", "nonce_bytes"]):
        entry[name] = entry[name] and Lengths(*entry[name])
    return [Algorithm(**entry) for entry in entries]


class TwofishOptions(TypedDict, total=False):
    """What every use of Twofish can take besides its key."""

    keying: Literal["full", "partial", "minimal", "zero"] | None
    """Tables: faster in the serial modes, and NOT constant time."""
    rounds: int | None
    """1 to 124, in place of 16."""
    family_key: Buffer | None
    """32 bytes, for Twofish-FK."""


def _either(aad: Buffer | None, associated_data: Buffer | None) -> Buffer | None:
    """`associated_data` is the name that `cryptography` has for `aad`."""
    if aad is not None and associated_data is not None:
        raise TypeError("give aad or associated_data, not both")
    return associated_data if aad is None else aad


class _Aead:
    _cipher: _native.Cipher
    _key_bits: ClassVar[tuple[int, ...]] = (128, 192, 256)

    @classmethod
    def generate_key(cls, bit_length: int) -> bytes:
        """A random key of one of the usual lengths."""
        if bit_length not in cls._key_bits:
            raise ValueError(f"bit_length must be one of {cls._key_bits}")
        return os.urandom(bit_length // 8)

    def encrypt(
        self,
        nonce: Buffer,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
    ) -> bytes:
        """Returns the ciphertext with its tag. A nonce must never repeat under one key."""
        return self._cipher.seal(nonce, data, _either(aad, associated_data), None)

    def decrypt(
        self,
        nonce: Buffer,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
    ) -> bytes:
        """Returns the plaintext, or raises `AuthenticationError` and releases nothing."""
        return self._cipher.open(nonce, data, _either(aad, associated_data), False)[0]


class _TwofishAead(_Aead):
    _name: ClassVar[str]

    def __init__(
        self, key: Buffer, *, tag_bits: int | None = None, **options: Unpack[TwofishOptions]
    ) -> None:
        self._cipher = _native.Cipher(self._name, key, tag_bits=tag_bits, **options)


class TwofishGCM(_TwofishAead):
    """Twofish-GCM. The key has 1 to 32 bytes; a nonce is usually 12, and never empty."""

    _name = "twofish-gcm"


class TwofishOCB(_TwofishAead):
    """Twofish-OCB3. The key has 1 to 32 bytes, and a nonce 1 to 15."""

    _name = "twofish-ocb"


class TwofishEAX(_TwofishAead):
    """Twofish-EAX. The key has 1 to 32 bytes, and a nonce any length."""

    _name = "twofish-eax"


class TwofishCCM(_TwofishAead):
    """Twofish-CCM. The key has 1 to 32 bytes, and a nonce 7 to 13."""

    _name = "twofish-ccm"


class TwofishSIV(_TwofishAead):
    """Twofish-SIV, whose tag comes first. The key is two keys joined: 32, 48 or 64 bytes."""

    _name = "twofish-siv"
    _key_bits = (256, 384, 512)

    def encrypt(
        self,
        nonce: Buffer | None,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
    ) -> bytes:
        """Returns the tag and the ciphertext. A nonce of None is not the same as an empty one."""
        return self._cipher.seal(nonce, data, _either(aad, associated_data), None)

    def decrypt(
        self,
        nonce: Buffer | None,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
    ) -> bytes:
        """Returns the plaintext, or raises `AuthenticationError` and releases nothing."""
        return self._cipher.open(nonce, data, _either(aad, associated_data), False)[0]


class Phelix(_Aead):
    """Phelix. For research: a repeated nonce gives away the key.

    The key has 0 to 32 bytes, a nonce 16, and the tag 1 to 128 bits. A key should serve only one
    of `encrypt`, `mac` and `keystream`.
    """

    def __init__(self, key: Buffer, *, tag_bits: int = 128) -> None:
        self._cipher = _native.Cipher("phelix", key, tag_bits=tag_bits)

    def mac(self, nonce: Buffer, data: Buffer) -> bytes:
        """The tag of `data` alone. Compare it with `hmac.compare_digest`."""
        return self._cipher.digest(data, nonce)

    def keystream(self, nonce: Buffer, length: int) -> bytes:
        """What encrypting `length` zeros gives."""
        return self._cipher.start(nonce, False).apply(bytes(operator.index(length)), False)


class _Stream:
    _name: ClassVar[str]

    def __init__(self, key: Buffer, nonce: Buffer) -> None:
        self._stream = _native.Cipher(self._name, key, nonce=nonce).start(nonce, False)

    def encrypt(self, data: Buffer) -> bytes:
        """XORs in the next bytes of the keystream. It detects no tampering."""
        return self._stream.apply(data, False)

    decrypt = encrypt

    def keystream(self, length: int) -> bytes:
        """The next `length` bytes of the keystream."""
        return self.encrypt(bytes(operator.index(length)))


class TPy(_Stream):
    """TPy. For research; not constant time. The key has 1 to 256 bytes, and the nonce 1 to 64."""

    _name = "tpy"


class TPy6(_Stream):
    """TPy6. For research; not constant time. The key has 1 to 64 bytes, and the nonce 1 to 32."""

    _name = "tpy6"


class TPypy(_Stream):
    """TPypy. For research; not constant time. Its sizes are TPy's."""

    _name = "tpypy"


class Py(_Stream):
    """Py. BROKEN: chosen nonces give away the key. Its sizes are TPy's."""

    _name = "py"


class Py6(_Stream):
    """Py6. BROKEN: chosen nonces give away the key. The key and the nonce have 1 to 64 bytes."""

    _name = "py6"


class Pypy(_Stream):
    """Pypy. BROKEN: chosen nonces give away the key. Its sizes are TPy's."""

    _name = "pypy"


class Scream(_Stream):
    """Scream. For research; not constant time. The key and the nonce have 16 bytes."""

    _name = "scream"


class ScreamF(_Stream):
    """Scream-F. For research; not constant time. The key and the nonce have 16 bytes."""

    _name = "scream-f"


class Scream0(_Stream):
    """Scream-0. BROKEN: its own paper calls it a toy. The key and the nonce have 16 bytes."""

    _name = "scream-0"
