"""π-Cipher's state and update, and the random generators."""

import copy

import bestiary
import pytest
from helpers import KEY, command, flipped, noise

NONCE = bytes(16)


@pytest.mark.parametrize("length", [0, 64, 5000])
def test_a_precomputed_state_gives_the_same_bytes(length):
    cipher, data, smn = bestiary.PiCipher(KEY), noise(length), noise(64, 1)
    state = cipher.precompute(NONCE, b"header")
    plain, numbered = state.encrypt(data), state.encrypt(data, smn=smn)
    assert plain == cipher.encrypt(NONCE, data, b"header")
    assert numbered == cipher.encrypt(NONCE, data, b"header", smn=smn)
    assert (state.decrypt(plain), state.decrypt_with_smn(numbered)) == (data, (data, smn))
    for forged in flipped(plain, 0), plain[:9]:
        with pytest.raises(bestiary.AuthenticationError):
            state.decrypt(forged)
    with pytest.raises(ValueError, match="SMN"):
        state.encrypt(data, smn=b"short")


@pytest.mark.parametrize("variant", ["pi32-256-v1", "pi64-256-v2"])
@pytest.mark.parametrize("with_smn", [False, True])
def test_an_update_equals_a_fresh_encryption_and_warns(variant, with_smn):
    cipher = bestiary.PiCipher(KEY, variant)
    size, state = cipher.smn_size, cipher.precompute(NONCE)
    smn, data = noise(size, 1) if with_smn else None, bytearray(noise(2 * size + 5))
    sealed, start = bytearray(state.encrypt(data, smn=smn)), size * with_smn
    for index, new in (1, b"b" * size), (2, b"short"):
        data[index * size : index * size + len(new)] = new
        block = slice(start + index * size, start + index * size + len(new))
        with pytest.warns(UserWarning, match="reuses the nonce"):
            sealed[block], sealed[-size:] = state.update_block(
                index, sealed[block], new, sealed[-size:], c0=sealed[:start] or None
            )
        assert sealed == cipher.encrypt(NONCE, data, smn=smn)
    for index, new in (0, b"ab"), (-1, b"a"):
        with pytest.raises(ValueError, match="must be"):
            state.update_block(index, b"a", new, sealed[-size:])


@pytest.mark.parametrize(
    ("kind", "name"), [(bestiary.TwofishRng, "twofish-ctr"), (bestiary.PhelixRng, "phelix")]
)
def test_a_generator_is_its_cipher_s_keystream(kind, name):
    flags = ["--alg", name, "--key", KEY.hex(), "--nonce", NONCE.hex()]
    stream = command("raw", "encrypt", *flags, input=bytes(99)).stdout
    generator = kind(bytearray(KEY))
    assert generator.randbytes(3) + generator.randbytes(60) == stream[:63]
    assert generator.getrandbits(32) == int.from_bytes(stream[63:67], "little")
    generator.seed(KEY)
    assert generator.sample(range(99), 99) == kind(KEY).sample(range(99), 99) != list(range(99))
    assert 0.45 < sum(generator.random() for _ in range(1000)) / 1000 < 0.55
    assert kind().randbytes(16) != kind().randbytes(16)
    with pytest.raises(ValueError, match="32 bytes"):
        kind(b"short")
    with pytest.raises(NotImplementedError):
        copy.copy(generator)
