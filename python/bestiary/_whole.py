"""Whole messages and whole files."""

from . import _native
from ._credentials import Credentials, options
from ._types import Buffer, Progress, StrPath, Unpack


def encrypt(data: Buffer, **credentials: Unpack[Credentials]) -> bytes:
    """Returns `data` as an encrypted file, which the command line opens too.

    The credentials are `key`, `key_file`, `passphrase`, `recipients` or `identities`, with
    `cipher` and `context` if wanted: see `Credentials`.
    """
    return _native.encrypt(data, options(credentials, new=True))


def decrypt(data: Buffer, **credentials: Unpack[Credentials]) -> bytes:
    """Returns the plaintext of an encrypted file that is held in memory.

    Raises `WrongKeyError` if no credential opens it, and `AuthenticationError` if it is damaged.
    """
    return _native.decrypt(data, options(credentials))


def encrypt_file(
    source: StrPath,
    target: StrPath,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> str:
    """Encrypts a file on all cores, and returns the version id.

    `target` appears only when it is complete, and replaces a file only with `overwrite`.
    `progress(done, total)` is called on this thread about 20 times a second, and at the end;
    `total` is None while it is unknown. An exception from it, like Ctrl-C, stops the work and
    leaves nothing.
    """
    settings = options(credentials, new=True, target=target)
    return _native.encrypt_file(source, target, overwrite, settings, progress)


def decrypt_file(
    source: StrPath,
    target: StrPath,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> str:
    """The inverse of `encrypt_file`. Only its owner can read `target`."""
    settings = options(credentials, target=target)
    return _native.decrypt_file(source, target, overwrite, settings, progress)
