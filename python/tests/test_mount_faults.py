"""A mount under damage, crashes, a full disk and a heavy load."""

import errno
import os
import shutil
import subprocess
import time
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, RECORD, SCRIPT, command, flipped, noise
from mounting import eventually, fails, is_root, needs_fuse, opened, write_synced

pytestmark = [needs_fuse, pytest.mark.filterwarnings("ignore:.*the folder is not sealed")]
needs_root = pytest.mark.skipif(not is_root(), reason="only root can mount a tmpfs")


def test_damage_is_eio_for_its_range_alone(mount):
    data = noise(3 * RECORD)
    for name in ("record", "cut", "forged"):
        Path("mnt", name).write_bytes(data)
    mount.stop()
    record, cut, forged = map(mount.stored, ("record", "cut", "forged"))
    record.write_bytes(flipped(record.read_bytes(), 4096 + 100_000))
    os.truncate(cut, 70_000)
    # This claims to be empty, and the kernel would never ask for any of it.
    forged.write_bytes(forged.read_bytes()[:4096] + b"\3\x08\0\0\0" + bytes(40))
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
    write_synced("mnt/a", noise(1 << 20))
    old = mount.stored("a").read_bytes()
    with opened("mnt/a") as file:
        os.write(file, b"new")
        # A rename commits the file, and lets go of it.
        os.rename("mnt/a", "mnt/b")
        mount.stored("b").write_bytes(old)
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


def test_a_kill_keeps_all_that_was_synced_or_closed_and_no_plaintext(mount):
    secret = b"a secret that repeats. " * 1000
    os.mkdir("mnt/d")
    write_synced("mnt/d/logged", secret)
    Path("mnt/d/named").write_bytes(secret)
    with opened("mnt/d", os.O_RDONLY) as folder, opened("mnt/d/logged") as file:
        os.fsync(folder)
        Path("mnt/closed").write_bytes(secret * 500)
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
    assert Path("mnt/closed").read_bytes() == secret * 500
    mount.stop()
    mount.verify()


def test_a_file_that_stays_open_is_handed_over_without_being_asked(mount):
    with opened("mnt/log") as file:
        os.write(file, b"kept")
        eventually(lambda: bestiary.ls("vault", key=KEY))
        mount.kill()
    mount.start()
    assert Path("mnt/log").read_text() == "kept"


def test_a_commit_that_fails_keeps_its_changes_for_another_try(mount):
    write_synced("mnt/a", bytes(1 << 20))
    with opened("mnt/a") as file:
        os.write(file, b"new")
        journal = f"{mount.stored('a')}.bestiary-journal"
        # No journal can be made while a folder has its name.
        os.mkdir(journal)
        with pytest.raises(OSError, match="Errno"):
            os.close(os.dup(file))
        os.rmdir(journal)
        os.fsync(file)
        mount.kill()
    mount.start()
    assert Path("mnt/a").read_bytes()[:4] == b"new\0"


def test_a_snapshot_made_of_hard_links_does_not_change(mount):
    for name, size in [("small", 10), ("large", 1 << 20)]:
        Path("mnt", name).write_bytes(bytes(size))
    subprocess.run(["cp", "-al", "vault", "snapshot"], check=True)

    def seen():
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns)
            for path in Path("snapshot").rglob("*.bst")
        }

    before = seen()
    for name in ("small", "large"):
        with opened(f"mnt/{name}") as file:
            os.write(file, b"changed")
        os.utime(f"mnt/{name}", (1, 1))
    os.mkdir("mnt/d")
    mount.stop()
    assert seen() == before


def test_a_snapshot_that_is_taken_under_a_writer_does_not_change(mount):
    write_synced("mnt/a", noise(1 << 20))
    os.truncate("mnt/a", 1 << 36)
    with opened("mnt/a") as file, subprocess.Popen(["sh"], stdin=subprocess.PIPE) as shell:
        os.pwrite(file, b"early", 0)
        os.fsync(file)
        shell.communicate(b"cp -al vault snapshot")
        os.pwrite(file, b"late", 1 << 30)
        os.fsync(file)
    for top, late in [("snapshot", bytes(4)), ("vault", b"late")]:
        with bestiary.open(top, "rb", path="a", key=KEY) as stored:
            assert stored.read(5) == b"early"
            stored.seek(1 << 30)
            assert stored.read(4) == late
    assert mount.stored("a").stat().st_blocks < 10_000


