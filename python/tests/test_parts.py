"""The ciphers' bare parts, on one value and on many."""

import array
import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from bestiary import parts
from helpers import KEY

CIPHER = parts.SimplifiedTwofish(KEY, 5)


def test_the_parts():
    whole = parts.SimplifiedTwofish(bytes(16))
    assert whole.encrypt(bytes(16)).hex() == "9f589f5cf6122c32b6bfec2f2ae8c35a"
    assert whole.g(0x52C54DDE) == parts.twofish_h(0x52C54DDE, whole.sbox_key) == 0xC06D4949
    bare = parts.SimplifiedTwofish(KEY, 5, output_whitening=False, fixed_sboxes=[1, 2])
    assert (bare.subkeys[4:8], bare.sbox_key, len(bare.subkeys)) == ([0] * 4, [1, 2], 18)
    assert (parts.twofish_q0(0), parts.twofish_q1(0)) == (0xA9, 0x75)
    assert parts.pi_star(16, range(4), range(4, 8)) == [0x49E7, 0x3782, 0x131F, 0x9282]
    assert parts.pi_permute(32, 4, [[0] * 4] * 4)[3][3] == 0x8BE68093
    half = parts.phelix_h([1, 2, 3, 4, 5], 0, 7)
    assert parts.phelix_block([1, 2, 3, 4, 5], [7, 8], 9, 0) == (
        parts.phelix_h(half, 9, 8),
        half[4],
    )
    assert parts.ScreamRound().f(bytes(range(16))).hex() == "1b29855e2adcd9d14ae20ab4e71843b3"

    py = parts.PyState("tpy", bytes(range(16)), bytes(range(0xF0, 0x100)))
    before = py.state
    assert py.step() == (0x4717B64E, 0x9843E642)
    py.state = before
    assert py.step()[0] == 0x4717B64E
    with pytest.raises(ValueError, match="16 bytes"):
        whole.encrypt(b"short")
    with pytest.raises(ValueError, match="items"):
        parts.twofish_h(0, range(2**40))
    with pytest.raises(TypeError, match="sequence"):
        parts.twofish_h(0, {1, 2})


def drawn(dtype, *shape):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def test_twofish_s_parts_fit_together():
    x, s = drawn("u4", 1000), CIPHER.sbox_key
    y = np.column_stack([parts.twofish_sbox(j, x >> 8 * j & 255, s) for j in range(4)])
    assert (parts.twofish_mds(y.view("<u4")[:, 0]) == CIPHER.g(x)).all()
    assert parts.twofish_mds_inverse(CIPHER.g(x)).tobytes() == y.tobytes()
    assert CIPHER.sboxes[2] == parts.twofish_sbox(2, bytes(range(256)), s)
    assert parts.twofish_rs(np.frombuffer(KEY, "<u8")).tolist() == s[::-1]
    # The paper's first round under a key of zeros.
    zeros = parts.SimplifiedTwofish(bytes(16))
    assert zeros.f([0x52C54DDE, 0x11F0626D], 0) == [0xFBB70803, 0xE03C04E2]


@pytest.mark.parametrize(
    ("part", "dtype", "shape"),
    [
        (parts.twofish_q0, "u1", ()),
        (parts.twofish_q1, "u1", ()),
        (lambda x: parts.twofish_sbox(3, x, [1, 2, 3]), "u1", ()),
        (lambda x: parts.twofish_h(x, [1, 2]), "u4", ()),
        (parts.twofish_mds, "u4", ()),
        (parts.twofish_mds_inverse, "u4", ()),
        (parts.twofish_rs, "u8", ()),
        (CIPHER.g, "u4", ()),
        (lambda r: CIPHER.f(r, 4), "u4", (2,)),
        (lambda x: parts.pi_star(16, x, [1, 2, 3, 4]), "u2", (4,)),
        (lambda y: parts.pi_star(64, [1, 2, 3, 4], y), "u8", (4,)),
        (lambda state: parts.pi_permute(32, 1, state), "u4", (4, 4)),
        (lambda z: parts.phelix_h(z, 1, 2), "u4", (5,)),
        (lambda k: parts.phelix_h([1, 2, 3, 4, 5], k, k), "u4", ()),
        (lambda x: parts.phelix_block([1, 2, 3, 4, 5], x, 6, 7)[0], "u4", (2,)),
        (lambda p: parts.phelix_block([1, 2, 3, 4, 5], [6, 7], 8, p)[1], "u4", ()),
    ],
)
def test_many_values_give_what_each_gives(part, dtype, shape):
    values = drawn(dtype, 900, *shape)
    many = part(values)
    assert many.tolist() == [part(value) for value in values.tolist()]
    assert many.flags.writeable
    assert part(values.tobytes()) == part(memoryview(values)) == many.tobytes()
    assert (part(values[::-3]) == many[::-3]).all()
    assert (part(values.astype(">" + dtype)) == many).all()
    assert (part(values.reshape(30, 30, *shape)) == many.reshape(30, 30, *many.shape[1:])).all()
    assert (part(values[:1]).shape, part(values[:0]).size) == (many[:1].shape, 0)
    assert np.array_equal(part(values[5]), many[5])
    assert part(b"") == b""


