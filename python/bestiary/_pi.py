"""π-Cipher, with what its paper offers beyond other authenticated ciphers."""

import warnings

from . import _native
from ._ciphers import _Aead, _either
from ._types import Buffer, count


class PiCipher(_Aead):
    """π-Cipher. v2 is for research, with a thin margin; v1 is BROKEN, and allows forgeries.

    `variant` is a name from `algorithms()`, which gives its key and nonce lengths. `width` is the
    paper's N. A long message is spread over up to `threads` threads.
    """

    _key_bits = (96, 128, 256)

    def __init__(
        self,
        key: Buffer,
        variant: str = "pi64-256-v2",
        *,
        rounds: int | None = None,
        width: int | None = None,
        tag_bits: int | None = None,
        threads: int = 1,
    ) -> None:
        if not variant.startswith("pi"):
            raise ValueError(f"{variant!r} is not a variant of π-Cipher, such as 'pi64-256-v2'")
        self._cipher = _native.Cipher(
            variant, key, rounds=rounds, width=width, tag_bits=tag_bits, threads=threads
        )

    @property
    def smn_size(self) -> int:
        """The bytes in a secret message number, and in a block."""
        return self._cipher.smn_len

    def encrypt(
        self,
        nonce: Buffer,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
        smn: Buffer | None = None,
    ) -> bytes:
        """Returns any encrypted secret message number, the ciphertext and the tag."""
        return self._cipher.seal(nonce, data, _either(aad, associated_data), smn)

    def decrypt_with_smn(
        self,
        nonce: Buffer,
        data: Buffer,
        aad: Buffer | None = None,
        *,
        associated_data: Buffer | None = None,
    ) -> tuple[bytes, bytes]:
        """For what was encrypted with an `smn`: returns the plaintext and that number."""
        plaintext, smn = self._cipher.open(nonce, data, _either(aad, associated_data), True)
        return plaintext, smn or b""

    def precompute(
        self, nonce: Buffer, aad: Buffer | None = None, *, associated_data: Buffer | None = None
    ) -> "PiState":
        """Does the work on the nonce and the associated data once, and keeps the result."""
        return PiState(self._cipher.common_state(nonce, _either(aad, associated_data)))


class PiState:
    """The paper's common internal state, from `PiCipher.precompute`.

    It may encrypt several messages only if each has its own secret message number, and the XOR of
    those numbers then shows.
    """

    def __init__(self, state: _native.CommonState) -> None:
        self._state = state

    def encrypt(self, data: Buffer, *, smn: Buffer | None = None) -> bytes:
        """As in `PiCipher`."""
        return self._state.seal(data, smn)

    def decrypt(self, data: Buffer) -> bytes:
        """As in `PiCipher`."""
        return self._state.open(data, False)[0]

    def decrypt_with_smn(self, data: Buffer) -> tuple[bytes, bytes]:
        """As in `PiCipher`."""
        return self._state.open(data, True)

    def update_block(
        self, index: int, block: Buffer, plaintext: Buffer, tag: Buffer, *, c0: Buffer | None = None
    ) -> tuple[bytes, bytes]:
        """Changes one block of a message, and returns its new ciphertext and the new tag.

        `block` is the old ciphertext of block `index`, counted from 0: `smn_size` bytes, or all of
        a short last block. `plaintext` is as long. `c0` is the encrypted SMN, if there is one.

        THIS REUSES THE NONCE. Whoever sees two versions learns the XOR of the two plaintexts, and
        with three can forge a fourth. It also verifies nothing. `bestiary.open` has neither fault.
        """
        updated = self._state.update_block(c0, count("index", index), block, plaintext, tag)
        warnings.warn(
            "π-Cipher's update reuses the nonce: whoever sees several versions of a message"
            " learns the XOR of their plaintexts, and can forge",
            stacklevel=2,
        )
        return updated
