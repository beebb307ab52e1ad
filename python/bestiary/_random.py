"""The two random generators, with the methods of `random.Random`."""

import operator
import os
import random
from typing import Any, ClassVar, NoReturn

from . import _native
from ._types import Buffer, Self


class _Keystream(random.Random):
    _name: ClassVar[str]

    def __new__(cls, seed: Buffer | None = None) -> Self:
        # Python 3.10 would hash the seed here, for a Mersenne Twister that is never used.
        return super().__new__(cls)

    def __init__(self, seed: Buffer | None = None) -> None:
        self.seed(seed)

    def seed(self, a: Any = None, version: int = 2) -> None:
        """Starts again from 32 bytes, or with None from the operating system's generator."""
        key = os.urandom(32) if a is None else memoryview(a)
        if (length := memoryview(key).nbytes) != 32:
            raise ValueError(f"a seed has 32 bytes, not {length}")
        self._stream = _native.Cipher(self._name, key).start(bytes(16), False)
        self.gauss_next = None

    def randbytes(self, n: int) -> bytes:
        """The next `n` bytes of the keystream."""
        return self._stream.apply(bytes(operator.index(n)), False)

    def getrandbits(self, k: int, /) -> int:
        """The low `k` bits of the next whole bytes, read as a little-endian number."""
        if k < 0:
            raise ValueError("the number of bits cannot be negative")
        return int.from_bytes(self.randbytes(-(-k // 8)), "little") & ((1 << k) - 1)

    def random(self) -> float:
        return self.getrandbits(53) / 2**53

    def getstate(self) -> NoReturn:
        """The state is a key, so it cannot be read, set, copied or pickled."""
        raise NotImplementedError("this generator does not give out its state")

    def setstate(self, state: object) -> NoReturn:
        self.getstate()


class TwofishRng(_Keystream):
    """The keystream of Twofish-256-CTR under the seed, from the zero counter.

    It never rekeys, so whoever learns its state learns its past output too. A forked child repeats
    its parent's numbers. For keys, use `secrets`.
    """

    _name = "twofish-ctr"


class PhelixRng(_Keystream):
    """Phelix's keystream under the seed and the zero nonce. For research; see `TwofishRng`."""

    _name = "phelix"
