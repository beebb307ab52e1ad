"""Encrypted files on anything that fsspec reaches: `bestiary::s3://bucket/name`."""

import contextlib
import functools
import io
import os
from typing import Any

import fsspec
from fsspec.implementations.chained import ChainedFileSystem

from . import _native
from ._credentials import Credentials, options, refuse_as_target
from ._errors import AuthenticationError
from ._files import EncryptedFile, Reading, Writing
from ._open import binary_mode, open_path
from ._remote import Ranges, Upload, fresh_info, is_local
from ._types import Unpack

__all__ = ["BestiaryFileSystem"]

# A passphrase remembers what it has stretched. fsspec makes a file system for each thread, and
# this lets them share one.
_passphrase = functools.lru_cache(maxsize=16)(_native.Passphrase)


class BestiaryFileSystem(ChainedFileSystem):
    """Shows the plaintext of another file system's bestiary files, and encrypts what is written.

    It takes the arguments in `bestiary.Credentials`, and `key_env`, the name of an environment
    variable that holds a key in hex. fsspec puts its arguments into pickles, so prefer `key_file`
    and `key_env`, which are read where and when a file is opened.
    """

    protocol = "bestiary"

    def __init__(
        self,
        fo: str | None = None,
        target_protocol: str | None = None,
        target_options: dict[str, Any] | None = None,
        fs: fsspec.AbstractFileSystem | None = None,
        key_env: str | None = None,
        **credentials: Unpack[Credentials],
    ) -> None:
        super().__init__()
        if key_env is not None and credentials.get("key") is not None:
            raise ValueError("give key or key_env, not both")
        self.fs = fs or fsspec.filesystem(target_protocol or "file", **(target_options or {}))
        self._key_env, self._credentials = key_env, credentials
        self.root_marker = self.fs.root_marker
        strip = type(self)._strip_protocol
        self._strip_protocol = lambda path: self.fs._strip_protocol(strip(path))  # type: ignore[method-assign]

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(item) for item in path]
        return os.fspath(path).removeprefix("bestiary::").removeprefix("bestiary://")

    def unstrip_protocol(self, name: str) -> str:
        return f"bestiary::{self.fs.unstrip_protocol(self._strip_protocol(name))}"

    def _options(self) -> _native.Options:
        given = self._credentials
        if self._key_env is not None:
            if self._key_env not in os.environ:
                raise ValueError("the environment variable that key_env names is not set")
            given = {**given, "key": os.environ[self._key_env]}
        return options(given, _passphrase)

    def _open(
        self, path: str, mode: str = "rb", autocommit: bool = True, **kwargs: Any
    ) -> EncryptedFile:
        path, mode, settings = self._strip_protocol(path), binary_mode(mode), self._options()
        if is_local(self.fs):
            if mode == "wb":
                refuse_as_target(path, self._credentials)
            if "r" not in mode and self.fs.auto_mkdir:
                self.fs.makedirs(self.fs._parent(path), exist_ok=True)
            if autocommit or mode == "rb":
                return open_path(path, mode, settings)
        if mode == "rb":
            size = fresh_info(self.fs, path)["size"]
            reader = _native.Reader.of_ranges((size, Ranges(self.fs, path, size)), settings)
            return Reading(reader, mode, path)
        if mode in ("ab", "r+b"):
            raise io.UnsupportedOperation(
                "only a local file can be changed in place, outside a transaction"
            )
        if mode == "xb" and self.fs.exists(path):
            raise FileExistsError(path)

        upload = Upload(
            self.fs, path, **({"block_size": size} if (size := kwargs.get("block_size")) else {})
        )
        try:
            stream = _native.Encryptor.to_function(upload.write, settings)
        except BaseException:
            upload.discard()
            raise
        if autocommit:
            return Writing(
                stream, mode, path, lambda done: upload.commit() if done else upload.discard()
            )
        return _Deferred(stream, mode, path, upload)

    def _describe(self, info: dict[str, Any]) -> dict[str, Any]:
        """Puts the plaintext's size in a file's details, by two small requests and no key."""
        if info["type"] == "directory" or not info["size"]:
            return info
        path, stored = info["name"], info["size"]
        with contextlib.suppress(AuthenticationError, FileNotFoundError, IsADirectoryError):
            if info.get("islink"):
                stored = self.fs.size(os.path.realpath(path))
            if found := _native.inspect((stored, Ranges(self.fs, path, stored))):
                return {**info, "size": found[0], "stored_size": stored, "version_id": found[1]}
        return info

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        """Our files have the plaintext's `size`, a `stored_size` and a `version_id`, unverified."""
        path = self._strip_protocol(path)
        self.fs.invalidate_cache(path)
        return self._describe(self.fs.info(path, **kwargs))

    def ls(self, path: str, detail: bool = True, **kwargs: Any) -> list[Any]:
        entries = self.fs.ls(self._strip_protocol(path), detail=detail, **kwargs)
        return [self._describe(entry) for entry in entries] if detail else list(entries)

    def ukey(self, path: str) -> str:
        """The version id, verified."""
        with self._open(path) as file:
            return str(file.version)

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **kwargs: Any
    ) -> bytes:
        """The plaintext, sliced as `data[start:end]` would be."""
        with self._open(path) as file:
            wanted = range(file.seek(0, io.SEEK_END))[start:end]
            file.seek(wanted.start)
            return file.read(len(wanted))


class _Deferred(Writing):
    """A file in a transaction. Closing it finishes the ciphertext, and commits nothing."""

    def __init__(self, stream: _native.Encryptor, mode: str, path: str, upload: Upload) -> None:
        super().__init__(stream, mode, path, lambda done: None if done else upload.discard())
        self._upload = upload

    def commit(self) -> None:
        self.close()
        self._upload.commit()

    def close(self) -> None:
        try:
            if self._unsaved:
                self._save()
        finally:
            super().discard()

    def discard(self) -> None:
        super().discard()
        self._upload.discard()


def _delegate(name: str, paths: int) -> None:
    """Leaves to the file system underneath a method whose first `paths` arguments are paths."""

    def method(self: BestiaryFileSystem, *args: Any, **kwargs: Any) -> Any:
        stripped = [self._strip_protocol(path) for path in args[:paths]]
        return getattr(self.fs, name)(*stripped, *args[paths:], **kwargs)

    method.__name__ = name
    setattr(BestiaryFileSystem, name, method)


for _name in (
    "exists",
    "isdir",
    "isfile",
    "mkdir",
    "makedirs",
    "rmdir",
    "rm",
    "rm_file",
    "created",
    "modified",
):
    _delegate(_name, 1)
for _name in ("cp_file", "mv"):
    _delegate(_name, 2)
