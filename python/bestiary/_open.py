"""`bestiary.open`."""

import io
import os
import threading
from typing import IO, Any, Literal, overload

from . import _native
from ._base import EncryptedFile
from ._credentials import Credentials, options
from ._draft import open_draft
from ._files import Editing, Reading, Streaming, Writing
from ._text import EncryptedTextFile
from ._types import StrPath, Unpack

MODES = ("rb", "wb", "xb", "ab", "r+b", "w+b", "x+b", "a+b")


def binary_mode(mode: str) -> str:
    """The one of `MODES` that `mode` is, or that lies under it."""
    letters = sorted(mode.replace("t", "b") if "b" in mode or "t" in mode else mode + "b")
    for known in MODES:
        if letters == sorted(known):
            return known
    raise ValueError(f"invalid mode {mode!r}: use r, w, x or a, with any of + and b or t")


def open_path(path: StrPath, mode: str, settings: _native.Options) -> EncryptedFile:
    name = os.fspath(path)
    if mode == "rb":
        if os.path.exists(path) and not os.path.isfile(path):
            # A FIFO is read as a stream, which closes it afterwards. For a directory, `FileIO`
            # raises the right error.
            return open_object(io.FileIO(path), mode, settings)
        return Reading(_native.Reader.of_path(path, settings), mode, name)
    if mode in ("ab", "a+b"):
        return Editing(_native.Editor(path, settings, create=True), mode, name)
    if mode in ("w+b", "x+b"):
        return open_draft(name, mode, settings)
    if mode == "r+b":
        return Editing(_native.Editor(path, settings), mode, name)
    return Writing(_native.Encryptor.to_path(path, mode == "wb", settings), mode, name)


def _open_in_folder(top: str, path: str, mode: str, settings: _native.Options) -> EncryptedFile:
    if mode != "rb":
        raise io.UnsupportedOperation("a file in a folder is changed by sync, or in a mount")
    return Reading(_native.Reader.in_folder(top, path, settings), mode, os.path.join(top, path))


def open_object(file: Any, mode: str, settings: _native.Options) -> EncryptedFile:
    name = getattr(file, "name", None)
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file must be open in a binary mode")
    if mode not in ("rb", "wb", "xb"):
        raise io.UnsupportedOperation("changing a file in place needs its path, for the journal")
    if mode != "rb":

        def write(data: bytes) -> None:
            # A raw file may take less than it is given.
            while (written := file.write(data)) is not None and written < len(data):
                data = data[written:]
            if written is None and isinstance(file, io.RawIOBase):
                raise BlockingIOError("the file must be in blocking mode")

        flush = getattr(file, "flush", lambda: None)
        stream = _native.Encryptor.to_function(write, settings)
        return Writing(stream, mode, name, lambda finished: finished and flush())
    if not getattr(file, "seekable", lambda: False)():
        return Streaming(_native.Decryptor(file.read, settings), name)

    start, lock = file.tell(), threading.Lock()
    file.seek(0, io.SEEK_END)

    def read_range(offset: int, length: int) -> bytes:
        with lock:
            file.seek(start + offset)
            data = bytes(file.read(length))
            while len(data) < length and (more := file.read(length - len(data))):
                data += more
            return data

    return Reading(
        _native.Reader.of_ranges((max(0, file.tell() - start), read_range), settings), mode, name
    )


def as_text(file: EncryptedFile, mode: str, **text_options: Any) -> EncryptedTextFile:
    try:
        return EncryptedTextFile(file, mode, **text_options)
    except BaseException:
        file.discard()
        raise


@overload
def open(
    file: StrPath | IO[bytes] | io.IOBase,
    mode: Literal[
        "rb", "wb", "xb", "ab", "r+b", "rb+", "w+b", "wb+", "x+b", "xb+", "a+b", "ab+"
    ] = "rb",
    *,
    path: StrPath | None = None,
    **credentials: Unpack[Credentials],
) -> EncryptedFile: ...
@overload
def open(
    file: StrPath | IO[bytes] | io.IOBase,
    mode: Literal["r", "w", "x", "a", "r+", "rt", "wt", "xt", "at", "r+t", "rt+", "w+", "x+", "a+"],
    *,
    path: StrPath | None = None,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **credentials: Unpack[Credentials],
) -> EncryptedTextFile: ...
@overload
def open(
    file: StrPath | IO[bytes] | io.IOBase,
    mode: str,
    *,
    path: StrPath | None = None,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **credentials: Unpack[Credentials],
) -> EncryptedFile | EncryptedTextFile: ...
def open(
    file: StrPath | IO[bytes] | io.IOBase,
    mode: str = "rb",
    *,
    path: StrPath | None = None,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **credentials: Unpack[Credentials],
) -> EncryptedFile | EncryptedTextFile:
    """Opens an encrypted file as a file object. `Credentials` lists the other arguments.

    `mode` is `rb`, `wb`, `xb` or `ab`, perhaps with `+`; without the `b` it is text, in UTF-8
    unless `encoding` says otherwise. What is written becomes visible all at once, when the file is
    closed, and in mode `a` at each `flush`. An exception inside `with` commits nothing more.

    `file` is a path, or for reading and writing anew a binary file object, which is left open.
    A path is locked while it is open: shared to read it, and exclusively to change it.

    With `path`, `file` is an encrypted folder, and that is the file to read, named from its top.
    """
    binary, is_text = binary_mode(mode), "b" not in mode
    if not is_text and (encoding, errors, newline) != (None, None, None):
        raise ValueError("a binary mode takes no encoding, errors or newline")
    new = binary[0] in "wx"
    if isinstance(file, str | bytes | os.PathLike):
        name = os.fsdecode(file)
        settings = options(credentials, new=new, target=name if new else None)
        opened = (
            open_path(name, binary, settings)
            if path is None
            else _open_in_folder(name, os.fsdecode(path), binary, settings)
        )
    elif path is not None:
        raise TypeError("with path, the file must be the path of an encrypted folder")
    elif hasattr(file, "read" if "r" in binary else "write"):
        opened = open_object(file, binary, options(credentials, new=new))
    else:
        raise TypeError(f"expected a path or a binary file object, not {type(file).__name__}")
    if not is_text:
        return opened
    return as_text(opened, mode, encoding=encoding or "utf-8", errors=errors, newline=newline)
