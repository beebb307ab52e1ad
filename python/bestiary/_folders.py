"""Keeping an encrypted copy of a file or a folder, listing it, and bringing it back."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._credentials import Credentials, files_of, options, settled
from ._errors import BestiaryError, describe
from ._types import Progress, StrPath, Unpack


@dataclasses.dataclass(frozen=True)
class Summary:
    """What `sync` or `restore` did. Paths are relative to the two folders; "" is a single file."""

    changes: Mapping[str, Literal["created", "updated", "mended", "deleted"]]
    """`mended` means that the encrypted copy was damaged, and was written again."""
    unchanged: int
    """How many files and links were right already."""
    special: tuple[str, ...]
    """The devices, FIFOs and sockets, which are left out."""
    failures: Mapping[str, Exception]
    """It is empty, except in a `FolderError`."""
    version: str | None = None
    """A folder's version id, if it is sealed."""


@dataclasses.dataclass(frozen=True)
class Entry:
    """One thing in an encrypted folder."""

    path: str
    """From the folder's top."""
    kind: Literal["file", "folder", "link", "special"]
    size: int
    """It is verified only when the file is opened."""
    mode: int
    modified: float
    """In seconds, as `os.path.getmtime` has it."""
    target: str | None
    """Where a link leads."""
    stored: str
    """The file that stores it, from the top of the encrypted folder."""


class FolderError(BestiaryError):
    """Some paths in a folder failed, and all the others were done. `summary` says which."""

    __module__ = "bestiary"

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return describe([f"{path!r}: {error}" for path, error in self.summary.failures.items()])


def _summary(found: dict[str, Any]) -> Summary:
    changes, special, failures = (found[name] for name in ("changes", "special", "failures"))
    summary = Summary(
        dict(changes), found["unchanged"], tuple(special), dict(failures), found["version"]
    )
    if summary.failures:
        raise FolderError(summary)
    return summary


def _how(
    given: Credentials, exclude: str | Iterable[str], force: bool, dry_run: bool
) -> dict[str, Any]:
    patterns = [exclude] if isinstance(exclude, str) else list(exclude)
    return {
        "exclude": patterns,
        "force": bool(force),
        "dry_run": bool(dry_run),
        "protected": files_of(given),
    }


def sync(
    plain: StrPath,
    encrypted: StrPath,
    *,
    delete: bool = False,
    checksum: bool = False,
    exclude: str | Iterable[str] = (),
    force: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Summary:
    """Makes an encrypted file or folder match a plain one, and creates it if need be.

    A folder hides names, but not sizes or times. Only the records that differ are rewritten. In a
    folder, a file whose size and time agree is skipped unless `checksum` is set, and nothing is
    deleted unless `delete` is. The patterns in `exclude` are as in `.gitignore`. A copy that is
    newer than its plain file is a `WouldLoseError`, unless `force` is set. If some files fail, the
    others go on, and a `FolderError` is raised at the end.
    """
    given, flags = settled(credentials), (bool(delete), bool(checksum))
    how = _how(given, exclude, force, dry_run)
    return _summary(_native.sync(plain, encrypted, flags, how, options(given), progress))


def restore(
    encrypted: StrPath,
    plain: StrPath,
    paths: StrPath | Iterable[StrPath] | None = None,
    *,
    exclude: str | Iterable[str] = (),
    force: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Summary:
    """Decrypts a file or a folder into `plain`, or only `paths`, named from the folder's top.

    Files and links of the same names are replaced unless they are newer, and nothing outside
    `plain` is written. The other arguments, and failures, are as in `sync`.
    """
    only = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if paths is not None and not only:
        raise ValueError("paths is empty; to restore everything, leave it out")
    given = settled(credentials)
    how = _how(given, exclude, force, dry_run)
    return _summary(_native.restore(encrypted, plain, only, how, options(given), progress))


def ls(
    folder: StrPath,
    path: StrPath = ".",
    *,
    recursive: bool = False,
    **credentials: Unpack[Credentials],
) -> list[Entry]:
    """What is in a directory of an encrypted folder, in order. `path` is from the folder's top.

    If any entry has been removed, moved or put back, this raises a `FolderError` that names it.
    """
    entries, failures = _native.list_folder(folder, path, bool(recursive), options(credentials))
    if failures:
        raise FolderError(Summary({}, len(entries), (), dict(failures)))
    return [Entry(**entry) for entry in entries]
