"""The mount and `sync`, beside gocryptfs on the same disk. `docs/performance.md` has the method.

    python python/bench/mount.py [--write]

It works in the folder for temporary files, which needs 13 GiB.
"""

import contextlib
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

assert sys.platform == "linux"

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "target/release/bestiary"
MIB = 1 << 20
SIZE = 1024 * MIB
ROUNDS = 7
IN_ORDER = list(range(0, 5000 * 4096, 4096))

Daemon = subprocess.Popen[bytes]


def run(*arguments: str | Path) -> str:
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def evict(folder: str) -> None:
    """Drops a folder's files from the kernel's cache."""
    os.sync()
    for path in Path(folder).rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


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
        daemon.send_signal(signal.SIGINT)
        daemon.wait()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def write(name: str, size: int, piece: int, mode: str = "wb") -> None:
    block = os.urandom(piece)
    with open(name, mode, buffering=0) as file:
        for _ in range(size // piece):
            file.write(block)
        os.fsync(file.fileno())


def read(name: str) -> None:
    buffer = bytearray(MIB)
    with open(name, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def write_new(side: str, piece: int = MIB) -> float:
    Path(side, "big").unlink(missing_ok=True)
    os.sync()
    with mounted(side):
        return SIZE / 1e6 / seconds(lambda: write("mnt/big", SIZE, piece))


def overwrite(side: str) -> float:
    evict(side)
    with mounted(side):
        return SIZE / 1e6 / seconds(lambda: write("mnt/big", SIZE, MIB, "r+b"))


def prepare(side: str, is_cached: bool) -> None:
    if is_cached:
        read(f"{side}/big")
    else:
        evict(side)


def read_all(side: str, is_cached: bool) -> float:
    prepare(side, is_cached)
    with mounted(side):
        return SIZE / 1e6 / seconds(lambda: read("mnt/big"))


def offsets(count: int) -> list[int]:
    return random.Random(0).sample(range(0, SIZE, 4096), count)


def read_at_random(side: str, is_cached: bool) -> float:
    prepare(side, is_cached)
    places = offsets(5000)
    with mounted(side), open("mnt/big", "rb", buffering=0) as file:
        return len(places) / seconds(lambda: [os.pread(file.fileno(), 4096, at) for at in places])


def write_synced(side: str, places: list[int], is_cached: bool, until_unmounted: bool) -> float:
    os.sync()
    prepare(side, is_cached)
    block = os.urandom(4096)
    with mounted(side), open("mnt/big", "r+b", buffering=0) as file:
        start = time.perf_counter()
        for at in places:
            os.pwrite(file.fileno(), block, at)
            os.fsync(file.fileno())
        end = time.perf_counter()
    return len(places) / ((time.perf_counter() if until_unmounted else end) - start)


def small_files(side: str, by_sync: bool) -> float:
    shutil.rmtree(Path(side, "small"), ignore_errors=True)
    shutil.rmtree("synced", ignore_errors=True)
    os.sync()
    if side == "bestiary" and by_sync:
        return 5000 / seconds(lambda: run(COMMAND, "sync", "-k", "key", "small", "synced"))
    # Neither mount hears of `sync`, so ours is timed until it has committed and gone.
    with mounted(side):
        start = time.perf_counter()
        run("cp", "-a", "small", "mnt")
        os.sync()
        end = time.perf_counter()
    return 5000 / ((time.perf_counter() if side == "bestiary" else end) - start)


def peak_memory() -> float:
    """In MiB, while a 10 GiB file is written, read, and changed in many places."""
    with mounted("bestiary") as daemon:
        write("mnt/huge", 10 * SIZE, MIB)
        read("mnt/huge")
        with open("mnt/huge", "r+b", buffering=0) as file:
            for at in offsets(10_000):
                os.pwrite(file.fileno(), bytes(4096), 10 * at)
            os.fsync(file.fileno())
        status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


CASES: dict[str, Callable[[str], float]] = {
    "Write a new file in 4 KiB pieces, MB/s": lambda side: write_new(side, 4096),
    "Write a new file, MB/s": write_new,
    "Overwrite it, MB/s": overwrite,
    "Read it, MB/s": lambda side: read_all(side, False),
    "The same, ciphertext cached": lambda side: read_all(side, True),
    "Random 4 KiB reads a second": lambda side: read_at_random(side, False),
    "The same, with ciphertext cached": lambda side: read_at_random(side, True),
    "Synced 4 KiB writes a second, in order": lambda side: write_synced(
        side, IN_ORDER, False, True
    ),
    "The same at random": lambda side: write_synced(side, offsets(2000), False, False),
    "At random, ciphertext cached": lambda side: write_synced(side, offsets(2000), True, False),
    "At random, until unmounted": lambda side: write_synced(side, offsets(2000), False, True),
    "Small files a second, copied in": lambda side: small_files(side, False),
    "The same, ours by `bestiary sync`": lambda side: small_files(side, True),
}


def peer_version() -> str:
    """conda-forge's build does not know its own version, but its package does."""
    prefix = Path(shutil.which("gocryptfs") or sys.exit("gocryptfs is not on PATH")).parents[1]
    for package in prefix.glob("conda-meta/gocryptfs-*.json"):
        return package.name.split("-")[1]
    return run("gocryptfs", "-version").split()[1].strip("v;")


def measure() -> Iterator[str]:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    disk = run("findmnt", "--noheadings", "--output", "FSTYPE", "--target", ".").strip()
    peer = f"gocryptfs {peer_version()}"
    if [int(part) for part in re.findall(r"\d+", peer)[:2]] < [2, 6]:
        sys.exit(f"{peer} is on PATH, and 2.6 is needed")
    yield f"{model}, {os.cpu_count()} cores, {disk}. Peer: {peer}.\n"
    run(COMMAND, "keygen", "-o", "key")
    for folder in ("bestiary", "gocryptfs", "mnt"):
        os.mkdir(folder)
    run("gocryptfs", "-init", "-q", "-plaintextnames", "-scryptn=10", "-passfile=key", "gocryptfs")
    rng = random.Random(0)
    for n in range(5000):
        Path(f"small/{n % 50}").mkdir(parents=True, exist_ok=True)
        Path(f"small/{n % 50}/{n}").write_bytes(rng.randbytes(rng.randrange(100, 8000)))

    yield "| | bestiary | gocryptfs | Ratio |\n|---|--:|--:|--:|"
    for name, case in CASES.items():
        rounds = [(case("bestiary"), case("gocryptfs")) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |"
    yield f"\nWith a 10 GiB file, the mount's memory peaks at {peak_memory():.0f} MiB."


def main() -> None:
    subprocess.run(["cargo", "build", "--release", "-p", "bestiary-cli"], cwd=ROOT, check=True)
    section = ""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for line in measure():
            print(line, flush=True)
            section += line + "\n"
    if "--write" in sys.argv:
        page = ROOT / "docs/performance.md"
        markers = r"(?s)(?<=<!-- mount -->\n).*(?=<!-- /mount -->)"
        page.write_text(re.sub(markers, lambda _: section, page.read_text()))


if __name__ == "__main__":
    main()
