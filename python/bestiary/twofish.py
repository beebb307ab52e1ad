"""Twofish, in the shapes of PyCryptodome and of PyPI's `twofish`.

It is constant time unless `keying` is given. None of the modes here detects tampering: for that
there are `bestiary.TwofishGCM` and its relatives, and `bestiary.encrypt`.
"""

import numbers
import os
from collections.abc import Mapping
from typing import Any, NoReturn, overload

from . import _native
from ._ciphers import TwofishOptions
from ._types import Buffer, Unpack

__all__ = [
    "MODE_CBC",
    "MODE_CFB",
    "MODE_CTR",
    "MODE_ECB",
    "MODE_OFB",
    "XTS",
    "Cipher",
    "Twofish",
    "block_size",
    "cmac",
    "davies_meyer",
    "key_size",
    "new",
    "pad",
    "unpad",
]

# The numbers are PyCryptodome's.
MODE_ECB = 1
MODE_CBC = 2
MODE_CFB = 3
MODE_OFB = 5
MODE_CTR = 6

block_size = 16
key_size = range(1, 33)

# By mode and segment size.
_NAMES = {
    (MODE_ECB, None): "twofish-ecb",
    (MODE_CBC, None): "twofish-cbc",
    (MODE_CFB, None): "twofish-cfb8",
    (MODE_CFB, 8): "twofish-cfb8",
    (MODE_CFB, 128): "twofish-cfb",
    (MODE_OFB, None): "twofish-ofb",
    (MODE_OFB, 8): "twofish-ofb8",
    (MODE_OFB, 128): "twofish-ofb",
    (MODE_CTR, None): "twofish-ctr",
}


def _number(value: int | Buffer) -> int | Buffer:
    """numpy's integers are buffers too, and must not be taken for bytes."""
    return int(value) if isinstance(value, numbers.Integral) else value


class Twofish:
    """One block at a time, as PyPI's `twofish.Twofish`. A pickle of it holds the key."""

    def __init__(self, key: Buffer) -> None:
        self._key = _native.bytes_of(key)
        self._ecb = new(self._key, MODE_ECB)

    def encrypt(self, data: Buffer) -> bytes:
        """Encrypts exactly 16 bytes."""
        return self._ecb.encrypt(self._block(data))

    def decrypt(self, data: Buffer) -> bytes:
        """Decrypts exactly 16 bytes."""
        return self._ecb.decrypt(self._block(data))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._key,)

    @staticmethod
    def _block(data: Buffer) -> Buffer:
        if (length := memoryview(data).nbytes) != block_size:
            raise ValueError(f"the block length must be 16 bytes, not {length}")
        return data


