"""One large object, encrypted, decrypted or verified across a `dask.distributed` cluster.

**The workers and the scheduler receive the file key**, so the cluster must be as trusted as the
client, and use TLS unless it is all on this machine. They get the storage options too, but never a
key file, passphrase or identity. Each needs this package, and a way to both URLs.
"""

import contextlib
import dataclasses
import ipaddress
import os
import urllib.parse
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import distributed
import fsspec

from . import _native, _targets
from ._credentials import Credentials, options
from ._remote import fresh_info, identity, is_local, unwrapped
from ._types import Unpack

__all__ = ["decrypt", "encrypt", "verify"]

SEGMENT = _native.SEGMENT_LEN
# How often the target's assembly is tried, if late workers keep replacing its parts.
ASSEMBLIES = 4
# S3's limit, less room for the header, the root and the records' own bytes.
MAX_PART = 5 * 2**30 - 4 * SEGMENT


class _Place:
    """Where a URL leads."""

    def __init__(self, url: str, storage_options: dict[str, Any] | None) -> None:
        self.fs, self.path = unwrapped(*fsspec.core.url_to_fs(url, **(storage_options or {})))
        self.local_path = self.path if is_local(self.fs) else None
        if self.local_path and os.path.exists(self.path) and not os.path.isfile(self.path):
            raise ValueError(f"{self.path!r} is not a regular file")

    def identity(self) -> dict[str, Any]:
        path = os.path.realpath(self.path) if self.local_path else self.path
        return identity(fresh_info(self.fs, path))


class _Source(_Place):
    """One version of an object."""

    def __init__(self, url: str, storage_options: dict[str, Any] | None) -> None:
        super().__init__(url, storage_options)
        self._pinned = self.identity()
        if self._pinned.get("size") is None:
            raise ValueError("the source's size is not known")
        self.size: int = self._pinned["size"]

    def check_apart_from(self, place: _Place) -> None:
        if self.local_path and place.local_path:
            return _native.check_target(place.local_path, self.local_path, [])
        alike = (type(place.fs), place.path) == (type(self.fs), self.path)
        if alike and place.fs.exists(place.path) and place.identity() == self._pinned:
            raise ValueError("the target is the source too")

    def check(self) -> None:
        if self.identity() != self._pinned:
            raise OSError("the source changed while it was being read")

    def read(self, offset: int, length: int) -> bytes:
        if not hasattr(self.fs, "call_s3"):
            return bytes(self.fs.cat_file(self.path, start=offset, end=offset + length))
        self.fs.invalidate_cache(self.path)
        # An s3fs file asks for the ETag that it was opened at, so a part is all of one version.
        with self.fs.open(self.path, "rb", cache_type="none") as file:
            if file.details.get("ETag") != self._pinned.get("ETag"):
                raise OSError("the source changed while it was being read")
            file.seek(offset)
            return bytes(file.read(length))


