"""What the benchmarks of folders and of the mount share."""

import argparse
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "target/release/bestiary"

Case = Callable[[str], float]
"""It takes the name of a side, and returns that side's rate."""


def run(*arguments: str | Path) -> str:
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def seconds(work: Callable[[], object]) -> float:
    """Until the work is on the disk."""
    run("sync")
    start = time.perf_counter()
    work()
    run("sync")
    return time.perf_counter() - start


def make_tree(top: str, count: int, size: Callable[[random.Random], float]) -> None:
    """So many files, twenty to a folder, in three levels."""
    rng = random.Random(0)
    for n in range(count):
        folder = Path(top, f"part{n // 2000}", f"group{n // 200}", f"module{n // 20}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"source_file_{n}.c").write_bytes(rng.randbytes(int(size(rng))))


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    disk = run("findmnt", "--noheadings", "--output", "FSTYPE", "--target", ".").strip()
    return f"{model}, {os.cpu_count()} cores, {disk}"


def table(cases: Mapping[str, Case], peer: str, given: argparse.Namespace) -> Iterator[str]:
    yield f"| | bestiary | {peer} | Ratio |\n|---|--:|--:|--:|"
    for name, case in cases.items():
        if re.search(given.only, name):
            rounds = [(case("bestiary"), case(peer)) for _ in range(given.rounds)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            yield f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |"


def main(section: str, measure: Callable[[argparse.Namespace], Iterator[str]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", help="a pattern for the rows to measure")
    choice.add_argument("--write", action="store_true", help="put the table in the manual")
    given, text = parser.parse_args(), ""
    subprocess.run(["cargo", "build", "--release", "-p", "bestiary-cli"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(COMMAND, "keygen", "-o", "key")
        for line in measure(given):
            print(line, flush=True)
            text += line + "\n"
    if given.write:
        page = ROOT / "docs/performance.md"
        markers = rf"(?s)(?<=<!-- {section} -->\n).*(?=<!-- /{section} -->)"
        page.write_text(re.sub(markers, lambda _: text, page.read_text()))
