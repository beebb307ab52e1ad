"""The mount, beside gocryptfs on the same disk. `docs/performance.md` has the method.

    python python/bench/mount.py [--write]

It works in the folder for temporary files, which needs 13 GiB.
"""

import argparse
import contextlib
import functools
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from common import COMMAND, Case, machine, main, make_tree, run, seconds, table

assert sys.platform == "linux"

MIB = 1 << 20
SIZE = 1024 * MIB
FILES = 10_000
IN_ORDER = list(range(0, 5000 * 4096, 4096))
retired = itertools.count()

Daemon = subprocess.Popen[bytes]


def evict(folder: str) -> None:
    """Drops a folder's files from the kernel's cache."""
    os.sync()
    for path in Path(folder).rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def empty(side: str) -> None:
    """Starts a new encrypted folder, named after `side`."""
    if os.path.exists(side):
        # Removing many files would slow the next run, as ext4 passes over inodes just freed.
        for path in Path(side).rglob("*"):
            if path.stat().st_size > SIZE // 2:
                path.unlink()
        os.rename(side, f"retired{next(retired)}")
    os.mkdir(side)
    if side == "gocryptfs":
        run("gocryptfs", "-init", "-q", "-scryptn=10", "-passfile=key", side)


def unmount(daemon: Daemon) -> None:
    if daemon.poll() is None:
        run("fusermount3", "-u", "mnt")
    assert daemon.wait() == 0


@contextlib.contextmanager
def mounted(side: str) -> Iterator[Daemon]:
    """A new mount, at `mnt`, of the folder named after `side`."""
    ours = [str(COMMAND), "mount", "-k", "key"]
    arguments = ours if side == "bestiary" else ["gocryptfs", "-fg", "-q", "-passfile", "key"]
    daemon = subprocess.Popen([*arguments, side, "mnt"], stderr=subprocess.DEVNULL)
    try:
        while not os.path.ismount("mnt"):
            assert daemon.poll() is None, f"{side} did not mount"
            time.sleep(0.01)
        yield daemon
    finally:
        unmount(daemon)


def rate(side: str, amount: float, work: Callable[[], object]) -> float:
    """On a new mount, until that has ended and all is on the disk."""
    with mounted(side) as daemon:

        def whole() -> None:
            work()
            unmount(daemon)

        return amount / seconds(whole)


@functools.cache
def archive() -> str:
    """As in the sources of large programs, half of the files have under 5 KB."""
    make_tree("tree", FILES, lambda rng: min(rng.lognormvariate(8.5, 1.3), MIB))
    run("tar", "cf", "tree.tar", "tree")
    return os.path.abspath("tree.tar")


def unpack(side: str) -> float:
    name = archive()
    empty(side)
    return rate(side, FILES, lambda: run("tar", "xf", name, "-C", "mnt"))


def with_tree(side: str, *command: str) -> float:
    unpack(side)
    evict(side)
    return rate(side, FILES, lambda: run(*command))


def write(size: int, piece: int, mode: str = "wb") -> None:
    block = os.urandom(piece)
    with open("mnt/big", mode, buffering=0) as file:
        for _ in range(size // piece):
            file.write(block)


def read() -> None:
    buffer = bytearray(MIB)
    with open("mnt/big", "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def write_new(side: str, piece: int = MIB) -> float:
    empty(side)
    return rate(side, SIZE / 1e6, lambda: write(SIZE, piece))


def with_file(side: str, amount: float, work: Callable[[], object]) -> float:
    if not any(path.stat().st_size > SIZE for path in Path(side).rglob("*")):
        write_new(side)
    evict(side)
    return rate(side, amount, work)


def offsets(count: int) -> list[int]:
    return random.Random(0).sample(range(0, SIZE, 4096), count)


def read_at(places: list[int]) -> None:
    with open("mnt/big", "rb", buffering=0) as file:
        for at in places:
            os.pread(file.fileno(), 4096, at)


def write_at(places: list[int], is_synced: bool = False) -> None:
    block = os.urandom(4096)
    with open("mnt/big", "r+b", buffering=0) as file:
        for at in places:
            os.pwrite(file.fileno(), block, at)
            if is_synced:
                os.fsync(file.fileno())


def at_places(places: list[int], work: Callable[[list[int]], None]) -> Case:
    return lambda side: with_file(side, len(places), lambda: work(places))


def peak_memory(work: Callable[[], object]) -> float:
    """In MiB."""
    with mounted("bestiary") as daemon:
        work()
        status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def use_a_huge_file() -> None:
    write(10 * SIZE, MIB)
    read()
    write_at([10 * at for at in offsets(10_000)])
    os.unlink("mnt/big")


def use_many_files() -> None:
    make_tree("mnt/many", 200_000, lambda _: 100)
    run("tar", "cf", "/dev/zero", "mnt/many")


CASES: dict[str, Case] = {
    "Unpack a source tree, files a second": unpack,
    "Read the tree": lambda side: with_tree(side, "tar", "cf", "/dev/zero", "mnt/tree"),
    "Remove the tree": lambda side: with_tree(side, "rm", "-r", "mnt/tree"),
    "Write a large file, MB/s": write_new,
    "The same in 4 KiB pieces": lambda side: write_new(side, 4096),
    "Read the file": lambda side: with_file(side, SIZE / 1e6, read),
    "Overwrite it in place": lambda side: with_file(
        side, SIZE / 1e6, lambda: write(SIZE, MIB, "r+b")
    ),
    "Random 4 KiB reads a second": at_places(offsets(5000), read_at),
    "Random 4 KiB writes a second": at_places(offsets(5000), write_at),
    "Synced 4 KiB writes a second, in order": at_places(
        IN_ORDER, lambda places: write_at(places, True)
    ),
    "Synced, at random": at_places(offsets(2000), lambda places: write_at(places, True)),
}


def peer_version() -> str:
    """conda-forge's build does not know its own version, but its package does."""
    prefix = Path(shutil.which("gocryptfs") or sys.exit("gocryptfs is not on PATH")).parents[1]
    for package in prefix.glob("conda-meta/gocryptfs-*.json"):
        return package.name.split("-")[1]
    return run("gocryptfs", "-version").split()[1].strip("v;")


def measure(given: argparse.Namespace) -> Iterator[str]:
    peer = f"gocryptfs {peer_version()}"
    if [int(part) for part in re.findall(r"\d+", peer)[:2]] < [2, 6]:
        sys.exit(f"{peer} is on PATH, and 2.6 is needed")
    yield f"{machine()}. Peer: {peer}.\n"
    os.mkdir("mnt")
    yield from table(CASES, "gocryptfs", given)
    if not given.only:
        empty("bestiary")
        huge, many = peak_memory(use_a_huge_file), peak_memory(use_many_files)
        yield (
            f"\nThe mount's memory peaks at {huge:.0f} MiB with a file of 10 GiB, and at "
            f"{many:.0f} MiB with 200,000 files."
        )


if __name__ == "__main__":
    main("mount", measure)
