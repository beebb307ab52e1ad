"""A target that workers write in parts, and that the client assembles.

A worker that is presumed lost may still be writing, so the target is made only of the attempts that
the client has accepted. In a folder, each attempt has a name of its own. On S3, a late attempt
replaces the accepted one; the completion then fails, since it lists ETags, and the part is redone.
"""

import base64
import contextlib
import os
import shutil
import uuid
import zlib
from typing import Any, Protocol

from fsspec import AbstractFileSystem

from . import _native
from ._remote import is_local, naming_a_conflict, refuse_existing, upload

# S3's limit.
MAX_PARTS = 10_000


class Target(Protocol):
    def put(self, index: int, data: bytes) -> Any:
        """On a worker: stores one attempt at a part, and returns its name."""

    def assemble(self, names: list[Any]) -> list[int]:
        """On the client: makes the target out of these parts, or returns those to be done again."""

    def clean(self) -> None:
        """On the client: removes all that is not the finished target."""


def start(fs: AbstractFileSystem, path: str, overwrite: bool, private: bool) -> Target:
    if not overwrite:
        refuse_existing(fs, path)
    return (
        Multipart(fs, path, overwrite)
        if hasattr(fs, "call_s3")
        else Folder(fs, path, overwrite, private)
    )


def _attempt(part: dict[str, Any]) -> tuple[int, str]:
    """What tells one attempt at a part from another. Not every store quotes its ETags."""
    return part["PartNumber"], part["ETag"].strip('"')


class Multipart:
    """An S3 multipart upload. Its parts have consecutive numbers, which some buckets demand."""

    def __init__(self, fs: AbstractFileSystem, path: str, overwrite: bool) -> None:
        self._fs, self._path, self._overwrite, self._done = fs, path, overwrite, False
        bucket, key, _ = fs.split_path(path)
        # By default botocore gives each part a CRC32, and S3 wants to be told that at the start.
        config = fs.s3.meta.config
        adds_crc = getattr(config, "request_checksum_calculation", None) == "when_supported"
        algorithm = fs.s3_additional_kwargs.get("ChecksumAlgorithm", "CRC32" if adds_crc else None)
        self._checksum = f"Checksum{algorithm}"
        declared = {"ChecksumAlgorithm": algorithm} if algorithm else {}
        reply = fs.call_s3("create_multipart_upload", Bucket=bucket, Key=key, **declared)
        self._upload = {"Bucket": bucket, "Key": key, "UploadId": reply["UploadId"]}

    def put(self, index: int, data: bytes) -> dict[str, Any]:
        part: dict[str, Any] = {"PartNumber": index + 1}
        if self._checksum == "ChecksumCRC32":
            # The completion must repeat it, and not every store sends it back.
            part[self._checksum] = base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()
        reply = self._fs.call_s3("upload_part", Body=data, **part, **self._upload)
        return {name: reply[name] for name in ("ETag", self._checksum) if name in reply} | part

    def _replaced(self, names: list[Any]) -> list[int]:
        held: set[tuple[int, str]] = set()
        page: dict[str, Any] = {"IsTruncated": True, "NextPartNumberMarker": 0}
        while page.get("IsTruncated"):
            after = page["NextPartNumberMarker"]
            page = self._fs.call_s3("list_parts", PartNumberMarker=after, **self._upload)
            held.update(map(_attempt, page.get("Parts", [])))
        return [index for index, part in enumerate(names) if _attempt(part) not in held]

    def assemble(self, names: list[Any]) -> list[int]:
        condition = {} if self._overwrite else {"IfNoneMatch": "*"}
        try:
            with naming_a_conflict(self._fs, self._path, self._overwrite):
                self._fs.call_s3(
                    "complete_multipart_upload",
                    MultipartUpload={"Parts": names},
                    **condition,
                    **self._upload,
                )
        except FileExistsError:
            raise
        except OSError:
            with contextlib.suppress(OSError):
                if replaced := self._replaced(names):
                    return replaced
            raise
        self._done = True
        self._fs.invalidate_cache(self._path)
        return []

    def clean(self) -> None:
        if not self._done:
            self._fs.call_s3("abort_multipart_upload", **self._upload)


class Folder:
    """Parts as files in a folder beside the target, which the client joins."""

    def __init__(self, fs: AbstractFileSystem, path: str, overwrite: bool, private: bool) -> None:
        self._fs, self._overwrite, self._private = fs, overwrite, private
        self._path = os.path.realpath(path) if is_local(fs) else path
        # The parts may be plaintext, so those of a client that was killed go at the next job.
        self._temporary = _native.Temporary(os.path.dirname(self._path)) if is_local(fs) else None
        if self._temporary:
            self._folder = self._temporary.path
            os.mkdir(self._folder, 0o700)
        else:
            self._folder = f"{fs._parent(self._path)}/.bestiary-{uuid.uuid4().hex}.parts"
            fs.makedirs(self._folder, exist_ok=True)

    def __getstate__(self) -> dict[str, Any]:
        """The folder is the client's alone to keep or remove."""
        return vars(self) | {"_temporary": None}

    def put(self, index: int, data: bytes) -> str:
        name = f"{self._folder}/{index}-{uuid.uuid4().hex}"
        if is_local(self._fs):
            # Unlike fsspec's, this cannot bring back a folder that has been cleaned away.
            with open(name, "xb") as file:
                file.write(data)
        else:
            self._fs.pipe_file(name, data)
        return name

    def assemble(self, names: list[Any]) -> list[int]:
        whole = upload(self._fs, self._path, self._overwrite, self._private)
        try:
            for name in names:
                with self._fs.open(name, "rb") as part:
                    shutil.copyfileobj(part, whole, 8 << 20)
                self._fs.rm_file(name)
            whole.commit()
        finally:
            whole.discard()
        return []

    def clean(self) -> None:
        folder = self._folder
        if self._temporary:
            # Moved first, so that a worker that is still running cannot add to it.
            folder = f"{folder.removesuffix('.tmp')}-gone.tmp"
            os.rename(self._folder, folder)
        with contextlib.suppress(FileNotFoundError):
            self._fs.invalidate_cache(folder)
            self._fs.rm(folder, recursive=True)
        if self._temporary:
            self._temporary.close()
