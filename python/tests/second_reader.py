"""A second reader of bestiary files, written from docs/format.md and docs/storage.md alone to show
that they are enough.

It reads suite 1 with a key or a passphrase, through a journal and a log if a crash has left them.
It skips age slots.
"""

from collections.abc import Collection

from second_format import Refused, Unsound, WrongKey
from second_recovery import Facts, Interrupted, decide
from second_side_files import DamagedLog, apply_frames

__all__ = ["DamagedLog", "Interrupted", "Refused", "Unsound", "WrongKey", "read"]


def read(
    data: bytes,
    *,
    journal: bytes | None = None,
    log: bytes | None = None,
    foreign: Collection[str] = (),
    key: bytes | None = None,
    passphrase: str | None = None,
    context: str | None = None,
) -> tuple[bytes, str | None]:
    """Return the content of a whole file, and its version id in hex.

    Content that a log's frames have changed has no version id. `foreign` has "journal" or "log" if
    that side file belongs neither to the file's owner nor to the user.
    """
    credentials = {"key": key, "passphrase": passphrase, "context": context}
    verdict = decide(Facts(data, journal, log, foreign, credentials))
    if verdict.refusal:
        raise verdict.refusal
    content = apply_frames(verdict.records.content(), verdict.frames)
    return content, None if verdict.frames else verdict.records.version
