"""A target that workers write in parts, and that the client assembles.

A worker that is presumed lost may still be writing. So no two attempts at a part share a place, and
the target is made only of the parts that the client has accepted.
"""

import contextlib
import os
import shutil
import uuid
from typing import Any, Protocol

import distributed
from fsspec import AbstractFileSystem

from ._remote import is_local, naming_a_conflict, refuse_existing, upload

# S3 numbers parts from 1 to 10,000, and each part of ours gets a number for every attempt.
ATTEMPTS = 4
MAX_PARTS = 10_000 // ATTEMPTS


class Target(Protocol):
    def put(self, index: int, data: bytes) -> Any:
        """On a worker: stores one attempt at a part, and returns its name."""

    def assemble(self, names: list[Any]) -> None:
        """On the client: makes the target out of these parts."""

    def clean(self, client: distributed.Client) -> None:
        """On the client: removes all that is not the finished target."""


def start(fs: AbstractFileSystem, path: str, overwrite: bool, private: bool) -> Target:
    if not overwrite:
        refuse_existing(fs, path)
    return (
        Multipart(fs, path, overwrite)
        if hasattr(fs, "call_s3")
        else Folder(fs, path, overwrite, private)
    )


def _next_attempt(job: str, index: int, dask_scheduler: Any) -> int:
    """Runs on the scheduler, which alone sees every attempt, its own repeats included."""
    key = ["bestiary", job, index]
    attempt: int = dask_scheduler.get_metadata(key, default=0)
    dask_scheduler.set_metadata(key, attempt + 1)
    return attempt


def _forget(job: str, dask_scheduler: Any) -> None:
    dask_scheduler.get_metadata(["bestiary"], default={}).pop(job, None)


class Multipart:
    """An S3 multipart upload. Part numbers need only rise, so the unused ones are left out."""

    def __init__(self, fs: AbstractFileSystem, path: str, overwrite: bool) -> None:
        self._overwrite = overwrite
        bucket, key, _ = fs.split_path(path)
        self._fs, self._path, self._done = fs, path, False
        reply = fs.call_s3("create_multipart_upload", Bucket=bucket, Key=key)
        self._upload = {"Bucket": bucket, "Key": key, "UploadId": reply["UploadId"]}

    def put(self, index: int, data: bytes) -> dict[str, Any]:
        attempt = distributed.get_client().run_on_scheduler(
            _next_attempt, self._upload["UploadId"], index
        )
        if attempt >= ATTEMPTS:
            raise OSError(f"part {index} was lost {ATTEMPTS} times")
        number = 1 + index * ATTEMPTS + attempt
        reply = self._fs.call_s3("upload_part", PartNumber=number, Body=data, **self._upload)
        return {"PartNumber": number, "ETag": reply["ETag"]}

    def assemble(self, names: list[Any]) -> None:
        condition = {} if self._overwrite else {"IfNoneMatch": "*"}
        with naming_a_conflict(self._fs, self._path, self._overwrite):
            self._fs.call_s3(
                "complete_multipart_upload",
                MultipartUpload={"Parts": names},
                **condition,
                **self._upload,
            )
        self._done = True
        self._fs.invalidate_cache(self._path)

    def clean(self, client: distributed.Client) -> None:
        try:
            if not self._done:
                self._fs.call_s3("abort_multipart_upload", **self._upload)
        finally:
            client.run_on_scheduler(_forget, self._upload["UploadId"])


class Folder:
    """Parts as files in a folder beside the target, which the client joins."""

    def __init__(self, fs: AbstractFileSystem, path: str, overwrite: bool, private: bool) -> None:
        self._fs, self._overwrite, self._private = fs, overwrite, private
        self._path = os.path.realpath(path) if is_local(fs) else path
        self._folder = f"{fs._parent(self._path)}/.bestiary-{uuid.uuid4().hex}.parts"
        if is_local(fs):
            os.mkdir(self._folder, 0o700)
        else:
            fs.makedirs(self._folder, exist_ok=True)

    def put(self, index: int, data: bytes) -> str:
        name = f"{self._folder}/{index}-{uuid.uuid4().hex}"
        if is_local(self._fs):
            # Unlike fsspec's, this cannot bring back a folder that has been cleaned away.
            with open(name, "xb") as file:
                file.write(data)
        else:
            self._fs.pipe_file(name, data)
        return name

    def assemble(self, names: list[Any]) -> None:
        whole = upload(self._fs, self._path, self._overwrite, self._private)
        try:
            for name in names:
                with self._fs.open(name, "rb") as part:
                    shutil.copyfileobj(part, whole, 8 << 20)
                self._fs.rm_file(name)
            whole.commit()
        finally:
            whole.discard()

    def clean(self, client: distributed.Client) -> None:
        folder = self._folder
        if is_local(self._fs):
            # Moved first, so that a worker that is still running cannot add to it.
            folder = f"{self._folder}.gone"
            os.rename(self._folder, folder)
        with contextlib.suppress(FileNotFoundError):
            self._fs.invalidate_cache(folder)
            self._fs.rm(folder, recursive=True)
