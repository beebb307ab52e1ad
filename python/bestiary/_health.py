"""Looking at a local file or folder, checking it, mending it, and saving what is left of it."""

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
    has_holes: bool
    """Whether it may have holes, and so cannot be read from a file object that cannot seek."""


@dataclasses.dataclass(frozen=True)
class FolderInfo(Info):
    """What a folder says of itself. `version` and `format_version` are the folder's own, and the
    rest is its key file's. A folder that is not sealed has no `version`."""

    key_files: int
    """How many copies of the key file have a sound header."""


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


def _judge_folder(path: StrPath, verdict: "_native._Verdict") -> Repair:
    version, mended, damaged, failures = verdict
    wrong = [f"{name!r}: {fault}" for name, found in damaged for fault in _faults(_report(found))]
    wrong += [f"{name!r}: {error}" for name, error in failures]
    if damaged or any(isinstance(error, AuthenticationError) for _, error in failures):
        raise AuthenticationError(f"the folder is damaged: {describe(wrong)}")
    if failures:
        raise OSError(f"some of the folder could not be checked: {describe(wrong)}")
    version = version or _native.inspect_folder(path)[3]["version"]
    return Repair(version, tuple(f"{name!r}: {what}" for name, what in mended))


def _with_slots(found: dict[str, Any]) -> dict[str, Any]:
    slots = tuple(Slot(kind, cost and Argon2Cost(*cost)) for kind, cost in found["slots"])
    return found | {"slots": slots}


def inspect(path: StrPath) -> Info:
    """Reads the headers of a file or a folder. It needs no key, and so verifies nothing."""
    if os.path.isdir(path):
        format_version, key_files, version, found = _native.inspect_folder(path)
        found.update(format_version=format_version, key_files=key_files, version=version)
        return FolderInfo(**_with_slots(found))
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError("inspect needs a regular file")
    with open(os.fspath(path), "rb") as file:

        def read_range(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        return Info(**_with_slots(_native.inspect((file.seek(0, io.SEEK_END), read_range))))


def verify(
    path: StrPath,
    *,
    seal: bool = False,
    force: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> str:
    """Checks every byte on all cores, and returns the version id.

    If there is damage, the `AuthenticationError` names its ranges of plaintext. Of a folder, it
    names each file that is damaged, or has been swapped, moved, removed or put back.

    The last two show only in a folder that is sealed. Of any other, the id is that of its key file,
    and pins nothing. `seal` seals one that is sound, and with `force` does so even if it is not as
    it was last sealed.
    """
    if force and not seal:
        raise ValueError("force goes with seal=True")
    if os.path.isdir(path):
        how = bool(force) if seal else None
        verdict = _native.verify_folder(path, how, options(credentials), progress)
        return _judge_folder(path, verdict).version
    if seal:
        raise ValueError("only a folder can be sealed")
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
    """Mends a file or a folder in place, where the result can be proved right.

    Any one damaged byte is put right, unless it is in the encrypted data itself. If the file does
    not then verify, this raises `AuthenticationError`, and what could be mended stays mended.
    With `dry_run`, the answer is the same and nothing is written.
    """
    if os.path.isdir(path):
        verdict = _native.repair_folder(path, dry_run, options(credentials), progress)
        return _judge_folder(path, verdict)
    version, mended, found = _native.repair(path, dry_run, options(credentials), progress)
    _check(_report(found), "some damage cannot be mended")
    return Repair(version, tuple(mended))


def salvage(
    source: StrPath,
    target: StrPath,
    *,
    path: StrPath | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Report:
    """Decrypts what is left of a damaged file, with zeros in the gaps that the result lists.

    With `path`, the source is an encrypted folder, and that is the file in it.
    """
    settings = options(credentials, target=target)
    if path is not None:
        return _report(
            _native.salvage_in_folder(source, path, target, overwrite, settings, progress)
        )
    return _report(_native.salvage(source, target, overwrite, settings, progress))
