"""Traces and experiments."""

import json

import bestiary
import pytest
from bestiary import lab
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
