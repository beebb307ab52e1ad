"""Making keys, and changing which of them open a local file or folder."""

import os
from collections.abc import Iterable
from typing import Any, cast

from . import _native
from ._credentials import Credentials, options
from ._types import Buffer, Progress, StrPath, Unpack, count


class Rekeying(Credentials, total=False):
    """The credentials that open a file, and after `new_`, those that are to get slots."""

    new_key: Buffer | str | None
    new_key_file: StrPath | None
    new_passphrase: str | None
    new_recipients: StrPath | Iterable[StrPath] | None


def _split(given: Rekeying) -> tuple[_native.Options, _native.Options | None]:
    old: dict[str, Any] = dict(given)
    names = Rekeying.__annotations__.keys() - Credentials.__annotations__.keys()
    new = {name.removeprefix("new_"): old.pop(name, None) for name in names}
    has_new = any(value is not None for value in new.values())
    return options(cast(Credentials, old)), options(cast(Credentials, new)) if has_new else None


def generate_key() -> bytes:
    """A random key, for `key=`. Whatever is encrypted to it is lost with it."""
    return os.urandom(32)


def keygen(
    path: StrPath, *, age: bool = False, post_quantum: bool = False, overwrite: bool = False
) -> str | None:
    """Writes a file for `key_file=`, which only its owner can read.

    With `age` it is a file for `identities=`, and the result is its public key, for `recipients=`.
    """
    if post_quantum and not age:
        raise ValueError("post_quantum goes with age=True")
    return _native.keygen(path, age, post_quantum, overwrite)


def opened_slots(path: StrPath, **credentials: Unpack[Credentials]) -> list[int]:
    """The numbers of the slots that these credentials open."""
    return _native.opened_slots(path, options(credentials))


def add_slots(path: StrPath, **credentials: Unpack[Rekeying]) -> str:
    """Gives each `new_` credential a slot, leaves the data alone, and returns the version id."""
    settings, new = _split(credentials)
    if new is None:
        raise ValueError("give new_key, new_key_file, new_passphrase or new_recipients")
    return _native.add_slots(path, settings, new)


def remove_slot(path: StrPath, slot: int, **credentials: Unpack[Credentials]) -> str:
    """Removes a slot, unless it is the last, and returns the version id. Later slots move down.

    This revokes nobody who has ever opened the file, or kept a copy of it. `reencrypt` does.
    """
    return _native.remove_slot(path, options(credentials), count("slot", slot, 32))


def trust(path: StrPath, **credentials: Unpack[Credentials]) -> str:
    """Marks a file or a folder as yours, so that `identities` may change it.

    Anyone who knows a recipient can make a file for it, and could read what was added to that file.
    So an identity changes only what bears its mark, as all that was made with it does. This call is
    your word that nobody else made this one. It returns the version id.
    """
    return _native.trust(path, options(credentials))


def reencrypt(
    path: StrPath,
    *,
    drop_slots: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Rekeying],
) -> str:
    """Encrypts a file or a folder again under a new key, atomically, and returns the version id.

    The new file has a slot for each `new_` credential and no others, or if there is none, for each
    of the other credentials. Fewer slots than before are refused without `drop_slots`. The suite
    stays the same, unless `cipher` names one or the file is not trusted. A `UserWarning` names any
    credential that is locked out unasked, and any hard links that keep the old file.

    A folder needs room for a second copy, and one of format 1 is upgraded.
    """
    settings, new = _split(credentials)
    return _native.reencrypt(path, settings, new or settings, drop_slots, progress)
