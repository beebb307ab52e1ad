"""The Python package against its peers. docs/performance.md has the method, and the last results.

pip install '.[fsspec]' oxifish pandas pyarrow && python python/bench/run.py [--write]
"""

import functools
import gzip
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bestiary
import fsspec
import numpy
import oxifish
import pandas
from bestiary import raw, twofish
from fsspec.implementations.memory import MemoryFileSystem

KEY, IV = os.urandom(32), os.urandom(16)
MIB = 1 << 20

# What was measured, and its figure.
Row = tuple[str, str]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The best time of each. They take turns, so that drift in the machine hits them alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def against_oxifish() -> Row:
    data = os.urandom(16 * MIB)

    def ours() -> bytes:
        return twofish.new(KEY, twofish.MODE_CBC, IV).decrypt(data)

    def theirs() -> bytes:
        return bytes(oxifish.TwofishKey(KEY).decrypt(data, iv=IV, padding=oxifish.Padding.NONE))

    if ours() != theirs():
        sys.exit("the two libraries disagree")
    *our_times, their_time = race(3, *[ours] * 10, theirs)
    speeds = " and ".join(f"{len(data) / each / 1e6:.1f}" for each in (min(our_times), their_time))
    what = f"CBC decryption of 16 MiB ÷ oxifish's ({speeds} MB/s)"
    return what, f"{their_time / min(our_times):.0f}"


def against_rust() -> Iterator[Row]:
    """Rust works in place, and Python must also make a new `bytes`."""
    data = os.urandom(MIB)
    calls: dict[str, Callable[[bytes], bytes]] = {
        "twofish-ctr": twofish.new(KEY, twofish.MODE_CTR).encrypt,
        "twofish-gcm": functools.partial(bestiary.TwofishGCM(KEY).encrypt, IV[:12]),
        "pi64-256-v2": functools.partial(bestiary.PiCipher(KEY).encrypt, IV),
        "phelix": functools.partial(bestiary.Phelix(KEY).encrypt, IV),
        "scream": bestiary.Scream(IV, IV).encrypt,
        "tpy": bestiary.TPy(KEY, IV).encrypt,
    }
    for name, call in calls.items():
        rust = python = 0.0
        for _ in range(15):
            command = [sys.executable, "-m", "bestiary", "bench", "--json", name]
            [figures] = json.loads(subprocess.check_output(command))
            [in_rust] = (row["mb_per_s"] for row in figures["throughput"] if row["bytes"] == MIB)
            [best] = race(20, functools.partial(call, data))
            rust, python = max(rust, in_rust), max(python, MIB / best / 1e6)
        yield f"{name} on 1 MiB ÷ Rust", f"{python / rust:.2f}"


def raw_calls() -> Iterator[Row]:
    """`raw` also sets up the key at each call."""
    data, gcm = os.urandom(MIB), bestiary.TwofishGCM(KEY)
    sealed = gcm.encrypt(IV[:12], data)
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "encrypt` in CTR": (
            lambda: raw.encrypt("twofish-ctr", KEY, data, nonce=IV),
            functools.partial(twofish.new(KEY, twofish.MODE_CTR).encrypt, data),
        ),
        "decrypt` in CBC": (
            lambda: raw.decrypt("twofish-cbc", KEY, data, nonce=IV, padding="none"),
            functools.partial(twofish.new(KEY, twofish.MODE_CBC, IV).decrypt, data),
        ),
        "decrypt` in GCM": (
            lambda: raw.decrypt("twofish-gcm", KEY, sealed, nonce=IV[:12]),
            lambda: gcm.decrypt(IV[:12], sealed),
        ),
    }
    for name, pair in pairs.items():
        ours, cipher = race(200, *pair)
        yield f"`raw.{name}, on 1 MiB ÷ the cipher object", f"{cipher / ours:.2f}"


