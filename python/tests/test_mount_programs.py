"""Real programs, unmodified, on a mount."""

import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from helpers import command, noise
from mounting import eventually, is_root, needs, needs_fuse

pytestmark = needs_fuse

# Each transaction adds a row and moves money, so a torn one shows in the count or in the sum.
WRITER = """
import os, sqlite3
db = sqlite3.connect("mnt/bank.db", timeout=60, isolation_level=None)
db.execute("PRAGMA synchronous = EXTRA")
while True:
    db.execute("BEGIN IMMEDIATE")
    row = db.execute("INSERT INTO moves VALUES (NULL, randomblob(3000))").lastrowid
    db.execute("UPDATE accounts SET money = money + 1 WHERE id = ?", [row % 500])
    db.execute("COMMIT")
    os.write(1, b"%d\\n" % row)
"""
READER = """
import os, sqlite3, time
db = sqlite3.connect("mnt/bank.db", timeout=60)
while True:
    query = "SELECT (SELECT count(*) FROM moves) - (SELECT sum(money) FROM accounts)"
    os.write(1, b"%d\\n" % db.execute(query).fetchone())
    time.sleep(0.005)
"""


def start(program, output):
    with open(output, "wb") as file:
        arguments = [sys.executable, "-c", program]
        return subprocess.Popen(arguments, stdout=file, stderr=subprocess.DEVNULL)


