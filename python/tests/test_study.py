"""Traces, experiments and the bare parts."""

import json

import bestiary
import pytest
from bestiary import lab, parts
from helpers import KEY, command


def test_a_trace_is_the_command_s():
    with pytest.warns(UserWarning, match="shows the key"):
        steps = bestiary.trace("pi64-256-v2", KEY, b"text", nonce=bytes(16), smn=bytes(64))
    flags = ["--alg=pi64-256-v2", "--key", KEY.hex(), "--nonce", "00" * 16, "--smn", "00" * 64]
    printed = json.loads(command("trace", "--json", *flags, input=b"text").stdout)
    assert [vars(step) for step in steps] == printed
    sealed = bestiary.PiCipher(KEY).encrypt(bytes(16), b"text", smn=bytes(64))
    assert steps[-1].values["output"] == sealed.hex()
    with pytest.raises(ValueError, match="1024"):
        bestiary.trace("twofish-dm", None, bytes(1025))
    with pytest.raises(ValueError, match="rounds"):
        bestiary.trace("tpy", KEY, nonce=b"iv", rounds=3)


def test_an_experiment_is_the_command_s_and_can_be_stopped():
    report = lab.run("phelix-avalanche", seed=3, samples=9)
    printed = command("lab", "phelix-avalanche", "--seed=3", "--samples=9", "--json").stdout
    assert [row.ours for row in report.rows] == [row["ours"] for row in json.loads(printed)["rows"]]
    assert report.svg.startswith("<svg")
    assert "phelix-avalanche" in lab.experiments()
    with pytest.raises(ZeroDivisionError):
        lab.run("scream-linear", samples=2**36, progress=lambda done, total: 1 / 0)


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
