"""Encrypted files on anything that fsspec reaches: `bestiary::s3://bucket/name`."""

import contextlib
import functools
import io
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any, cast

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.implementations.chained import ChainedFileSystem
from fsspec.spec import _Cached
from fsspec.utils import read_block

from . import _alien, _native
from ._base import EncryptedFile
from ._copy import open_copy
from ._credentials import Credentials, options, settled
from ._errors import AuthenticationError, BestiaryError
from ._files import Writing
from ._open import as_text, binary_mode, open_path
from ._remote import (
    Ranges,
    forget,
    is_local,
    open_remote,
    protocols,
    unwrapped,
    upload,
    which_version,
)
from ._types import Unpack
from ._wrappers import Compressing, Deferred

__all__ = ["BestiaryFileSystem"]

# A passphrase remembers what it has stretched. fsspec makes a file system for each thread, and
# this lets them share one.
_passphrase = functools.lru_cache(maxsize=16)(_native.Passphrase)
# A cached passphrase may be locked by a thread that a forked child does not have.
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_passphrase.cache_clear)


# What a local file may need beside it, after a crash or while it is being changed.
_SIDE_FILES = (_native.JOURNAL_SUFFIX, _native.LOG_SUFFIX)

# Options that callers may give to any file system. Ours is synchronous, and keeps no listings.
_STANDARD_OPTIONS = (
    "asynchronous",
    "loop",
    "batch_size",
    "use_listings_cache",
    "listings_expiry_time",
    "max_paths",
)


def _take_credentials(arguments: dict[str, Any]) -> Credentials:
    names = arguments.keys() & Credentials.__annotations__.keys()
    return cast(Credentials, {name: arguments.pop(name) for name in sorted(names)})