class _CounterBlocks:
    """CTR whose counter is little-endian, or has a suffix. Its blocks are made here, slowly."""

    def __init__(self, ecb: _native.Cipher, counter: Mapping[str, Any]) -> None:
        self._ecb, self._layout = ecb.start(None, False), dict(counter)
        self._next: int = counter["initial_value"]
        self._spare = b""

    def start(self, _start: bytes | None, _decrypt: bool) -> "_CounterBlocks":
        """Both directions are the same, and a `Cipher` uses only one of them."""
        return self

    def _block(self, count: int) -> bytes:
        layout = self._layout
        number = count.to_bytes(
            layout["counter_len"], "little" if layout["little_endian"] else "big"
        )
        return b"".join([layout["prefix"], number, layout["suffix"]])

    def apply(self, data: Buffer, _whole_units: bool) -> bytes:
        data = _native.bytes_of(data)
        blocks = range(self._next, self._next - (len(self._spare) - len(data)) // block_size)
        stream = self._spare + self._ecb.apply(b"".join(map(self._block, blocks)), True)
        self._next, self._spare = self._next + len(blocks), stream[len(data) :]
        mixed = int.from_bytes(data, "big") ^ int.from_bytes(stream[: len(data)], "big")
        return mixed.to_bytes(len(data), "big")


class Cipher:
    """What `new` returns. Each call goes on where the last one stopped."""

    block_size = block_size

    iv: bytes
    IV: bytes
    nonce: bytes

    def __init__(
        self,
        cipher: "_native.Cipher | _CounterBlocks",
        start: bytes | None,
        limit: int | None = None,
    ) -> None:
        self._streams = {False: cipher.start(start, False), True: cipher.start(start, True)}
        self._chained, self._limit = start is not None, limit

    @overload
    def encrypt(self, plaintext: Buffer, output: None = None) -> bytes: ...
    @overload
    def encrypt(self, plaintext: Buffer, output: Buffer) -> None: ...
    def encrypt(self, plaintext: Buffer, output: Buffer | None = None) -> bytes | None:
        """Encrypts the next bytes, into `output` if that is given.

        ECB and CBC take whole blocks: see `pad`.
        """
        return self._apply_into(plaintext, False, output)

    @overload
    def decrypt(self, ciphertext: Buffer, output: None = None) -> bytes: ...
    @overload
    def decrypt(self, ciphertext: Buffer, output: Buffer) -> None: ...
    def decrypt(self, ciphertext: Buffer, output: Buffer | None = None) -> bytes | None:
        """Decrypts the next bytes, into `output` if that is given.

        ECB and CBC take whole blocks: see `unpad`.
        """
        return self._apply_into(ciphertext, True, output)

    def __copy__(self) -> NoReturn:
        raise TypeError("a cipher object cannot be copied")

    def _apply_into(self, data: Buffer, decrypt: bool, output: Buffer | None) -> bytes | None:
        if output is None:
            return self._apply(data, decrypt)
        room = memoryview(output).cast("B")
        if room.readonly:
            raise TypeError("output must be a bytearray or a writeable memoryview")
        if room.nbytes != memoryview(data).nbytes:
            raise ValueError("output must have the same length as the input")
        room[:] = self._apply(data, decrypt)
        return None

    def _apply(self, data: Buffer, decrypt: bool) -> bytes:
        if decrypt not in self._streams:
            raise TypeError("one cipher object cannot both encrypt and decrypt")
        if self._limit is not None:
            if (length := memoryview(data).nbytes) > self._limit:
                raise OverflowError("the counter would run into the nonce")
            self._limit -= length
        result = self._streams[decrypt].apply(data, True)
        if self._chained:
            self._streams.pop(not decrypt, None)
        return result


def new(
    key: Buffer,
    mode: int,
    iv: Buffer | None = None,
    *,
    IV: Buffer | None = None,
    segment_size: int | None = None,
    nonce: Buffer | None = None,
    initial_value: int | Buffer = 0,
    counter: Mapping[str, Any] | None = None,
    **options: Unpack[TwofishOptions],
) -> Cipher:
    """A cipher object as in PyCryptodome. The key has 1 to 32 bytes.

    CBC, CFB and OFB take `iv` or `IV`; without one, a random one is made and kept as `.iv`.
    `segment_size` is 8 or 128 bits: by default 8 in CFB, as in PyCryptodome, and 128 in OFB.
    CTR takes a `nonce` of up to 15 bytes (by default 8 random ones, kept as `.nonce`), and the
    rest of the block counts up from `initial_value`. Or it takes a `counter` from
    `Crypto.Util.Counter.new`.
    """
    if (mode, None) not in _NAMES:
        raise ValueError(
            f"there is no mode {mode!r}; for GCM and its relatives, see bestiary.TwofishGCM"
        )
    if (mode, segment_size) not in _NAMES:
        raise ValueError("segment_size is 8 or 128, and only for CFB and OFB")
    if iv is not None and IV is not None:
        raise TypeError("give iv or IV, not both")
    iv = IV if iv is None else iv
    if iv is not None and mode in (MODE_ECB, MODE_CTR):
        raise TypeError("this mode takes no IV")
    if mode != MODE_CTR and (nonce is not None or initial_value != 0):
        raise TypeError("only CTR takes a nonce and an initial value")
    if counter is not None:
        if mode != MODE_CTR or nonce is not None or initial_value != 0:
            raise TypeError("a counter is for CTR, in place of a nonce and an initial value")
        return _laid_out(key, counter, options)

    keyed = _native.Cipher(_NAMES[mode, segment_size], key, **options)
    if mode == MODE_ECB:
        return Cipher(keyed, None)
    if mode == MODE_CTR:
        return _counter(
            keyed, os.urandom(8) if nonce is None else _native.bytes_of(nonce), initial_value
        )
    start = os.urandom(block_size) if iv is None else _native.bytes_of(iv)
    cipher = Cipher(keyed, start)
    cipher.iv = cipher.IV = start
    return cipher


def _counter(keyed: _native.Cipher, nonce: bytes, first: int | Buffer) -> Cipher:
    width = block_size - len(nonce)
    if width < 1:
        raise ValueError(f"the nonce must have at most 15 bytes, not {len(nonce)}")
    if not isinstance(first := _number(first), int):
        if memoryview(first).nbytes != width:
            raise ValueError(f"with this nonce, the initial value must have {width} bytes")
        first = int.from_bytes(_native.bytes_of(first), "big")
    if not 0 <= first < 256**width:
        raise ValueError("the initial value does not fit beside the nonce")
    limit = block_size * (256**width - first) if nonce else None
    cipher = Cipher(keyed, nonce + first.to_bytes(width, "big"), limit)
    cipher.nonce = nonce
    return cipher


def _laid_out(key: Buffer, counter: Mapping[str, Any], options: TwofishOptions) -> Cipher:
    """CTR from what `Crypto.Util.Counter.new` returns."""
    names = {"counter_len", "prefix", "suffix", "initial_value", "little_endian"}
    if not isinstance(counter, Mapping) or not names <= counter.keys():
        raise TypeError("a counter comes from Crypto.Util.Counter.new")
    prefix, width, first = (
        _native.bytes_of(counter["prefix"]),
        counter["counter_len"],
        counter["initial_value"],
    )
    if len(prefix) + width + len(counter["suffix"]) != block_size:
        raise ValueError("the counter, its prefix and its suffix must make 16 bytes")
    if not counter["suffix"] and not counter["little_endian"]:
        return _counter(_native.Cipher("twofish-ctr", key, **options), prefix, first)
    if not 0 <= first < 256**width:
        raise ValueError("the initial value does not fit in the counter")
    blocks = _CounterBlocks(_native.Cipher("twofish-ecb", key, **options), counter)
    return Cipher(blocks, prefix, block_size * (256**width - first))


class XTS:
    """XTS, as in LUKS and VeraCrypt. The key is two keys joined: 32, 48 or 64 bytes.

    `data` is cut into sectors of `sector_size` bytes, or is one sector if that is None. `sector` is
    the first one's number, or its 16-byte tweak. That goes up by `tweak_step`, or by 1.
    """

    def __init__(
        self,
        key: Buffer,
        sector_size: int | None = None,
        *,
        tweak_step: int | None = None,
        **options: Unpack[TwofishOptions],
    ) -> None:
        self._cipher = _native.Cipher(
            "twofish-xts", key, sector_size=sector_size, tweak_step=tweak_step, **options
        )

    def encrypt(self, sector: int | Buffer, data: Buffer) -> bytes:
        """Encrypts a run of sectors, each of 16 bytes or more."""
        return self._cipher.start(self._tweak(sector), False).apply(data, False)

    def decrypt(self, sector: int | Buffer, data: Buffer) -> bytes:
        """Decrypts a run of sectors."""
        return self._cipher.start(self._tweak(sector), True).apply(data, False)

    @staticmethod
    def _tweak(sector: int | Buffer) -> Buffer:
        sector = _number(sector)
        return sector.to_bytes(block_size, "little") if isinstance(sector, int) else sector


def _check_block_size(size: int) -> None:
    if size != block_size:
        raise ValueError(f"Twofish's block size is 16, not {size}")


def pad(data: Buffer, block_size: int = 16, style: str = "pkcs7") -> bytes:
    """Adds padding: `pkcs7`, `iso7816`, `x923`, `iso10126`, `zero` or `zero-strip`."""
    _check_block_size(block_size)
    suffix = _native.padding_suffix(style, memoryview(data).nbytes)
    if style == "iso10126":
        suffix = os.urandom(len(suffix) - 1) + suffix[-1:]
    return _native.bytes_of(data) + suffix


def unpad(data: Buffer, block_size: int = 16, style: str = "pkcs7") -> bytes:
    """Removes padding, which is checked in constant time. Raises ValueError if it is bad."""
    _check_block_size(block_size)
    whole = data if isinstance(data, bytes) else _native.bytes_of(data)
    return whole[: _native.unpadded_len(style, whole)]


def cmac(
    key: Buffer, data: Buffer, *, tag_bits: int = 128, **options: Unpack[TwofishOptions]
) -> bytes:
    """Twofish-CMAC. Compare it with `hmac.compare_digest`."""
    return _native.Cipher("twofish-cmac", key, tag_bits=tag_bits, **options).digest(data)


def davies_meyer(data: Buffer) -> bytes:
    """The paper's hash. It has 128 bits, so a collision costs only about 2**64 work."""
    return _native.Cipher("twofish-dm", None).digest(data)
