"""What the tests share."""

import random
import struct
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = Path(sys.executable).with_name("bestiary")
KEY = bytes(range(32))
RECORD = 65536
SEGMENT = 256 * RECORD
SUITES = ["twofish", "pi", "phelix", "scream", "py"]


def noise(length, seed=0):
    return random.Random(seed).randbytes(length)


def flipped(data, offset):
    changed = bytearray(data)
    changed[offset] ^= 1
    return bytes(changed)


def command(*arguments, input=b"", check=True):
    """Runs the script that was installed with the package."""
    done = subprocess.run([SCRIPT, *map(str, arguments)], input=input, capture_output=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def whole_disk(volume):
    """A disk with an MBR, whose one partition follows that."""
    entry = struct.pack("<4xB3xII", 0x83, 1, len(volume) // 512)
    return bytes(446) + entry + bytes(48) + b"\x55\xaa" + volume + bytes(512)
