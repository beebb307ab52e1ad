"""Bare ciphertext from other libraries, as `bestiary raw` reads and writes it.

Without a tag, a wrong key or choice gives garbage and no error. `identify` finds the right ones.
"""

import dataclasses
from typing import Literal, cast

from . import _native
from ._ciphers import TwofishOptions
from ._types import Buffer, Unpack, exact_bytes

__all__ = ["Candidate", "Parameters", "decrypt", "encrypt", "identify"]


class Parameters(TwofishOptions, total=False):
    """The flags of `bestiary raw`. For a key or an IV that is text, pass its bytes."""

    nonce: Buffer | None
    """The nonce, IV, first counter block or first tweak."""
    nonce_first: bool
    """It stands before the ciphertext. `encrypt` then draws one if none is given."""
    aad: Buffer | None
    encoding: Literal["hex", "base64"] | None
    padding: Literal["none", "pkcs7", "zero", "zero-strip", "iso7816", "x923", "iso10126"] | None
    short_block: Literal["cs3", "residual", "cfb8"] | None
    counter: Literal["be", "le"] | None
    sector_size: int | None
    tweak_step: int | None
    tag_bits: int | None
    width: int | None


def encrypt(alg: str, key: Buffer, data: Buffer, **parameters: Unpack[Parameters]) -> bytes:
    """Encrypts one message. `alg` is a name from `bestiary.algorithms()`."""
    return _native.raw(alg, False, key, data, **parameters)


def decrypt(alg: str, key: Buffer, data: Buffer | str, **parameters: Unpack[Parameters]) -> bytes:
    """Decrypts one message. A bad tag, padding or encoding raises `AuthenticationError`."""
    return _native.raw(alg, True, key, exact_bytes(data), **parameters)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One way to decrypt: `decrypt(found.alg, found.key, data, **found.parameters)`."""

    alg: str
    key: bytes = dataclasses.field(repr=False)
    # Some programs take the IV from the key.
    parameters: Parameters = dataclasses.field(repr=False)
    reasons: tuple[str, ...]


def _readings(given: Buffer | str) -> tuple[bytes, bytes | None]:
    text = memoryview(exact_bytes(given)).tobytes()
    try:
        return text, bytes.fromhex(text.decode().removeprefix("0x").replace(":", " "))
    except ValueError:
        return text, None


def identify(
    data: Buffer | str, key: Buffer | str, iv: Buffer | str | None = None
) -> list[Candidate]:
    """The ways to decrypt Twofish data that stand out from garbage, best first. There may be none.

    `key` and `iv` are each tried as they are, and as hex. A key's line ending is dropped if nothing
    stands out with it. No key is guessed.
    """
    keys, ivs = _readings(key), None if iv is None else _readings(iv)
    found = []
    for alg, is_hex, (place, length), choices, reasons in _native.identify(
        exact_bytes(data), keys, ivs
    ):
        parameters: dict[str, object] = {
            flag.replace("-", "_"): int(value) if value.isdigit() else value
            for flag, value in choices
        }
        if place == "first":
            parameters["nonce_first"] = True
        elif place != "none":
            parameters["nonce"] = ivs[place == "hex"] if ivs and place != "zeros" else bytes(length)
        found.append(
            Candidate(alg, keys[is_hex] or b"", cast(Parameters, parameters), tuple(reasons))
        )
    if not found and keys[0].endswith(b"\n") and (line := keys[0].rstrip(b"\r\n")):
        return identify(data, line, iv)
    return found