def numbers(path):
    return [int(line) for line in Path(path).read_text().split()]


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_sqlite_with_a_reader_beside_a_writer_and_the_mount_killed(mount, mode):
    with closing(sqlite3.connect("mnt/bank.db")) as db, db:
        assert db.execute(f"PRAGMA journal_mode = {mode}").fetchone() == (mode,)
        db.execute("CREATE TABLE moves (id INTEGER PRIMARY KEY, note)")
        db.execute("CREATE TABLE accounts (id INTEGER PRIMARY KEY, money, name)")
        db.executemany("INSERT INTO accounts VALUES (?, 0, randomblob(500))", zip(range(500)))
    rng = random.Random(mode)
    for _ in range(6):
        programs = [start(READER, "read")]
        try:
            eventually(lambda: numbers("read"))
            programs.append(start(WRITER, "written"))
            eventually(lambda: numbers("written"))
            time.sleep(rng.uniform(0, 0.6))
            assert [program.poll() for program in programs] == [None, None]
            mount.kill()
        finally:
            for program in programs:
                program.kill()
                program.wait()
        assert set(numbers("read")) == {0}
        mount.start()
        with closing(sqlite3.connect("mnt/bank.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            query = "SELECT (SELECT count(*) FROM moves), sum(money) FROM accounts"
            rows, money = db.execute(query).fetchone()
        assert rows == money
        assert rows - numbers("written")[-1] in (0, 1)
    mount.stop()
    mount.verify()


def test_duckdb(mount):
    import duckdb

    with duckdb.connect("mnt/data.duckdb") as db:
        db.execute("CREATE TABLE t AS SELECT range AS n, md5(range::text) FROM range(300000)")
        db.execute("CHECKPOINT")
        db.execute("DELETE FROM t WHERE n % 2 = 1")
        db.execute("COPY t TO 'mnt/t.parquet'")
    mount.restart()
    with duckdb.connect("mnt/data.duckdb") as db:
        for table in ("t", "'mnt/t.parquet'"):
            assert db.execute(f"SELECT sum(n) FROM {table}").fetchone() == (
                sum(range(0, 300000, 2)),
            )


def test_h5py(mount):
    import h5py
    import numpy

    expected = numpy.arange(1_000_000).reshape(1000, 1000)
    with h5py.File("mnt/data.h5", "w") as file:
        file.create_dataset("grid", data=expected, chunks=(100, 100))
    with h5py.File("mnt/data.h5", "r+") as file:
        file["grid"][:, 7] = expected[:, 7] = -1
    mount.restart()
    with h5py.File("mnt/data.h5") as file:
        assert (file["grid"][:] == expected).all()


def test_numpy_memmap(mount):
    import numpy

    array = numpy.memmap("mnt/array", "int64", "w+", shape=2_000_000)
    array[::1000] = 7
    array.flush()
    mount.kill()
    del array
    mount.start()
    assert numpy.fromfile("mnt/array", "int64").sum() == 7 * 2000


def run(*arguments):
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs("qemu-img", "qemu-io")
@pytest.mark.parametrize("kind", ["raw", "qcow2"])
def test_qemu(mount, kind):
    for image in ("mnt/disk", "plain"):
        run("qemu-img", "create", "-f", kind, image, "64M")
        steps = ["write -P 0xab 1000 9M", "write -z 2M 1M", "flush", "write -P 7 60M 4k"]
        run("qemu-io", "-f", kind, *(f"-c{step}" for step in steps), image)
    run("qemu-img", "convert", "-f", kind, "-O", "qcow2", "mnt/disk", "mnt/copy")
    mount.restart()
    run("qemu-io", "-f", kind, "--cache=none", "-c", "read -P 7 60M 4k", "mnt/disk")
    run("qemu-img", "check", "mnt/copy")
    for image in ("mnt/disk", "mnt/copy"):
        assert "identical" in run("qemu-img", "compare", "plain", image)


@needs("git")
def test_git(mount):
    def git(folder, *arguments):
        return run("git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@t", *arguments)

    git(".", "init", "origin")
    for n in range(200):
        Path(f"origin/{n % 7}").mkdir(exist_ok=True)
        Path(f"origin/{n % 7}/{n}").write_bytes(noise(50 * n, n))
    Path("origin/link").symlink_to("0/0")
    Path("origin/1/1").chmod(0o755)
    git("origin", "add", ".")
    git("origin", "commit", "-m", "first")
    git(".", "clone", "origin", "mnt/clone")
    git("mnt/clone", "mv", "2", "two")
    git("mnt/clone", "commit", "-m", "second")
    git("mnt/clone", "gc")
    mount.kill()
    mount.start()
    git("mnt/clone", "fsck", "--full", "--strict")
    assert git("mnt/clone", "status", "--porcelain") == ""
    # Git takes a file for changed if its inode number or either of its times is not as it was.
    mount.restart()
    assert git("mnt/clone", "diff-files", "--name-only") == ""
    assert Path("mnt/clone/two/2").read_bytes() == noise(100, 2)


def test_tail_follows_a_growing_file(mount):
    with open("mnt/log", "ab", buffering=0) as log, open("seen", "wb") as seen:
        tail = subprocess.Popen(["tail", "-f", "-s", "0.05", "mnt/log"], stdout=seen)
        try:
            for count in range(1, 4):
                log.write(b"line\n")
                eventually(lambda count=count: Path("seen").read_text() == "line\n" * count)
        finally:
            tail.kill()
            tail.wait()


@needs("fsx")
@pytest.mark.parametrize("size", [200_000, 3 << 20])
def test_fsx(mount, size):
    more = ["close_open", "fsync", "invalidate", "posix_fallocate"]
    Path("fsx.toml").write_text(
        f"flen = {size}\n[weights]\n" + "".join(f"{name} = 1\n" for name in more)
    )
    run("fsx", "-f", "fsx.toml", "-N", "3000", "-S", "1", "-P", ".", "mnt/file")
    mount.stop()
    mount.verify()


@needs("gzip")
def test_what_a_program_has_closed_outlives_the_mount(mount):
    Path("mnt/f").write_bytes(noise(300_000))
    run("gzip", "mnt/f")
    mount.kill()
    mount.start()
    run("gunzip", "mnt/f.gz")
    # A copy taken at once does not wait for the mount's process to end.
    run("sh", "-c", "fusermount3 -u mnt && cp -a vault copy")
    assert command("decrypt", "-k", "key", "copy", "--path", "f").stdout == noise(300_000)


@needs("rsync", "rclone")
@pytest.mark.parametrize("copier", ["rsync -a --delete vault/ mirror", "rclone sync vault mirror"])
def test_a_mirror_is_right_after_one_more_run_whenever_the_last_was(mount, copier):
    with closing(sqlite3.connect("mnt/db", isolation_level=None)) as db:
        db.execute("CREATE TABLE t AS SELECT 0 AS n, zeroblob(400000)")
        for _ in range(5):
            db.execute("UPDATE t SET n = n + 1")
            Path("mnt/small").write_text(str(time.monotonic())[:8])
            subprocess.run(copier.split(), capture_output=True)
        db.execute("UPDATE t SET n = n + 1")
    mount.stop()
    run(*copier.split())
    run("diff", "-r", "vault", "mirror")


def test_incremental_tar_restores_the_right_tree(mount):
    def back_up(number):
        mount.restart()
        run("tar", "-g", "state", "--no-check-device", "-cf", f"{number}.tar", "mnt")

    for name in ("a", "b"):
        os.mkdir(f"mnt/{name}")
        Path(f"mnt/{name}/file").write_text(name)
    back_up(0)
    run(
        "sh",
        "-c",
        "cd mnt && mv a c && mkdir a && mv b/file a && echo C > c/file && touch -d @0 c/file",
    )
    back_up(1)
    os.mkdir("out")
    for number in range(2):
        run("tar", "-g", "/dev/null", "-xf", f"{number}.tar", "-C", "out")
    run("diff", "-r", "mnt", "out/mnt")


@needs("rsync")
def test_two_computers_that_share_a_folder_lose_nothing(mount):
    Path("mnt/shared").write_text("first")
    run("cp", "-a", "vault", "theirs")
    os.mkdir("other")
    command("mount", "--background", "-k", "key", "theirs", "other")
    try:
        with open("mnt/open", "wb", buffering=0) as file:
            file.write(noise(3 << 20))
            for top in ("mnt", "other"):
                Path(top, "shared").write_text(top)
                Path(top, f"from {top}").write_text(top)
            for direction in (["vault/", "theirs"], ["theirs/", "vault"]):
                run("rsync", "-a", "--ignore-existing", *direction)
        for top in ("mnt", "other"):
            eventually(lambda top=top: len(list(Path(top).glob("[fs]*"))) == 4)
            assert {path.read_text() for path in Path(top).glob("shared*")} == {"mnt", "other"}
        assert Path("mnt/open").read_bytes() == noise(3 << 20)
    finally:
        command("unmount", "other")


@pytest.fixture
def exfat():
    run("sh", "-c", "truncate -s 64M stick.img && mkfs.exfat stick.img && mkdir stick")
    loop, stick = run("losetup", "--find", "--show", "stick.img").strip(), os.path.abspath("stick")
    try:
        run("mount.exfat-fuse", loop, stick)
        yield
        run("umount", "--lazy", stick)
    finally:
        run("losetup", "--detach", loop)


@needs("mkfs.exfat", "mount.exfat-fuse", "losetup")
@pytest.mark.skipif(
    not (is_root() and os.path.exists("/dev/loop-control")),
    reason="only root can make a loop device",
)
def test_a_usb_stick_keeps_any_name_and_mode(unmounted, exfat):
    names = ["Notes.txt", "notes.txt", "a:b", "n" * 255]
    os.mkdir("plain")
    for name in names:
        Path("plain", name).write_text(name)
        Path("plain", name).chmod(0o600)
    command("sync", "-k", "key", "plain", "stick/vault")
    unmounted.start(source="stick/vault")
    run("cp", "-a", "plain", "mnt/copy")
    unmounted.stop()
    command("restore", "-k", "key", "stick/vault", "out")
    for path in (Path(top, name) for top in ("out", "out/copy") for name in names):
        assert (path.read_text(), path.stat().st_mode & 0o777) == (path.name, 0o600)
    # The stick cannot tell two of the names apart, so one must be refused.
    for _ in range(2):
        done = command("restore", "-k", "key", "stick/vault", "stick/out", *names[:2], check=False)
        assert (done.returncode, b"cannot tell this name" in done.stderr) == (1, True)
