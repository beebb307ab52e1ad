"""A mount under damage, crashes, a full disk and a heavy load."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import RECORD, SCRIPT, command, flipped, noise
from mounting import eventually, fails, is_root, needs_fuse, opened, write_synced

pytestmark = needs_fuse
needs_root = pytest.mark.skipif(not is_root(), reason="only root can mount a tmpfs")


def test_damage_is_eio_for_its_range_alone(mount):
    data = noise(3 * RECORD)
    for name in ("record", "cut", "forged"):
        Path("mnt", name).write_bytes(data)
    mount.stop()
    Path("vault/record").write_bytes(flipped(Path("vault/record").read_bytes(), 4096 + 100_000))
    os.truncate("vault/cut", 70_000)
    # This claims to be empty, and the kernel would never ask for any of it.
    Path("vault/forged").write_bytes(
        Path("vault/forged").read_bytes()[:4096] + b"\3\x08\0\0\0" + bytes(40)
    )
    mount.start()
    with opened("mnt/record") as file:
        for start in (0, 2 * RECORD):
            assert os.pread(file, RECORD, start) == data[start : start + RECORD]
        for start in (RECORD, 2 * RECORD - 1):
            with fails(errno.EIO):
                os.pread(file, 1, start)
        with fails(errno.EIO):
            os.pwrite(file, b"part", RECORD + 5)
        os.pwrite(file, data[RECORD : 2 * RECORD], RECORD)
    for name in ("cut", "forged"):
        with fails(errno.EIO):
            Path("mnt", name).read_bytes()
        os.unlink(f"mnt/{name}")
    assert "mnt/record: data record 1" in mount.said()
    mount.restart()
    assert Path("mnt/record").read_bytes() == data


def test_an_old_version_is_not_slipped_under_a_writer(mount):
    write_synced("mnt/a", b"old")
    old = Path("vault/a").read_bytes()
    with opened("mnt/a") as file:
        os.write(file, b"new")
        # A rename commits the file, and lets go of it.
        os.rename("mnt/a", "mnt/b")
        Path("vault/b").write_bytes(old)
        with fails(errno.ESTALE):
            os.write(file, b"er")


def test_a_pin_holds_for_as_long_as_the_mount(unmounted):
    command("encrypt", "-k", "key", "-o", "a.bst", input=b"old")
    old = Path("a.bst").read_bytes()
    version = command("verify", "-k", "key", "a.bst").stdout.split()[-1].decode()
    unmounted.start("--expect-version", version, source="a.bst")

    def once_idle():
        command("verify", "-k", "key", "--lock-timeout", "60", "a.bst")

    write_synced("mnt/a", b"new")
    once_idle()
    assert Path("mnt/a").read_bytes() == b"new"
    subprocess.run(["flock", "a.bst", "tee", "a.bst"], input=old, capture_output=True, check=True)
    with fails(errno.ESTALE):
        Path("mnt/a").read_bytes()


def test_a_kill_keeps_all_that_was_synced_and_no_plaintext(mount):
    secret = b"a secret that repeats. " * 1000
    os.mkdir("mnt/d")
    write_synced("mnt/d/logged", secret)
    Path("mnt/d/named").write_bytes(secret)
    with opened("mnt/d", os.O_RDONLY) as folder, opened("mnt/d/logged") as file:
        os.fsync(folder)
        Path("mnt/draft").write_bytes(secret * 500)
        os.pwrite(file, secret, len(secret))
        os.fsync(file)
        mount.kill()
    stored = [path.read_bytes() for path in Path("vault").rglob("*") if path.is_file()]
    assert len(stored) >= 4
    assert not any(b"secret" in content for content in stored)
    mount.start()
    # The log must not be left behind under the old name.
    os.rename("mnt/d/logged", "mnt/moved")
    assert Path("mnt/moved").read_bytes() == 2 * secret
    assert Path("mnt/d/named").read_bytes() == secret
    mount.stop()
    mount.verify()


def test_changes_are_committed_without_being_asked(mount):
    write_synced("mnt/old", b"before")
    before = Path("vault/old").read_bytes()
    with opened("mnt/old") as file:
        os.write(file, b"after!")
        for n in range(40):
            Path(f"mnt/{n}").write_text(str(n))
        eventually(lambda: len(list(Path("vault").glob("[0-9]*"))) == 40)
        eventually(lambda: Path("vault/old").read_bytes() != before)
        eventually(lambda: not Path("vault/old.bestiary-journal").exists())
        mount.kill()
    mount.start()
    assert [Path(f"mnt/{n}").read_text() for n in ("old", 39)] == ["after!", "39"]


def test_a_commit_that_fails_keeps_its_changes_for_another_try(mount):
    write_synced("mnt/a", b"old")
    # No journal can be made while a folder has its name.
    os.mkdir("vault/a.bestiary-journal")
    Path("mnt/a").write_bytes(b"new")
    eventually(lambda: "mnt/a: " in mount.said())
    with opened("mnt/a") as file:
        with pytest.raises(OSError, match="Errno"):
            os.fsync(file)
        os.rmdir("vault/a.bestiary-journal")
        os.fsync(file)
        mount.kill()
    mount.start()
    assert Path("mnt/a").read_bytes() == b"new"


def test_a_wait_for_one_file_s_lock_holds_up_no_other(unmounted):
    import fcntl

    unmounted.start("--lock-timeout", "600")
    write_synced("mnt/a", b"locked")
    with opened("vault/a") as backing:
        fcntl.flock(backing, fcntl.LOCK_EX)
        waiters = [subprocess.Popen(["cat", "mnt/a"], stdout=subprocess.PIPE) for _ in range(6)]
        Path("mnt/b").write_text("other")
        eventually(Path("vault/b").exists)
        os.unlink("mnt/b")
        assert [waiter.poll() for waiter in waiters] == [None] * 6
    assert [waiter.communicate()[0] for waiter in waiters] == [b"locked"] * 6


@pytest.fixture
def small_disk(unmounted):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", "vault"], check=True)
    yield os.path.abspath("vault")
    subprocess.run(["umount", "--lazy", "vault"], check=True)


def fill(file):
    written = 0
    with fails(errno.ENOSPC):
        while True:
            written += os.write(file, noise(RECORD, written))
    return written


@needs_root
def test_a_full_disk_refuses_a_write_and_keeps_those_before_it(small_disk, mount):
    write_synced("mnt/kept", b"synced")
    with opened("mnt/big") as file:
        written = fill(file)
    assert written > 28 << 20
    mount.restart()
    expected = b"".join(noise(RECORD, at) for at in range(0, written, RECORD))
    assert Path("mnt/big").read_bytes() == expected
    os.truncate("mnt/big", 5)
    write_synced("mnt/kept", bytes(20 << 20))
    mount.stop()
    mount.verify()


@needs_root
def test_the_gap_before_a_write_needs_room_too(small_disk, mount):
    with opened("mnt/a") as a, opened("mnt/b") as b:
        os.pwrite(a, b"x", 20 << 20)
        with fails(errno.ENOSPC):
            os.pwrite(b, b"x", 20 << 20)
    mount.stop()


@needs_root
def test_a_disk_that_another_program_fills_loses_nothing_synced(small_disk, mount):
    write_synced("mnt/a", b"1")
    with opened("mnt/a") as file, opened("vault/.bestiary-filler") as filler:
        os.pwrite(file, b"2", 1)
        os.fsync(file)
        os.pwrite(file, noise(1 << 20), 2)
        fill(filler)
        with fails(errno.ENOSPC):
            os.fsync(file)
        shutil.copytree("vault", "crashed", ignore=shutil.ignore_patterns("*filler"))
        os.ftruncate(filler, 0)
        os.fsync(file)
        mount.kill()
    mount.start()
    assert Path("mnt/a").read_bytes() == b"12" + noise(1 << 20)
    command("restore", "-k", "key", "crashed", "plain")
    assert Path("plain/a").read_bytes() == b"12"


@needs_root
def test_changes_that_find_no_room_by_the_end_are_reported(small_disk, mount):
    write_synced("mnt/a", b"synced")
    with opened("mnt/a") as file, opened("vault/.bestiary-filler") as filler:
        os.write(file, bytes(1 << 20))
        fill(filler)
    mount.stop(code=1)
    assert "are lost" in mount.said()
    mount.start("--read-only")
    assert Path("mnt/a").read_bytes() == b"synced"


@needs_root
def test_without_fuse_it_says_what_to_install(unmounted):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev && exec "$@"', "sh"]
    arguments = [*hidden, SCRIPT, "mount", "-k", "key", "vault", "mnt"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, "apt install fuse3" in done.stderr) == (1, True), done.stderr
    assert os.listdir("vault") == []


def test_memory_stays_bounded_with_a_thousand_files_open(mount):
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    block = noise(RECORD)
    files = [os.open(f"mnt/{n}", os.O_RDWR | os.O_CREAT) for n in range(1000)]
    for _ in range(6):
        for file in files:
            os.write(file, block)
    for start in range(100, 6 * RECORD, RECORD):
        for file in files:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
            assert os.pread(file, 100, start) == block[100:200]
    assert mount.peak_memory() < 256 << 20
    for file in files:
        os.close(file)
    mount.stop()
    mount.verify()
    shutil.rmtree("vault")