@pytest.mark.parametrize("part", [CIPHER.encrypt, CIPHER.decrypt, parts.ScreamRound(KEY[:16]).f])
def test_many_blocks_give_what_each_gives(part):
    blocks = drawn("u4", 1001, 4)
    many = part(blocks)
    assert (many.dtype, many.shape) == (blocks.dtype, blocks.shape)
    assert many.tobytes() == part(blocks.tobytes()) == b"".join(part(bytes(b)) for b in blocks)
    assert (part(np.asfortranarray(blocks)) == many).all()
    with pytest.raises(TypeError, match="unsigned"):
        part(np.array([[1, 2, 3, 4]]))


def test_values_that_do_not_fit_are_refused():
    assert parts.twofish_q0(np.arange(256)).tobytes() == parts.twofish_q0(bytes(range(256)))
    assert parts.twofish_q0(np.bytes_(b"ab")) == parts.twofish_q0(b"ab")
    for values in (256, -1, np.arange(257), np.array([-1], "i1")):
        with pytest.raises(OverflowError):
            parts.twofish_q0(values)
    others = np.datetime64(1, "s"), memoryview(np.array([1], ">u4"))
    for values in (np.zeros(3), np.float32(1), [1, 2], "text", None, *others):
        with pytest.raises(TypeError):
            parts.twofish_mds(values)
    with pytest.raises(TypeError, match="sequence"):
        CIPHER.f(pd.DataFrame([[5, 6], [7, 8]]), 0)
    for call, cause in [
        (lambda: parts.twofish_mds(bytes(7)), "4 bytes"),
        (lambda: parts.twofish_mds(array.array("Q", [1])), "not 8"),
        (lambda: parts.phelix_h(drawn("u4", 5, 4), 0, 0), "shape"),
        (lambda: parts.phelix_h(drawn("u4", 3, 5), drawn("u4", 2), 0), "as many"),
        (lambda: parts.phelix_h([0] * 5, drawn("u4", 3, 1), drawn("u4", 1, 3)), "same shape"),
        (lambda: parts.phelix_h([0] * 5, 0, 0, rotations=[32] * 10), "0 to 31"),
        (lambda: parts.pi_star(8, [0] * 4, [0] * 4), "16, 32 or 64"),
        (lambda: parts.pi_permute(16, 1, []), "at least one"),
        (lambda: CIPHER.f([0, 0], 5), "0 to 4"),
        (lambda: parts.SimplifiedTwofish(KEY, subkeys=[0] * 39), "40 subkeys"),
        (lambda: parts.SimplifiedTwofish(KEY, sboxes=[bytes(256)] * 3), "4 tables"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_phelix_takes_other_rotations():
    z, usual = [1, 2, 3, 4, 5], [15, 25, 9, 10, 17, 30, 13, 20, 11, 5]
    assert parts.phelix_h(z, 6, 7, rotations=usual) == parts.phelix_h(z, 6, 7)
    # Without rotations, nothing carries a top bit downwards.
    assert all(w % 2**31 == 0 for w in parts.phelix_h([2**31] * 5, 0, 0, rotations=[0] * 10))


def test_section_8_s_variants_differ_and_survive_pickling():
    variants = [
        {},
        {"rounds": 3, "input_whitening": False},
        {"subkeys": False},
        {"subkeys": range(40)},
        {"rotations": False},
        {"fixed_sboxes": [1, 2, 3]},
        {"q": drawn("u1", 2, 256)},
        {"sboxes": [bytes(256)] * 4},
    ]
    outputs = set()
    for variant in variants:
        cipher = parts.SimplifiedTwofish(KEY, **variant)
        outputs.add(output := cipher.encrypt(KEY))
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            twin = pickle.loads(pickle.dumps(cipher, protocol))
            assert (twin.decrypt(output), twin.sbox_key) == (KEY, cipher.sbox_key)
    assert len(outputs) == len(variants)


def test_the_other_objects_pickle():
    for f in (parts.ScreamRound(), parts.ScreamRound(KEY[:16])):
        assert pickle.loads(pickle.dumps(f)).f(KEY) == f.f(KEY)
    py = parts.PyState("tpy6", KEY, b"iv")
    py.steps(7)
    twin, other = pickle.loads(pickle.dumps(py)), copy.copy(py)
    words = [word for _ in range(200) for word in py.step()]
    assert np.frombuffer(twin.steps(200), "<u4").tolist() == words
    assert (twin.state, other.step()) == (py.state, tuple(words[:2]))
