"""`bestiary sync`, beside rclone into a crypt remote. `docs/performance.md` has the method.

python python/bench/folders.py [--write]
"""

import argparse
import functools
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from common import COMMAND, machine, main, make_tree, run, seconds, table

assert sys.platform == "linux"

FEW, MANY = 20_000, 200_000
retired = itertools.count()


@functools.cache
def source(count: int) -> str:
    make_tree(f"plain{count}", count, lambda rng: rng.randrange(100, 8000))
    return f"plain{count}"


def command(side: str, count: int) -> list[str | Path]:
    if side == "bestiary":
        return [COMMAND, "sync", "-k", "key", "--delete", source(count), f"{side}{count}"]
    return ["rclone", "sync", source(count), f":crypt,remote={side}{count}:"]


def sync(side: str, count: int, is_first: bool) -> float:
    arguments, target = command(side, count), Path(f"{side}{count}")
    # Removing it would slow the next run, since ext4 passes over inodes that were just freed.
    if is_first and target.exists():
        target.rename(f"retired{next(retired)}")
    if not is_first and not target.exists():
        run(*arguments)
    return count / seconds(lambda: run(*arguments))


def peak_memory(count: int) -> tuple[float, float]:
    """The seconds and the MiB of one of our runs."""
    arguments: list[str | Path] = ["time", "--format=%M", "--output=peak"]
    arguments += command("bestiary", count)
    return seconds(lambda: run(*arguments)), int(Path("peak").read_text()) / 1024


def measure(given: argparse.Namespace) -> Iterator[str]:
    if not shutil.which("rclone"):
        sys.exit("rclone is not on PATH")
    os.environ["RCLONE_CRYPT_PASSWORD"] = run("rclone", "obscure", "benchmark").strip()
    yield f"{machine()}. Peer: rclone {run('rclone', 'version').split()[1].strip('v')}.\n"
    cases = {
        "A first run, files a second": functools.partial(sync, count=FEW, is_first=True),
        "With nothing to do": functools.partial(sync, count=FEW, is_first=False),
    }
    yield from table(cases, "rclone", given)
    if not given.only:
        few = [FEW / sync("bestiary", FEW, is_first) for is_first in (True, False)]
        (first, memory), (again, memory_again) = peak_memory(MANY), peak_memory(MANY)
        yield (
            f"\nTen times as many files take {first / few[0]:.1f} times as long at first, in "
            f"{memory:.0f} MiB, and {again / few[1]:.1f} times with nothing to do, in "
            f"{memory_again:.0f} MiB."
        )


if __name__ == "__main__":
    main("folders", measure)
