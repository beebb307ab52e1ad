"""Bare ciphertext from other libraries, as `bestiary raw` reads and writes it.

Without a tag, a wrong key or choice gives garbage and no error. `identify` finds the right ones.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Literal, cast

from . import _native
from ._ciphers import TwofishOptions
from ._types import Buffer, Unpack, exact_bytes

__all__ = [
    "Candidate",
    "Parameters",
    "decrypt",
    "decrypt_many",
    "encrypt",
    "encrypt_many",
    "identify",
]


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


Values = Iterable[Buffer | str | None]


def _listed(name: str, values: Values) -> list[Buffer | str | None]:
    if isinstance(values, str | bytes | bytearray | memoryview) or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"{name} must be several, such as a list; splitlines() makes one of text")
    if hasattr(type(values), "columns") or isinstance(values, Mapping):
        raise TypeError(f"{name} must be one column, not a table or a mapping")
    # pandas is several times quicker at this than at being iterated, and Arrow has its own scalars.
    convert = getattr(values, "to_pylist", None) or getattr(values, "tolist", None)
    return list(convert() if convert else values)


def _many(
    alg: str, decrypts: bool, key: Buffer, values: Values, nonces: Values | None, given: Parameters
) -> list[Any]:
    rows, own = _listed("values", values), None if nonces is None else _listed("nonces", nonces)
    if own is not None and len(own) != len(rows):
        raise ValueError(f"there are {len(rows)} values, but {len(own)} nonces")
    return _native.raw_many(alg, decrypts, key, rows, own, **given)


def encrypt_many(
    alg: str,
    key: Buffer,
    values: Values,
    *,
    nonces: Values | None = None,
    **parameters: Unpack[Parameters],
) -> list[Any]:
    """Encrypts each value as a message of its own, many at a time, and returns their bytes.

    Text is taken as UTF-8. None, an empty value and pandas' NaN and NA pass through as they are.
    Give `nonce_first=True` for each to draw its own nonce, or `nonces` with one for each.
    """
    return _many(alg, False, key, values, nonces, parameters)


def decrypt_many(
    alg: str,
    key: Buffer,
    values: Values,
    *,
    nonces: Values | None = None,
    **parameters: Unpack[Parameters],
) -> list[Any]:
    """The inverse of `encrypt_many`. An `AuthenticationError` names the value's index."""
    return _many(alg, True, key, values, nonces, parameters)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One way to decrypt: `decrypt(found.alg, found.key, data, **found.parameters)`."""

    alg: str
    key: bytes = dataclasses.field(repr=False)
    # Some programs take the IV from the key.
    parameters: Parameters = dataclasses.field(repr=False)
    reasons: tuple[str, ...]
    is_column: bool = False
    """Whether it is for `decrypt_many`, on the lines of the data or on its values."""


def _readings(given: Buffer | str) -> tuple[bytes, bytes | None]:
    text = _native.bytes_of(exact_bytes(given))
    try:
        return text, bytes.fromhex(text.decode().removeprefix("0x").replace(":", " "))
    except ValueError:
        return text, None


def identify(
    data: Buffer | str | Values, key: Buffer | str, iv: Buffer | str | None = None
) -> list[Candidate]:
    """The ways to decrypt Twofish data that stand out from garbage, best first. There may be none.

    `key` and `iv` are each tried as they are, and as hex. A key's line ending is dropped if nothing
    stands out with it. No key is guessed. `data` may be the values of a column.
    """
    try:
        text = memoryview(exact_bytes(cast(Buffer, data)))
    except TypeError:
        text = None
    # An array of objects or of strings has a buffer too.
    if text is None or text.format[-1] in "Osw":
        return _identify_column(_listed("data", cast(Values, data)), key, iv)
    return _identify(text, False, key, iv)


def _identify(
    text: Buffer, is_surely_column: bool, key: Buffer | str, iv: Buffer | str | None
) -> list[Candidate]:
    keys, ivs = _readings(key), None if iv is None else _readings(iv)
    found = []
    for alg, is_hex, (place, length), choices, reasons, is_column in _native.identify(
        text, keys, ivs, is_surely_column
    ):
        parameters: dict[str, object] = {
            flag.replace("-", "_"): int(value) if value.isdigit() else value
            for flag, value in choices
        }
        if place == "first":
            parameters["nonce_first"] = True
        elif place != "none":
            parameters["nonce"] = ivs[place == "hex"] if ivs and place != "zeros" else bytes(length)
        chosen = cast(Parameters, parameters)
        found.append(Candidate(alg, keys[is_hex] or b"", chosen, tuple(reasons), is_column))
    if not found and keys[0].endswith(b"\n") and (line := keys[0].rstrip(b"\r\n")):
        return _identify(text, is_surely_column, line, iv)
    return found


def _identify_column(
    values: list[Buffer | str | None], key: Buffer | str, iv: Buffer | str | None
) -> list[Candidate]:
    kinds = str | bytes | bytearray | memoryview
    rows = [bytes(exact_bytes(value)) for value in values if isinstance(value, kinds) and value]
    is_text = 2 * sum(row.isascii() for row in rows) > len(rows)
    # A long value may be wrapped, and must stay one line.
    lines = [b"".join(row.split()) if is_text else row.hex().encode() for row in rows]
    is_several = len(rows) > 1
    found = _identify(b"\n".join(lines), is_several, key, iv)
    for candidate in [] if is_text else found:
        del candidate.parameters["encoding"]
    return [dataclasses.replace(it, is_column=True) for it in found]