def test_a_file_that_changes_behind_a_busy_reader_is_followed(mount):
    write_synced("mnt/a", noise(1 << 20))
    shutil.copytree("vault", "other")
    os.mkdir("plain")
    Path("plain/a").write_bytes(noise(1 << 20) + b"more")
    command("sync", "-k", "key", "plain", "other")
    (theirs,) = (path for path in Path("other/d").rglob("*.bst") if path.stat().st_size)
    assert Path("mnt/a").read_bytes() == noise(1 << 20)
    for path in Path("vault/d").rglob("*.bst"):
        if path.stat().st_size:
            shutil.copy(theirs, "arriving")
            os.rename("arriving", path)
    eventually(lambda: Path("mnt/a").read_bytes().endswith(b"more"), 10)


def test_a_change_in_place_shows_no_time_in_the_future(mount):
    write_synced("mnt/a", noise(1 << 20))
    for _ in range(4):
        with opened("mnt/a") as file:
            os.write(file, b"again")
        shown = os.stat("mnt/a").st_mtime_ns
        assert shown <= time.time_ns()
    os.chown("mnt/a", os.getuid(), os.getgid())
    mount.restart()
    assert os.stat("mnt/a").st_mtime_ns == shown
    soon = int(time.time()) + 1
    os.utime("mnt/a", (soon, soon))
    assert os.stat("mnt/a").st_mtime == soon


def test_no_stored_name_has_other_bytes_under_a_size_and_second_that_it_has_had(mount):
    write_synced("mnt/a", noise(400_000))
    seen = {}

    def look():
        for path in Path("vault/d").rglob("*.bst"):
            pair = (path, path.stat().st_size, path.stat().st_mtime_ns // 10**9)
            assert seen.setdefault(pair, path.read_bytes()) == path.read_bytes()

    for n in range(6):
        with opened("mnt/a") as file:
            os.write(file, bytes([n]))
            look()
            if n % 2:
                os.fsync(file)
                look()
        look()


def test_a_wait_for_one_file_s_lock_holds_up_no_other(unmounted):
    import fcntl

    unmounted.start()
    write_synced("mnt/a", b"locked")
    unmounted.stop()
    mount = unmounted.start("--lock-timeout", "600")
    with opened(mount.stored("a")) as backing:
        fcntl.flock(backing, fcntl.LOCK_EX)
        waiters = [subprocess.Popen(["cat", "mnt/a"], stdout=subprocess.PIPE) for _ in range(6)]
        Path("mnt/b").write_text("other")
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
def test_out_of_inodes_each_open_tells_and_the_disk_still_mounts(small_disk, unmounted):
    subprocess.run(["mount", "-o", "remount,nr_inodes=60", "vault"], check=True)
    mount, closed = unmounted.start(), []
    for n in range(100):
        # A shell pays no heed to a `close` that fails.
        if (
            subprocess.run(["bash", "-c", f"printf {n} > mnt/{n}"], capture_output=True).returncode
            == 0
        ):
            closed.append(str(n))
    subprocess.run(["bash", "-c", f": > mnt/{closed[-1]}"], check=True)
    assert Path("mnt", closed.pop()).read_text() == ""
    mount.kill()
    mount.start()
    assert 40 < len(closed) < 60
    assert all(Path("mnt", name).read_text() == name for name in closed)
    for name in os.listdir("mnt"):
        os.unlink(f"mnt/{name}")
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
def test_changes_that_find_no_room_fail_the_close_and_the_unmount(small_disk, mount):
    write_synced("mnt/a", b"synced")
    file = os.open("mnt/a", os.O_RDWR)
    os.write(file, bytes(1 << 20))
    with opened("vault/.bestiary-filler") as filler:
        fill(filler)
    with fails(errno.ENOSPC):
        os.close(file)
    done = command("unmount", "mnt", check=False)
    assert (done.returncode, b"mnt/a: " in done.stderr, b"are lost" in done.stderr) == (
        1,
        True,
        True,
    )
    assert mount.process.wait(60) == 1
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


@needs_root
def test_a_snapshot_with_no_room_for_a_copy_refuses_the_write_and_not_the_close(small_disk, mount):
    write_synced("mnt/a", noise(20 << 20))
    file = os.open("mnt/a", os.O_RDWR)
    os.write(file, b"kept")
    (stored,) = (path for path in Path("vault/d").rglob("*.bst") if path.stat().st_size)
    os.link(stored, "vault/.snapshot")
    with fails(errno.ENOSPC):
        os.write(file, b"late")
    os.close(file)
    assert Path("mnt/a").read_bytes()[:8] == b"kept" + noise(20 << 20)[4:8]
