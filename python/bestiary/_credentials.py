"""The keyword arguments that every call on an encrypted file takes."""

import os
from collections.abc import Callable, Iterable
from typing import Literal, TypedDict, cast, get_args

from . import _native
from ._types import Buffer, StrPath, count

Listed = Literal["recipients", "identities"]
LISTS: tuple[Listed, ...] = get_args(Listed)


class Credentials(TypedDict, total=False):
    """Give at least one of the first five. A new file gets a slot for each, and any opens it."""

    key: Buffer | str | None
    """32 bytes, or 64 hex digits."""
    key_file: StrPath | None
    """A file as `bestiary keygen` writes it."""
    passphrase: str | None
    recipients: StrPath | Iterable[StrPath] | None
    """age public keys (`age1...`), or files of them. They only encrypt."""
    identities: StrPath | Iterable[StrPath] | None
    """age secret keys (`AGE-SECRET-KEY-...`), or files of them."""
    cipher: str | None
    """The suite of a new file: twofish, or for research pi, phelix, scream or py."""
    context: str | None
    """Text that the file is bound to, and that is needed again to open it."""
    expect_version: str | None
    """Refuse any other version id."""
    lock_timeout: float | None
    """How many seconds to wait for another program's lock on a local file. The default is 5."""
    max_argon2_memory: int | None
    """The most bytes that a file's passphrase slot may ask for. The default is 1 GiB."""
    max_argon2_passes: int | None
    """The most passes that it may ask for. The default is 16."""


def settled(given: Credentials) -> Credentials:
    """A copy that can be kept and read again, though a key be wiped or a generator run dry."""
    for name in given.keys() - Credentials.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    copy = given.copy()
    if not isinstance(key := given.get("key"), str | bytes | None):
        copy["key"] = _native.bytes_of(key)
    for name in LISTS:
        if name in given:
            value = given[name]
            copy[name] = [value] if isinstance(value, str | os.PathLike) else list(value or [])
    return copy


def _each(given: Credentials, name: Listed) -> list[StrPath]:
    return cast(list[StrPath], given.get(name, []))


def files_of(given: Credentials) -> list[StrPath]:
    """The files that settled credentials are read from."""
    named = given.get("key_file"), *_each(given, "identities"), *_each(given, "recipients")
    return [path for path in named if path is not None and os.path.isfile(path)]


def options(
    given: Credentials,
    *,
    new: bool = False,
    target: StrPath | None = None,
    passphrase: Callable[[str], _native.Passphrase] = _native.Passphrase,
) -> _native.Options:
    """Reads the credentials, to open a file or for a `new` one. No `target` may replace them."""
    given = settled(given)
    if new and given.get("expect_version") is not None:
        raise ValueError("a new file has no version to expect")
    if target is not None:
        _native.check_target(target, None, files_of(given))
    result = _native.Options(given.get("cipher"), given.get("context"), given.get("expect_version"))
    if (seconds := given.get("lock_timeout")) is not None:
        result = result.lock_timeout(seconds)
    if (memory := given.get("max_argon2_memory")) is not None:
        result = result.max_argon2_memory(count("max_argon2_memory", memory))
    if (passes := given.get("max_argon2_passes")) is not None:
        result = result.max_argon2_passes(count("max_argon2_passes", passes, 32))
    if (key := given.get("key")) is not None:
        result = result.key_text(key) if isinstance(key, str) else result.key(key)
    if (path := given.get("key_file")) is not None:
        result = result.key_file(path)
    if (text := given.get("passphrase")) is not None:
        result = result.passphrase(passphrase(text))
    for item in _each(given, "recipients"):
        if isinstance(item, str) and item.lstrip().startswith(("age1", "AGE-", "ssh-")):
            result = result.recipient(item)
        else:
            result = result.recipients_file(item)
    for item in _each(given, "identities"):
        if isinstance(item, str) and item.lstrip().startswith(("age1", "AGE-")):
            result = result.identity(item)
        else:
            result = result.identities_file(item)
    return result