class _Settling(_Cached):
    """fsspec keeps the arguments of an instance, to find it again and to pickle it."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        # With the URL's path among them, each file would have an instance and a transaction.
        kwargs.pop("fo", None)
        for name in _STANDARD_OPTIONS:
            kwargs.pop(name, None)
        credentials = settled(_take_credentials(kwargs))
        return super().__call__(*args, **kwargs, **credentials)


class BestiaryFileSystem(ChainedFileSystem, metaclass=_Settling):
    """Shows the plaintext of another file system's bestiary files, and encrypts what is written.

    It takes the arguments in `bestiary.Credentials`, and `key_env`, the name of an environment
    variable that holds a key in hex. fsspec puts its arguments into pickles, so prefer `key_file`
    and `key_env`, which are read where and when a file is opened.
    """

    protocol: str | tuple[str, ...] = "bestiary"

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
        # DuckDB sends us only the URLs that start with one of these and `://`.
        self.protocol = ("bestiary", *(f"bestiary::{name}" for name in protocols(self.fs)))
        self._strip_protocol = self._inner_path  # type: ignore[method-assign]

    def _inner_path(self, path: Any) -> Any:
        """A path, or a list of them, as the file system underneath writes it."""
        if isinstance(path, list):
            return [self._inner_path(item) for item in path]
        return self.fs._strip_protocol(type(self)._strip_protocol(path))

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
            with _alien.call():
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
        if mode != "rb" and kwargs.get("version_id") is not None:
            raise ValueError("one of an object's versions can only be read")
        new = mode[0] in "wx"
        target = path if new and is_local(fs) else None
        settings = self._options(_take_credentials(kwargs), new=new, target=target)
        if is_local(fs):
            if "r" not in mode and fs.auto_mkdir:
                fs.makedirs(fs._parent(path), exist_ok=True)
            if autocommit or mode == "rb":
                return open_path(path, mode, settings)
        if mode == "rb":
            return open_remote(fs, path, settings, kwargs.get("version_id"))

        given = {name: value for name, value in kwargs.items() if value is not None}
        if mode not in ("wb", "xb"):
            if not autocommit:
                raise io.UnsupportedOperation("a file cannot be changed inside a transaction")
            return open_copy(fs, path, mode, settings, given)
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
        if is_local(fs):
            _native.check_target(lpath, source, [])
        credentials = settled(_take_credentials(kwargs))
        self._options(credentials, target=lpath)
        with self._open(
            rpath, "rb", True, version_id=kwargs.get("version_id"), **credentials
        ) as file:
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

    def _describe(self, info: dict[str, Any], version_id: str | None = None) -> dict[str, Any]:
        """Puts the plaintext's size in a file's details, by two small requests and no key."""
        if info.get("type") == "directory" or not info.get("size"):
            return info
        path, stored = info["name"], info["size"]
        with contextlib.suppress(AuthenticationError, FileNotFoundError, IsADirectoryError):
            if info.get("islink"):
                stored = self.fs.size(os.path.realpath(path))
            found = _native.inspect(
                (stored, Ranges(self.fs, path, stored, **which_version(version_id)))
            )
            if found["version"] and not found["in_update"]:
                size, version = found["size"], found["version"]
                return {**info, "size": size, "stored_size": stored, "version_id": version}
        return info

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        """Our files have the plaintext's `size`, a `stored_size` and a `version_id`, unverified."""
        path = self._strip_protocol(path)
        with _alien.call():
            forget(self.fs, path)
            return self._describe(self.fs.info(path, **kwargs), kwargs.get("version_id"))

    def ls(self, path: str, detail: bool = True, **kwargs: Any) -> list[Any]:
        entries = self.fs.ls(self._strip_protocol(path), detail=detail, **kwargs)
        return [self._listed(entry) for entry in entries] if detail else list(entries)

    def _listed(self, entry: dict[str, Any]) -> dict[str, Any]:
        """One entry's details, or those stored if it cannot be read. Reading it will then raise.

        fsspec takes a listing that fails for an empty folder, so every other file would vanish.
        """
        try:
            return self._describe(entry)
        except Exception:
            # Not every file system raises OSError: FTP has errors of its own.
            return entry

    def _search(self, search: Callable[..., Any], path: str, detail: bool, **kwargs: Any) -> Any:
        """Leaves a search to the file system underneath, so that names alone fetch no content."""
        # A separator at the end asks for folders only, and stripping the protocol may drop it.
        inner = self._strip_protocol(path)
        if os.fspath(path).endswith("/") and not inner.endswith("/"):
            inner += "/"
        found = search(inner, detail=detail, **kwargs)
        return {name: self._listed(entry) for name, entry in found.items()} if detail else found

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        return self._search(
            self.fs.find,
            self._strip_protocol(path),
            detail,
            maxdepth=maxdepth,
            withdirs=withdirs,
            **kwargs,
        )

    def glob(
        self, path: str, maxdepth: int | None = None, detail: bool = False, **kwargs: Any
    ) -> Any:
        return self._search(self.fs.glob, path, detail, maxdepth=maxdepth, **kwargs)

    def walk(self, path: str, *args: Any, **kwargs: Any) -> Any:
        walk = super().walk if kwargs.get("detail") else self.fs.walk
        return walk(self._strip_protocol(path), *args, **kwargs)

    def invalidate_cache(self, path: str | None = None) -> None:
        self.fs.invalidate_cache(None if path is None else self._strip_protocol(path))

    def read_block(
        self, fn: str, offset: int, length: int | None, delimiter: bytes | None = None
    ) -> bytes:
        """As elsewhere in fsspec, whose own needs a `size` that Python's file objects lack."""
        with self._open(fn) as file:
            rest = max(0, file.seek(0, io.SEEK_END) - offset)
            return bytes(
                read_block(file, offset, rest if length is None else min(length, rest), delimiter)
            )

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

    def cp_file(self, path1: str, path2: str, **kwargs: Any) -> None:
        """Copies the ciphertext. Changes in a local file's log go with it."""
        source, target = self._strip_protocol(path1), self._strip_protocol(path2)
        # The copy of a folder lists logs too, which are gone once their files have been copied.
        if source.endswith(_SIDE_FILES) and not self.fs.exists(source):
            return
        left = self._side_files(source)
        self.fs.cp_file(source, target, **kwargs)
        for ending, side_file in left.items():
            shutil.copyfile(side_file, self._local_file(target, source) + ending)

    def mv(self, path1: Any, path2: Any, *args: Any, **kwargs: Any) -> None:
        """Moves the ciphertext. Changes in a local file's log go with it."""
        source, target = self._strip_protocol(path1), self._strip_protocol(path2)
        is_one_file = isinstance(source, str) and not os.path.islink(unwrapped(self.fs, source)[1])
        left = self._side_files(source) if is_one_file else {}
        self.fs.mv(source, target, *args, **kwargs)
        for ending, side_file in left.items():
            shutil.move(side_file, self._local_file(target, source) + ending)

    def _local_file(self, target: str, source: str) -> str:
        """Where `source` has gone, given that `target` may be a folder."""
        path = unwrapped(self.fs, target)[1]
        is_folder = os.path.isdir(path)
        return os.path.realpath(os.path.join(path, os.path.basename(source)) if is_folder else path)

    def _side_files(self, path: str) -> dict[str, str]:
        """Has a local file take in its log and journal. Returns any that remain, by their endings.

        They remain if the file cannot be written, or not with our credentials. While a writer has
        them in use, this fails as reading does.
        """
        fs, path = unwrapped(self.fs, path)

        def found() -> dict[str, str]:
            names = {ending: os.path.realpath(path) + ending for ending in _SIDE_FILES}
            return {ending: name for ending, name in names.items() if os.path.isfile(name)}

        if not is_local(fs) or not os.path.isfile(path) or not found():
            return {}
        with contextlib.suppress(BestiaryError, ValueError):
            _native.Reader.of_path(path, self._options({})).close()
        return found()


def _delegate(name: str) -> None:
    """Leaves to the file system underneath a method whose first argument is a path."""

    def method(self: BestiaryFileSystem, *args: Any, **kwargs: Any) -> Any:
        stripped = [self._strip_protocol(path) for path in args[:1]]
        return getattr(self.fs, name)(*stripped, *args[1:], **kwargs)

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
    _delegate(_name)
