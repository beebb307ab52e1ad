"""Files that a stranger may have made."""

import os
from pathlib import Path

import bestiary
import pytest


@pytest.fixture
def recipient():
    return bestiary.keygen("id", age=True)


@pytest.mark.parametrize("mode", ["a", "r+b"])
def test_an_identity_changes_only_what_it_has_marked(recipient, mode):
    Path("x").write_bytes(before := bestiary.encrypt(b"old", recipients=recipient))
    with pytest.raises(bestiary.UntrustedError, match="keys trust"):
        bestiary.open("x", mode, identities="id")
    assert (Path("x").read_bytes(), bestiary.inspect("x").marks) == (before, 0)
    assert bestiary.trust("x", identities="id") == bestiary.verify("x", identities="id")
    bestiary.open("x", mode, identities="id").close()
    assert (len(bestiary.inspect("x").slots), bestiary.inspect("x").marks) == (1, 1)


def test_and_syncs_only_to_a_folder_that_it_has_marked(recipient):
    os.mkdir("plain")
    bestiary.sync("plain", "vault", recipients=recipient)
    Path("plain/x").write_text("secret")
    with pytest.raises(bestiary.UntrustedError):
        bestiary.sync("plain", "vault", identities="id")
    bestiary.trust("vault", identities="id")
    assert bestiary.sync("plain", "vault", identities="id").changes == {"x": "created"}
