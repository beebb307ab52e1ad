"""Running `bestiary mount` for a test."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, SCRIPT, command

needs_fuse = pytest.mark.skipif(
    not (os.access("/dev/fuse", os.R_OK | os.W_OK) and shutil.which("fusermount3")),
    reason="FUSE is missing: /dev/fuse must open, and `fusermount3` be on PATH",
)


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not on PATH: {missing}")


def is_root():
    return os.name == "posix" and os.geteuid() == 0


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Mount:
    """Shows `vault` at `mnt`, under the key file `key`. It can be stopped and started again."""

    def __init__(self):
        self.process = self.place = None
        Path("key").write_text(KEY.hex())
        os.mkdir("vault")
        os.mkdir("mnt")

    def start(self, *flags, source="vault", place="mnt", credentials=("-k", "key"), before=()):
        self.place, self.log = os.path.abspath(place), Path("mount.log").absolute()
        arguments = [*before, SCRIPT, "mount", *credentials, *flags, source, place]
        if is_root():
            # Permissions must bind the mount as they would bind any other user's.
            drop = "--bounding-set=-dac_override,-dac_read_search,-fowner"
            arguments = ["setpriv", drop, "--inh-caps=-all", *arguments]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(arguments, stderr=log)
        eventually(lambda: "is mounted at" in self.said() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said()
        return self

    def said(self):
        return self.log.read_text()

    def is_mounted(self):
        return f" {self.place} " in Path("/proc/self/mounts").read_text()

    def stop(self, code=0):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(120) == code, self.said()
        assert not self.is_mounted()

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.is_mounted():
            subprocess.run(["fusermount3", "-uz", self.place], check=True)

    def restart(self):
        self.stop()
        self.start()

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10

    def stored(self, path):
        """The file in `vault` that stores a path."""
        return Path("vault", bestiary.ls("vault", path, key=KEY)[0].stored)

    def working_files(self):
        return list(Path("vault/d").glob(".bestiary-open-*"))

    def verify(self):
        command("verify", "-k", "key", "vault")


@contextlib.contextmanager
def fails(number):
    """Expects this errno."""
    with pytest.raises(OSError, match=rf"^\[Errno {number}\]"):
        yield


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR | os.O_CREAT, mode=0o644):
    """A bare descriptor, which can be closed even after its mount has died."""
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        with contextlib.suppress(OSError):
            os.close(descriptor)


def write_synced(path, data):
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
