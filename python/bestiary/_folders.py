"""Keeping an encrypted copy of a file or a folder, and bringing it back."""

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


class FolderError(BestiaryError):
    """Some paths in a folder failed, and all the others were done. `summary` says which."""

    __module__ = "bestiary"

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return describe([f"{path!r}: {error}" for path, error in self.summary.failures.items()])


def _summary(found: dict[str, Any]) -> Summary:
    summary = Summary(
        dict(found["changes"]), found["unchanged"], tuple(found["special"]), dict(found["failures"])
    )
    if summary.failures:
        raise FolderError(summary)
    return summary


def sync(
    plain: StrPath,
    encrypted: StrPath,
    *,
    delete: bool = False,
    checksum: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Summary:
    """Makes an encrypted file or folder match a plain one, and creates it if need be.

    Names, sizes, times, permissions and symbolic links are not hidden. Only the records that differ
    are rewritten. In a folder, a file whose size and time agree is skipped unless `checksum` is
    set, and nothing is deleted unless `delete` is. If some files fail, the others go on, and a
    `FolderError` is raised at the end.
    """
    given, flags = settled(credentials), (bool(delete), bool(checksum), bool(dry_run))
    return _summary(
        _native.sync(plain, encrypted, flags, files_of(given), options(given), progress)
    )


def restore(
    encrypted: StrPath,
    plain: StrPath,
    paths: StrPath | Iterable[StrPath] | None = None,
    *,
    progress: Progress | None = None,
    **credentials: Unpack[Credentials],
) -> Summary:
    """Decrypts a file or a folder into `plain`, or only `paths`, named from the folder's top.

    Files and links of the same names are replaced, and nothing outside `plain` is written. Failures
    are as in `sync`.
    """
    only = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if paths is not None and not only:
        raise ValueError("paths is empty; to restore everything, leave it out")
    given = settled(credentials)
    return _summary(
        _native.restore(encrypted, plain, only, files_of(given), options(given), progress)
    )