def lines() -> Iterator[Row]:
    text = [f"{n:08d} GET /item/{n * 7919 % 100_003} 200\n" for n in range(1_000_000)]
    openers: dict[str, Callable[..., Any]] = {
        "ours": functools.partial(bestiary.open, key=KEY),
        "gzip": functools.partial(gzip.open, compresslevel=1),
    }

    def work(opener: Callable[..., Any], path: Path, mode: str, all_lines: list[Any]) -> None:
        if mode[0] != "r":
            path.unlink(missing_ok=True)
        with opener(path, mode) as file:
            if mode[0] != "r":
                for line in all_lines:
                    file.write(line)
            elif sum(1 for _ in file) != len(all_lines):
                sys.exit("lines are missing")

    with tempfile.TemporaryDirectory() as folder:
        for mode in "wt", "at", "rt", "wb", "ab", "rb":
            given = text if "t" in mode else [line.encode() for line in text]
            works = [
                functools.partial(work, opener, Path(folder, name), mode, given)
                for name, opener in openers.items()
            ]
            ours, theirs = race(5, *works)
            what = f"A million lines in mode `{mode}` ({ours:.2f} s) ÷ `gzip.open` at level 1"
            yield what, f"{theirs / ours:.2f}"


def two_threads() -> Row:
    data, cipher = os.urandom(MIB), bestiary.TwofishGCM(KEY)

    def work(messages: int) -> None:
        for _ in range(messages):
            cipher.encrypt(IV[:12], data)

    def on(count: int) -> None:
        threads = [threading.Thread(target=work, args=[64 // count]) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    one, two = race(30, lambda: on(1), lambda: on(2))
    return "twofish-gcm on two threads ÷ one", f"{one / two:.2f}"


class Counting(MemoryFileSystem):
    """An object store that counts the bytes fetched from it."""

    fetched = 0

    def cat_file(self, *args: Any, **kwargs: Any) -> Any:
        data = super().cat_file(*args, **kwargs)
        Counting.fetched += len(data)
        return data


def one_column() -> Row:
    fsspec.register_implementation("memory", Counting, clobber=True)
    url, options = "bestiary::memory://x.parquet", {"bestiary": {"key": KEY}}
    frame = pandas.DataFrame(numpy.random.default_rng(0).random((1_250_000, 20))).add_prefix("c")
    frame.to_parquet(url, storage_options=options)
    Counting.fetched, size = 0, Counting().size("x.parquet")
    if not pandas.read_parquet(url, columns=["c7"], storage_options=options).equals(frame[["c7"]]):
        sys.exit("the column came back changed")
    share = Counting.fetched / size
    what = f"Fetched to read 1 of the 20 columns of a {size / 1e6:.0f} MB Parquet file"
    return what, f"{share:.1%}"


def table_column() -> Iterator[Row]:
    """200,000 values of about 40 bytes, in CBC and Base64, each behind its IV."""
    habits: raw.Parameters = {"nonce_first": True, "padding": "pkcs7", "encoding": "base64"}
    names = [f"customer {n} of number {n % 977} High Street" for n in range(200_000)]
    sealed = raw.encrypt_many("twofish-cbc", KEY, names, **habits)
    column = pandas.Series([value.decode() for value in sealed])
    flags = f"--alg twofish-cbc --key {KEY.hex()} --iv-first --padding pkcs7 --encoding base64"
    command = [sys.executable, "-m", "bestiary", "raw", "decrypt", "--lines"]
    text = b"\n".join(sealed)
    ways: dict[str, Callable[[], object]] = {
        "from pandas": lambda: raw.decrypt_many("twofish-cbc", KEY, column, **habits),
        "by the package's command": lambda: subprocess.run(
            [*command, *flags.split()], input=text, capture_output=True, check=True
        ),
    }
    for way, work in ways.items():
        yield f"Decrypting 200,000 rows {way}", f"{race(5, work)[0]:.3f} s"


def main() -> None:
    peers = ", ".join(
        f"{n} {importlib.metadata.version(n)}" for n in ("oxifish", "pandas", "pyarrow")
    )
    rows = [against_oxifish(), *against_rust(), *raw_calls(), *lines(), two_threads(), one_column()]
    rows += table_column()
    report = f"Python {platform.python_version()}, {peers}.\n\n"
    report += "| Ratio of speeds, and bytes | Measured |\n|---|--:|\n"
    report += "".join(f"| {what} | {figure} |\n" for what, figure in rows)
    print(report)
    if "--write" in sys.argv:
        page = Path(__file__).parents[2] / "docs/performance.md"
        between = r"(?s)(?<=<!-- python -->\n).*(?=<!-- /python -->)"
        page.write_text(re.sub(between, lambda _: report, page.read_text()))


if __name__ == "__main__":
    main()
