"""Other programs' containers: LUKS, VeraCrypt, TrueCrypt, Password Safe 3 and mcrypt."""

import dataclasses
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypedDict, overload

from . import _native
from ._types import Buffer, Progress, StrPath, Unpack, count, exact_bytes


class ContainerOptions(TypedDict, total=False):
    """What opens a container."""

    passphrase: str | Buffer | None
    """Its exact bytes. Text is taken as UTF-8, and never normalised."""
    keyfiles: StrPath | Iterable[StrPath] | None
    """Key files of LUKS's or VeraCrypt's kind, or folders of them."""
    format: Literal["luks", "veracrypt", "psafe3", "mcrypt"] | None
    """By default, what the first bytes show, or else `veracrypt`."""
    header: StrPath | None
    """A disk's detached header, or a backup of its header."""
    pim: int | None
    """VeraCrypt's personal iterations multiplier."""
    partition: int | None
    """Which partition of a whole disk. By default, its only LUKS partition."""
    container_offset: int | None
    """The byte of the source at which the container starts."""


@dataclasses.dataclass(frozen=True)
class ContainerInfo:
    """What is known of a container. None of it is secret."""

    format: str
    size: int | None
    """The plaintext's length, where it is known."""
    is_authenticated: bool
    details: dict[str, str]
    """The cipher, the key derivation and so on, in words that may change."""
    warnings: tuple[str, ...]


def _info(facts: "_native._Facts") -> ContainerInfo:
    details = dict(facts[0])
    return ContainerInfo(details.pop("format"), facts[1], facts[2], details, tuple(facts[3]))


def _container(
    source: StrPath, given: ContainerOptions, target: StrPath | None = None
) -> tuple[_native.Container, bool]:
    """Also says whether there is a secret to try."""
    for name in given.keys() - ContainerOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    listed, header, text = given.get("keyfiles"), given.get("header"), given.get("passphrase")
    keyfiles = [listed] if isinstance(listed, str | os.PathLike) else list(listed or [])
    if target is not None:
        inside = [file for path in keyfiles if os.path.isdir(path) for file in Path(path).iterdir()]
        _native.check_target(target, source, [*keyfiles, *inside, *([header] if header else [])])
    passphrase, pim = None if text is None else exact_bytes(text), given.get("pim") or 0
    partition, offset = given.get("partition"), given.get("container_offset")
    if partition is not None and offset is not None:
        raise ValueError("give partition or container_offset, not both")
    numbers = (
        count("pim", pim, 32),
        None if partition is None else count("partition", partition, 32),
        None if offset is None else count("container_offset", offset),
    )
    container = _native.Container(
        source, passphrase, keyfiles, given.get("format"), header, numbers
    )
    return container, passphrase is not None or bool(keyfiles)


def extract_info(source: StrPath, **options: Unpack[ContainerOptions]) -> ContainerInfo:
    """What a container is. Only a VeraCrypt volume needs its passphrase for that."""
    container, has_secret = _container(source, options)
    if (facts := container.info(has_secret)) is None:
        raise ValueError("this can only be a VeraCrypt volume, which needs its passphrase")
    return _info(facts)


@overload
def extract(
    source: StrPath,
    target: None = None,
    *,
    offset: int = 0,
    length: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ContainerOptions],
) -> bytes: ...
@overload
def extract(
    source: StrPath,
    target: StrPath,
    *,
    offset: int = 0,
    length: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Unpack[ContainerOptions],
) -> ContainerInfo: ...
def extract(
    source: StrPath,
    target: StrPath | None = None,
    *,
    offset: int = 0,
    length: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Unpack[ContainerOptions],
) -> bytes | ContainerInfo:
    """Decrypts another program's container to `target`, or without one returns its plaintext.

    A disk comes out as its image, and a Password Safe database as JSON. Only Password Safe detects
    tampering, so the others give a `UserWarning`. `target` is written as in `decrypt_file`.
    """
    end = 2**64 - 1 if length is None else min(offset + count("length", length), 2**64 - 1)
    container, _ = _container(source, options, target)
    facts, data = container.extract((count("offset", offset), end), target, overwrite, progress)
    info = _info(facts)
    for warning in info.warnings:
        warnings.warn(warning, stacklevel=2)
    return data if target is None else info
