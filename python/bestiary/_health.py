"""Looking at a local file, checking it, mending it, and saving what is left of it."""

import dataclasses
import io
import os
from typing import Any, NamedTuple

from . import _native
from ._credentials import Credentials, options
from ._errors import AuthenticationError, describe
from ._types import Progress, StrPath, Unpack


class Argon2Cost(NamedTuple):
    """What it takes to try a passphrase on a slot."""

    memory_kib: int
    passes: int
    lanes: int


@dataclasses.dataclass(frozen=True)
class Slot:
    """One way to open a file."""

    kind: str
    """`key`, `passphrase`, `age-x25519`, `age-post-quantum` or `unknown`."""
    argon2id: Argon2Cost | None


@dataclasses.dataclass(frozen=True)
class Info:
    """What a file says of itself. None of it is verified."""

    size: int | None
    """The plaintext's length. Like `version`, it is None if the file's end is missing."""
    stored_size: int
    suite: str
    slots: tuple[Slot, ...]
    """A slot's place here is its number."""
    version: str | None
    has_context: bool
    in_update: bool
    """Whether an update is under way, or was interrupted."""
    format_version: int
    marks: int
    """How many age identities have marked it as theirs. See `trust`."""


@dataclasses.dataclass(frozen=True)
class Report:
    """What `salvage` found. The ranges are of plaintext bytes."""

    size: int | None
    """The plaintext's length. If that is lost, more may be missing from the end."""
    gaps: tuple[range, ...]
    """What could not be read, and was filled with zeros."""
    unproven: tuple[range, ...]
    """What is this file's data, but may be from an older version."""
    faults: tuple[str, ...]
    """What is wrong with the header, the indexes and the root."""

    @property
    def is_intact(self) -> bool:
        return not (self.gaps or self.faults)


@dataclasses.dataclass(frozen=True)
class Repair:
    """What `repair` did."""

    version: str
    mended: tuple[str, ...]
    """In words. It is empty if nothing was wrong."""


def _report(found: dict[str, Any]) -> Report:
    gaps, unproven = (tuple(range(*ends) for ends in found[name]) for name in ("gaps", "unproven"))
    return Report(found["size"], gaps, unproven, tuple(found["faults"]))


def _faults(report: Report) -> list[str]:
    return [*report.faults, *(f"bytes {gap[0]} to {gap[-1]}" for gap in report.gaps)]


def _check(report: Report, preface: str) -> None:
    if wrong := _faults(report):
        raise AuthenticationError(f"{preface}: {describe(wrong)}")


def _verify_folder(path: StrPath, settings: _native.Options, progress: Progress | None) -> str:
    version, damaged, failures = _native.verify_folder(path, settings, progress)
    wrong = [f"{name!r}: {fault}" for name, found in damaged for fault in _faults(_report(found))]
    wrong += [f"{name!r}: {error}" for name, error in failures]
    if damaged or any(isinstance(error, AuthenticationError) for _, error in failures):
        raise AuthenticationError(f"the folder is damaged: {describe(wrong)}")
    if failures:
        raise OSError(f"some of the folder could not be checked: {describe(wrong)}")
    return version


def inspect(path: StrPath) -> Info:
    """Reads a file's header. It needs no key, and so verifies nothing."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError("inspect needs a regular file")
    with open(os.fspath(path), "rb") as file:

        def read_range(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        found = _native.inspect((file.seek(0, io.SEEK_END), read_range))
    slots = tuple(Slot(kind, cost and Argon2Cost(*cost)) for kind, cost in found.pop("slots"))
    return Info(slots=slots, **found)


def verify(
    path: StrPath, *, progress: Progress | None = None, **credentials: Unpack[Credentials]
) -> str:
    """Checks every byte on all cores, and returns the version id.

    If there is damage, the `AuthenticationError` names its ranges of plaintext. Of a folder, every
    file is checked, and the id is only that of its key file.
    """
    if os.path.isdir(path):
        return _verify_folder(path, options(credentials), progress)
    version, found = _native.verify(path, options(credentials), progress)
    _check(_report(found), "the file is damaged")
    return version


def repair(
    path: StrPath,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Repair:
    """Mends a file in place, where the result can be proved right.

    Any one damaged byte is put right, unless it is in the encrypted data itself. If the file does
    not then verify, this raises `AuthenticationError`, and what could be mended stays mended.
    With `dry_run`, the answer is the same and nothing is written.
    """
    version, mended, found = _native.repair(path, dry_run, options(credentials), progress)
    _check(_report(found), "some damage cannot be mended")
    return Repair(version, tuple(mended))


def salvage(
    source: StrPath,
    target: StrPath,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Report:
    """Decrypts what is left of a damaged file, with zeros in the gaps that the result lists."""
    settings = options(credentials, target=target)
    return _report(_native.salvage(source, target, overwrite, settings, progress))