@dataclasses.dataclass(repr=False)
class _Job:
    """What every task needs. It has no `repr`, since Dask logs a failed task's arguments."""

    source: _Source
    file: _native.SharedFile
    # The plaintext's length.
    size: int
    part_size: int
    # The source's version id, if it is encrypted.
    version: str | None = None

    @property
    def parts(self) -> int:
        return max(1, -(-self.size // self.part_size))

    def span(self, index: int) -> range:
        return range(self.size)[index * self.part_size : (index + 1) * self.part_size]

    def settings(self) -> _native.Options:
        # The cluster already runs a task for each core.
        return _native.Options(None, None, self.version).threads(1)

    def open(self) -> _native.Reader:
        return self.file.open((self.source.size, self.source.read), self.settings())


def _is_private(address: str) -> bool:
    """Whether nobody on the network can read what is sent to one of Dask's addresses."""
    url = urllib.parse.urlsplit(address if "://" in address else f"tcp://{address}")
    # `gateway` is Dask Gateway's name for TLS through its proxy.
    if url.scheme in ("tls", "wss", "gateway", "inproc") or url.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False


def _checked(client: distributed.Client | None, allow_insecure: bool) -> distributed.Client:
    """The client to use, unless the file key would cross a network in the clear."""
    client = client or distributed.get_client()
    if allow_insecure:
        return client
    # A scheduler that the client reaches on loopback may have workers elsewhere.
    connection: Any = client.scheduler
    for address in (connection.address, client.scheduler_info()["address"], *client.nthreads()):
        if not _is_private(address):
            raise ValueError(
                f"the file key would go unencrypted to {address!r}: use a cluster under TLS or on "
                "loopback, or if its network is safe, pass allow_insecure=True"
            )
    return client


def _part_size(size: int, wanted: int) -> int:
    """Whole segments, which are over S3's 5 MiB minimum, and enough to stay within its count."""
    if wanted < 1:
        raise ValueError("part_size must be positive")
    part_size = SEGMENT * max(-(-wanted // SEGMENT), -(-size // (SEGMENT * _targets.MAX_PARTS)))
    if part_size > MAX_PART:
        raise ValueError("a part would be larger than 5 GiB")
    return part_size


def _seal(job: _Job, index: int) -> tuple[bytes, bytes]:
    """A part's bytes, under fresh salts, and the salts of its indexes."""
    span = job.span(index)
    data = job.source.read(span.start, len(span)) if span else b""
    job.source.check()
    if len(data) != len(span):
        raise OSError("the source is shorter than its size")
    segments, salts = job.file.seal(span.start // SEGMENT, data, job.settings())
    return (job.file.header if index == 0 else b"") + segments, salts


def _encrypt_part(index: int, job: _Job, target: _targets.Target) -> tuple[Any, bytes]:
    data, salts = _seal(job, index)
    return target.put(index, data), salts


def _encrypt_last(index: int, job: _Job, target: _targets.Target, before: bytes) -> tuple[Any, str]:
    data, salts = _seal(job, index)
    root, version = job.file.root(job.size, before + salts)
    return target.put(index, data + root), version


def _decrypt_part(index: int, job: _Job, target: _targets.Target) -> Any:
    span = job.span(index)
    return target.put(index, job.open().read_at(span.start, len(span)))


def _gaps(index: int, job: _Job) -> list[tuple[int, int]]:
    span = job.span(index)
    return job.open().gaps(span.start, span.stop)


def _run(
    client: distributed.Client, task: Callable[..., Any], indexes: Iterable[int], *args: Any
) -> list[Any]:
    """The results that the client accepts. Those of any other attempt are never looked at."""
    futures = [client.submit(task, index, *args, pure=False) for index in indexes]
    try:
        return list(client.gather(futures))
    finally:
        client.cancel(futures)


@contextlib.contextmanager
def _target(
    source: _Source, place: _Place, overwrite: bool, private: bool
) -> Iterator[_targets.Target]:
    source.check_apart_from(place)
    target = _targets.start(place.fs, place.path, overwrite, private)
    try:
        yield target
    except BaseException:
        # The error that stopped the job matters more than one in cleaning up after it.
        with contextlib.suppress(Exception):
            target.clean()
        raise
    target.clean()


def _fill(
    target: _targets.Target, parts: int, store: Callable[[list[int]], dict[int, Any]]
) -> None:
    """Has `store` put the parts and return their names, and puts again any that get replaced."""
    names: dict[int, Any] = {}
    missing = list(range(parts))
    for _ in range(ASSEMBLIES):
        names |= store(missing)
        if not (missing := target.assemble([names[index] for index in range(parts)])):
            return
    raise OSError(f"parts of the upload were replaced {ASSEMBLIES} times before it was complete")


def _opened(
    url: str, storage_options: dict[str, Any] | None, part_size: int, settings: _native.Options
) -> _Job:
    source = _Source(url, storage_options)
    reader = _native.Reader.of_ranges((source.size, source.read), settings)
    return _Job(
        source,
        _native.SharedFile.of(reader),
        reader.size,
        _part_size(reader.size, part_size),
        reader.version,
    )


def encrypt(
    source_url: str,
    target_url: str,
    *,
    client: distributed.Client | None = None,
    storage_options: dict[str, Any] | None = None,
    target_options: dict[str, Any] | None = None,
    overwrite: bool = False,
    part_size: int = 4 * SEGMENT,
    allow_insecure: bool = False,
    **credentials: Unpack[Credentials],
) -> str:
    """Encrypts one object into an ordinary bestiary file, and returns its version id.

    `client` is by default the current one. `storage_options` go to fsspec for both URLs, unless the
    target has `target_options`. `part_size` is rounded up to whole segments of 16 MiB, and a task
    needs about four times that in memory. The target appears only when the job has succeeded, and
    replaces another only with `overwrite`. If the source changes meanwhile, the job fails.

    A cluster that is neither on loopback nor under TLS is refused without `allow_insecure`.
    """
    client, source = _checked(client, allow_insecure), _Source(source_url, storage_options)
    place = _Place(target_url, storage_options if target_options is None else target_options)
    file = _native.SharedFile.create(options(credentials, new=True, target=place.local_path))
    job = _Job(source, file, source.size, _part_size(source.size, part_size))
    last, version = job.parts - 1, ""
    salts: dict[int, bytes] = {}
    with _target(source, place, overwrite, False) as target:

        def store(indexes: list[int]) -> dict[int, Any]:
            nonlocal version
            names, others = {}, [index for index in indexes if index != last]
            accepted = _run(client, _encrypt_part, others, job, target)
            for index, result in zip(others, accepted, strict=True):
                names[index], salts[index] = result
            # The root joins the last part, and lists the salts of exactly the parts accepted. So
            # that part is made again whenever any other is.
            before = b"".join(salts[index] for index in range(last))
            [(names[last], version)] = _run(client, _encrypt_last, [last], job, target, before)
            source.check()
            return names

        _fill(target, job.parts, store)
    return version


def decrypt(
    source_url: str,
    target_url: str,
    *,
    client: distributed.Client | None = None,
    storage_options: dict[str, Any] | None = None,
    target_options: dict[str, Any] | None = None,
    overwrite: bool = False,
    part_size: int = 4 * SEGMENT,
    allow_insecure: bool = False,
    **credentials: Unpack[Credentials],
) -> str:
    """The inverse of `encrypt`, with the same arguments. Returns the version id that was read."""
    client = _checked(client, allow_insecure)
    place = _Place(target_url, storage_options if target_options is None else target_options)
    job = _opened(
        source_url, storage_options, part_size, options(credentials, target=place.local_path)
    )
    with _target(job.source, place, overwrite, True) as target:

        def store(indexes: list[int]) -> dict[int, Any]:
            names = _run(client, _decrypt_part, indexes, job, target)
            return dict(zip(indexes, names, strict=True))

        _fill(target, job.parts, store)
    return str(job.version)


def verify(
    url: str,
    *,
    client: distributed.Client | None = None,
    storage_options: dict[str, Any] | None = None,
    part_size: int = 4 * SEGMENT,
    allow_insecure: bool = False,
    **credentials: Unpack[Credentials],
) -> str:
    """Checks every byte, and returns the version id.

    If there is damage, the `AuthenticationError` names its ranges of plaintext.
    """
    client = _checked(client, allow_insecure)
    job = _opened(url, storage_options, part_size, options(credentials))
    found = _run(client, _gaps, range(job.parts), job)
    _native.check_gaps([gap for gaps in found for gap in gaps])
    return str(job.version)
