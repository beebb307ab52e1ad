"""Encrypted files on anything that fsspec reaches: `bestiary::s3://bucket/name`."""

import contextlib
import functools
import io
import os
import sys
from typing import Any, cast

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.implementations.chained import ChainedFileSystem
from fsspec.spec import _Cached

from . import _native
from ._credentials import Credentials, is_same_file, options, settled
from ._errors import AuthenticationError
from ._files import EncryptedFile, Reading, Writing
from ._open import as_text, binary_mode, open_path
from ._remote import Ranges, fresh_info, is_local, unwrapped, upload
from ._types import Unpack
from ._wrappers import Compressing, Deferred

__all__ = ["BestiaryFileSystem"]

# A passphrase remembers what it has stretched. fsspec makes a file system for each thread, and
# this lets them share one.
_passphrase = functools.lru_cache(maxsize=16)(_native.Passphrase)
# A cached passphrase may be locked by a thread that a forked child does not have.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_passphrase.cache_clear)


def _take_credentials(arguments: dict[str, Any]) -> Credentials:
    names = arguments.keys() & Credentials.__annotations__.keys()
    return cast(Credentials, {name: arguments.pop(name) for name in sorted(names)})


class _Settling(_Cached):
    """fsspec keeps the arguments of an instance, to find it again and to pickle it."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        # With the URL's path among them, each file would have an instance and a transaction.
        kwargs.pop("fo", None)
        credentials = settled(_take_credentials(kwargs))
        return super().__call__(*args, **kwargs, **credentials)


class BestiaryFileSystem(ChainedFileSystem, metaclass=_Settling):
    """Shows the plaintext of another file system's bestiary files, and encrypts what is written.

    It takes the arguments in `bestiary.Credentials`, and `key_env`, the name of an environment
    variable that holds a key in hex. fsspec puts its arguments into pickles, so prefer `key_file`
    and `key_env`, which are read where and when a file is opened.
    """

    protocol = "bestiary"

    def __init__(
        self,
        *,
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
        self._key_env, self._credentials = key_env, settled(credentials)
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

    def _options(self, overrides: Credentials, **purpose: Any) -> _native.Options:
        given: Credentials = {**self._credentials, **overrides}
        if self._key_env is not None and given.get("key") is None:
            if self._key_env not in os.environ:
                raise ValueError("the environment variable that key_env names is not set")
            given["key"] = os.environ[self._key_env]
        return options(given, passphrase=_passphrase, **purpose)

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: Any = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """As elsewhere in fsspec. It also takes credentials, in place of the file system's."""
        binary = binary_mode(mode)
        if binary == "rb":
            return super().open(path, mode, block_size, cache_options, compression, **kwargs)
        # fsspec's own wrappers would finish the file after an exception, or never finish it.
        text = {key: kwargs.pop(key) for key in ("encoding", "errors", "newline") if key in kwargs}
        compression = fsspec.core.get_compression(self._strip_protocol(path), compression)
        file = super().open(path, binary, block_size, cache_options, **kwargs)
        if compression is not None:
            file = Compressing(file, compr[compression])
        return file if "b" in mode else as_text(file, mode, **text)

    def _open(
        self, path: str, mode: str = "rb", autocommit: bool = True, **kwargs: Any
    ) -> EncryptedFile:
        (fs, path), mode = unwrapped(self.fs, self._strip_protocol(path)), binary_mode(mode)
        new = mode in ("wb", "xb")
        target = path if new and is_local(fs) else None
        settings = self._options(_take_credentials(kwargs), new=new, target=target)
        if is_local(fs):
            if "r" not in mode and fs.auto_mkdir:
                fs.makedirs(fs._parent(path), exist_ok=True)
            if autocommit or mode == "rb":
                return open_path(path, mode, settings)
        if mode == "rb":
            size = fresh_info(fs, path)["size"]
            return Reading(
                _native.Reader.of_ranges((size, Ranges(fs, path, size)), settings), mode, path
            )
        if not new:
            raise io.UnsupportedOperation(
                "only a local file can be changed in place, outside a transaction"
            )

        given = {name: value for name, value in kwargs.items() if value is not None}
        output = upload(fs, path, mode == "wb", **given)
        try:
            stream = _native.Encryptor.to_function(output.write, settings)
        except BaseException:
            output.discard()
            raise
        if autocommit:
            return Writing(
                stream, mode, path, lambda done: output.commit() if done else output.discard()
            )
        return Deferred(stream, mode, path, output)

    def get_file(
        self, rpath: str, lpath: Any, callback: Any = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        """Decrypts to a private local file, which appears only when it is complete.

        A cache would take part of a file for the whole.
        """
        if not isinstance(lpath, str | os.PathLike) or self.isdir(rpath):
            super().get_file(rpath, lpath, callback, **kwargs)
            return
        lpath, (fs, source) = (
            os.path.abspath(lpath),
            unwrapped(self.fs, self._strip_protocol(rpath)),
        )
        if is_local(fs) and is_same_file(source, lpath):
            raise ValueError("the target is the source too")
        credentials = settled(_take_credentials(kwargs))
        self._options(credentials, target=lpath)
        with self._open(rpath, "rb", True, **credentials) as file:
            callback.set_size(file.seek(0, io.SEEK_END))
            file.seek(0)
            os.makedirs(os.path.dirname(lpath), exist_ok=True)
            output = _native.AtomicFile(lpath, True, True)
            try:
                while piece := file.read(8 << 20):
                    callback.relative_update(output.write(piece))
                output.commit()
            finally:
                output.discard()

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
        with self._open(path, **kwargs) as file:
            wanted = range(file.seek(0, io.SEEK_END))[start:end]
            file.seek(wanted.start)
            return file.read(len(wanted))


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
