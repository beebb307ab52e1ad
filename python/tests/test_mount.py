"""What programs rely on in a file system, and the sources that a mount can serve."""

import errno
import mmap
import os
import random
import shutil
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import RECORD, ROOT, SCRIPT, command, noise, whole_disk
from mounting import eventually, fails, is_root, needs_fuse, opened, write_synced

pytestmark = needs_fuse


def test_what_is_written_is_an_ordinary_encrypted_folder(mount):
    data = noise(9 << 20)
    os.mkdir("mnt/notes")
    Path("mnt/notes/big").write_bytes(data)
    assert os.listdir("mnt") == ["notes"]
    mount.stop()
    assert sorted(os.listdir("vault")) == ["bestiary.key", "bestiary.key.2", "d"]
    command("restore", "-k", "key", "vault", "plain")
    assert Path("plain/notes/big").read_bytes() == data


def test_an_unmount_from_outside_commits_and_ends_it(mount):
    Path("mnt/a").write_text("kept")
    subprocess.run(["fusermount3", "-u", "mnt"], check=True)
    assert mount.process.wait(60) == 0
    mount.start()
    assert Path("mnt/a").read_text() == "kept"


def test_ctrl_c_keeps_what_an_open_file_and_a_memory_map_hold(mount):
    write_synced("mnt/a", bytes(8192))
    with opened("mnt/a") as file:
        mapped = mmap.mmap(file, 8192)
        mapped[:6] = b"mapped"
        os.pwrite(file, b"written", 5000)
        mount.stop()
        with pytest.raises(OSError, match="not connected"):
            os.pwrite(file, b"late", 0)
    mount.start()
    data = Path("mnt/a").read_bytes()
    assert (data[:6], data[5000:5007]) == (b"mapped", b"written")


@pytest.mark.parametrize("is_synced", [False, True])
@pytest.mark.parametrize("how", ["unlink", "rename over"])
def test_an_open_file_outlives_its_name(mount, is_synced, how):
    os.mkdir("mnt/d")
    with opened("mnt/d/a") as file:
        os.write(file, b"old")
        if is_synced:
            os.fsync(file)
            os.write(file, b" and logged")
            os.fsync(file)
            os.ftruncate(file, 3)
        if how == "rename over":
            Path("mnt/b").write_text("new")
            os.rename("mnt/b", "mnt/d/a")
            assert Path("mnt/d/a").read_text() == "new"
        shutil.rmtree("mnt/d")
        os.pwrite(file, b"er", 3)
        os.fsync(file)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert (os.pread(file, 99, 0), os.fstat(file).st_nlink) == (b"older", 0)
    eventually(lambda: not mount.working_files())


def test_a_file_that_is_being_replaced_always_opens(mount):
    def replace(name):
        for _ in range(100):
            Path(name).write_text("whole")
            os.rename(name, "mnt/f")

    replace("mnt/new")
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(replace, f"mnt/{n}") for n in range(3)]
        while not all(writer.done() for writer in writers):
            assert Path("mnt/f").read_text() == "whole"
    assert [writer.result() for writer in writers] == [None] * 3
    eventually(lambda: not mount.working_files())
    assert "warning" not in mount.said()


def test_modes_and_times_outlast_the_commits_that_follow_them(mount):
    os.mkdir("mnt/d")
    write_synced("mnt/d/old", b"x")
    with opened("mnt/d/old") as old, opened("mnt/d/new", mode=0o444) as new:
        os.chmod("mnt/d/old", 0)
        os.chmod("mnt/d", 0o400)
        for file in (old, new):
            os.write(file, b"written regardless")
            os.utime(file, ns=(1, -1_000_000_007))
    os.utime("mnt/d", ns=(1, 5))
    os.utime("mnt", ns=(1, 6))
    mount.restart()
    assert os.stat("mnt").st_mtime_ns == 6
    found = os.stat("mnt/d")
    assert (stat.S_IMODE(found.st_mode), found.st_mtime_ns) == (0o400, 5)
    os.chmod("mnt/d", 0o700)
    for name, mode in [("old", 0), ("new", 0o444)]:
        found = os.stat(f"mnt/d/{name}")
        assert (stat.S_IMODE(found.st_mode), found.st_mtime_ns) == (mode, -1_000_000_007)
        assert found.st_size == 18
        os.chmod(f"mnt/d/{name}", 0o400)
        assert Path(f"mnt/d/{name}").read_text() == "written regardless"


def test_a_write_moves_the_time(mount):
    write_synced("mnt/a", b"x")
    os.utime("mnt/a", (1, 1))
    with opened("mnt/a") as file:
        os.write(file, b"y")
    written = os.stat("mnt/a").st_mtime_ns
    mount.restart()
    assert os.stat("mnt/a").st_mtime_ns == written > 10**18


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_locks_keep_other_processes_out(mount, lock):
    import fcntl

    attempt = f"import fcntl; fcntl.{lock}(open('mnt/a', 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    with opened("mnt/a") as file:
        getattr(fcntl, lock)(file, fcntl.LOCK_EX)
        other = subprocess.run([sys.executable, "-c", attempt], capture_output=True)
        assert b"BlockingIOError" in other.stderr
    subprocess.run([sys.executable, "-c", attempt], check=True)


def test_what_it_lacks_gives_the_proper_errno(mount):
    Path("mnt/a").touch()
    os.mkdir("mnt/d")
    Path("mnt/d/new").touch()
    longest = os.statvfs("mnt").f_namemax
    write_synced("mnt/" + "n" * longest, b"created")
    write_synced("mnt/" + "n" * longest, b"changed")
    for number, action in [
        (errno.EPERM, lambda: os.link("mnt/a", "mnt/b")),
        (errno.EPERM, lambda: os.mknod("mnt/b", stat.S_IFCHR, os.makedev(1, 3))),
        (errno.ENOTSUP, lambda: os.setxattr("mnt/a", "user.a", b"b")),
        (errno.ENOTEMPTY, lambda: os.rmdir("mnt/d")),
        (errno.ENOENT, lambda: os.stat("mnt/bestiary.key")),
        (errno.ENAMETOOLONG, lambda: Path("mnt/n" + "n" * longest).touch()),
        (errno.EFBIG, lambda: os.truncate("mnt/a", 1 << 60)),
    ]:
        with fails(number):
            action()
    assert os.statvfs("mnt").f_blocks == os.statvfs("vault").f_blocks
    mount.stop()
    mount.verify()


@pytest.mark.skipif(not is_root(), reason="only root can act as another user")
def test_only_its_owner_can_enter_unless_others_are_allowed(mount):
    os.chmod(".", 0o755)
    os.chmod("mnt", 0o777)

    def lists(name):
        return subprocess.run(["ls", name], user=65534, capture_output=True).returncode == 0

    assert (lists("vault"), lists("mnt")) == (True, False)
    os.mkdir("mnt/private", 0o700)
    mount.stop()
    mount.start("--allow-other")
    assert (lists("mnt"), lists("mnt/private")) == (True, False)


def test_a_read_only_mount_follows_changes_made_behind_it(unmounted):
    command("encrypt", "-k", "key", "-o", "log.bst", input=b"one\n")
    unmounted.start("--read-only", source="log.bst")
    with fails(errno.EROFS):
        open("mnt/log", "ab")  # noqa: SIM115
    assert Path("mnt/log").read_text() == "one\n"
    command("append", "-k", "key", "--lock-timeout", "60", "log.bst", input=b"two\n")
    eventually(lambda: Path("mnt/log").read_text() == "one\ntwo\n")


@pytest.mark.parametrize(("place", "shown"), [("mnt", "mnt/disk.img"), ("plain", "plain")])
def test_one_file(unmounted, place, shown):
    Path("plain").touch()
    command("encrypt", "-k", "key", "-o", "disk.img.bst", input=b"attack at dawn")
    unmounted.start(source="disk.img.bst", place=place)
    with opened(shown) as file:
        os.pwrite(file, b"dusk", 10)
    if place == "mnt":
        assert os.listdir("mnt") == ["disk.img"]
        for action in (Path("mnt/other").touch, Path(shown).unlink):
            with pytest.raises(PermissionError):
                action()
    unmounted.stop()
    assert command("decrypt", "-k", "key", "disk.img.bst").stdout == b"attack at dusk"


@pytest.mark.parametrize(("place", "shown"), [("mnt", "mnt/log"), ("plain", "plain")])
@pytest.mark.parametrize("appends", [False, True])
def test_a_size_that_the_kernel_remembers_costs_no_data(unmounted, place, shown, appends):
    Path("plain").touch()
    command("encrypt", "-k", "key", "-o", "log.bst", input=b"first\n")
    unmounted.start(source="log.bst", place=place)
    assert os.stat(shown).st_size == 6
    command("append", "-k", "key", "log.bst", input=b"from outside\n")
    if appends:
        with opened(shown, os.O_WRONLY | os.O_APPEND) as file:
            os.write(file, b"last")
    with opened(shown, os.O_RDONLY) as file:
        assert os.read(file, 99) == b"first\nfrom outside\n" + appends * b"last"


def test_a_foreign_disk_is_read_only(unmounted):
    Path("words").write_text("twofish-test\n")
    disk = ROOT / "testdata/containers/luks2-xts4096.data"
    secrets = ("--passphrase-file", "words", "--header", disk.with_suffix(".hdr"))
    expected = command("extract", *secrets, disk).stdout
    unmounted.start(source=disk, credentials=secrets)
    assert Path("mnt/disk.img").read_bytes() == expected != b""
    with fails(errno.EROFS):
        os.truncate("mnt/disk.img", 0)


def test_a_whole_disk_s_luks_partition_is_found(unmounted):
    sample = ROOT / "testdata/containers/luks2-xts4096.data"
    Path("words").write_text("twofish-test\n")
    Path("disk").write_bytes(whole_disk(sample.read_bytes()))
    secrets = ("--passphrase-file", "words", "--header", sample.with_suffix(".hdr"))
    unmounted.start("--partition", "1", source="disk", credentials=secrets)
    assert Path("mnt/disk.img").read_bytes() == command("extract", *secrets, sample).stdout
    unmounted.stop()
    # A detached header is enough to show that no flag is needed.
    for content in [
        sample.with_suffix(".hdr").read_bytes(),
        whole_disk(sample.with_suffix(".hdr").read_bytes()),
    ]:
        Path("disk").write_bytes(content)
        done = command("mount", *secrets[:2], "disk", "mnt", check=False)
        assert b"detached LUKS header" in done.stderr


def test_slips_are_refused_before_anything_is_mounted(mount):
    command("keygen", "-o", "other")
    for name in ("second", "vault/inner", "plain"):
        os.mkdir(name)
    Path("plain/a").touch()
    for code, words, arguments in [
        (1, "mounted already", "-k key --lock-timeout 0 vault second"),
        (1, "--force", "-k key --read-only vault plain"),
        (1, "mounted here already", "-k key --read-only vault mnt"),
        (3, "wrong key", "-k other --read-only vault second"),
        (2, "inside", "-k key vault vault/inner"),
        (2, "inside", "-k key vault ."),
        (2, "not a folder", "-k key vault key"),
        (2, "not empty", "-k key plain second"),
        (1, "missing", "-k key missing second"),
        (2, "none of our keys", "-k key --format luks key second"),
        (2, "can be mounted", "-k key --format psafe3 key second"),
    ]:
        done = command("mount", *arguments.split(), check=False)
        assert (done.returncode, words in done.stderr.decode()) == (code, True), done.stderr
    assert (
        b"is mounted"
        in command("sync", "-k", "key", "--lock-timeout", "0", "plain", "vault", check=False).stderr
    )
    mount.process.kill()
    mount.process.wait()

    def advises():
        return (
            b"bestiary unmount" in command("mount", "-k", "key", "plain", "mnt", check=False).stderr
        )

    eventually(advises)
    assert b"had died" in command("unmount", "mnt", check=False).stderr
    assert not mount.is_mounted()


def test_in_the_background_it_is_ready_at_once_and_unmount_waits(unmounted):
    unmounted.place, secret = os.path.abspath("mnt"), ("--passphrase-command", "echo words")
    try:
        command("mount", "--background", *secret, "vault", "mnt")
        with opened("mnt/a") as file:
            os.write(file, b"kept")
            assert b"still mounted" in command("unmount", "mnt", check=False).stderr
        assert command("unmount", "mnt").stderr == b""
    finally:
        if unmounted.is_mounted():
            subprocess.run(["fusermount3", "-uz", "mnt"], check=True)
    command("verify", "--seal", "--lock-timeout", "1", *secret, "vault")
    assert command("decrypt", *secret, "vault", "--path", "a").stdout == b"kept"
    assert (
        command("mount", "--background", "-k", "key", "vault", "mnt", check=False).returncode == 3
    )
    assert b"no bestiary is mounted" in command("unmount", "mnt", check=False).stderr


@pytest.mark.skipif(not is_root(), reason="only root can use an fstab of its own")
def test_it_starts_from_fstab(unmounted):
    unmounted.place, here = os.path.abspath("mnt"), os.getcwd()
    # mount(8) takes what follows a type's last dot for the program, so its path must have none.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as programs:
        os.symlink(SCRIPT, f"{programs}/bestiary")
        Path("fstab").write_text(
            f"{here}/vault {here}/mnt fuse.{programs}/bestiary key_file={here}/key,nofail 0 0\n"
        )
        for _ in range(2):
            subprocess.run(["mount", "--all", "--fstab", "fstab"], check=True)
    try:
        Path("mnt/a").write_text("kept")
    finally:
        command("unmount", "mnt")
    assert not unmounted.is_mounted()
    assert command("ls", "-k", "key", "vault").stdout == b"a\n"


def test_an_idle_mount_ends_but_not_while_a_program_is_in_it(unmounted):
    unmounted.start("--idle", "1")
    with opened("mnt/a") as file:
        with pytest.raises(subprocess.TimeoutExpired):
            unmounted.process.wait(1.5)
        os.write(file, b"kept")
        shell = subprocess.Popen(["cat"], cwd="mnt", stdin=subprocess.PIPE)
    with shell, pytest.raises(subprocess.TimeoutExpired):
        unmounted.process.wait(2)
    assert (unmounted.process.wait(60), unmounted.is_mounted()) == (0, False)


def test_a_sparse_file_stays_sparse_on_every_way_in_and_out(mount):
    size, at = 100 << 30, 70 << 30

    def check(path):
        with opened(path, os.O_RDONLY) as file:
            found = os.fstat(file)
            assert (found.st_size, found.st_blocks < 4096) == (size, True)
            assert os.pread(file, 6, at - 1) == b"\0data\0"
            assert (
                at - RECORD
                <= os.lseek(file, 1 << 30, os.SEEK_DATA)
                <= at
                < os.lseek(file, at, os.SEEK_HOLE)
                <= at + RECORD
            )

    with opened("mnt/disk") as file:
        os.ftruncate(file, size)
        os.pwrite(file, b"data", at)
    mount.restart()
    check("mnt/disk")
    subprocess.run(["cp", "mnt/disk", "mnt/copy"], check=True)
    mount.stop()
    command("reencrypt", "-k", "key", "vault")
    command("restore", "-k", "key", "vault", "plain")
    with opened("plain/disk") as file:
        os.pwrite(file, b"more", 5 << 20)
    for target in ("vault", "second"):
        command("sync", "-k", "key", "--checksum", "plain", target)
        command("restore", "-k", "key", target, f"{target}.out")
        assert sum(path.stat().st_blocks for path in Path(target).rglob("*")) < 8192
        for name in ("disk", "copy"):
            check(f"{target}.out/{name}")
    command("encrypt", "-k", "key", "-o", "one.bst", input=b"")
    command("truncate", "-k", "key", "--size", "100G", "one.bst")
    assert os.stat("one.bst").st_blocks < 4096


def test_attributes_that_backups_go_by(mount):
    def seen():
        return {
            path: (found.st_ino, found.st_ctime_ns, found.st_mtime_ns, found.st_nlink)
            for path in Path("mnt").rglob("*")
            for found in [path.lstat()]
        }

    os.makedirs("mnt/d/e")
    sizes = {"small": 10, "large": 1 << 20}
    for name, size in sizes.items():
        Path("mnt/d", name).write_bytes(bytes(size))
    os.symlink("d", "mnt/link")
    mount.restart()
    before = seen()
    assert before[Path("mnt/d")][3] == 3
    assert all(entry.inode() == before[Path(entry)][0] for entry in os.scandir("mnt/d"))
    Path("mnt/d/large").read_bytes()
    mount.restart()
    assert seen() == before
    for name in sizes:
        path = Path("mnt/d", name)
        with opened(path) as file:
            os.write(file, b"edit")
        os.utime(path, ns=(0, before[path][2]))
    mount.restart()
    for path in (Path("mnt/d", name) for name in sizes):
        (inode, changed, modified, _), old = seen()[path], before[path]
        assert (inode, modified, changed > old[1]) == (old[0], old[2], True)


def snapshot(top):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {path.relative_to(top): describe(path) for path in Path(top).rglob("*")}


def random_step(rng, top, files):
    """Does one thing under `top`, and returns what a program would have seen."""

    def path():
        return os.path.join(top, *rng.choices("abc", k=rng.choice([1, 1, 2, 2, 3])))

    def offset():
        return max(0, rng.choice([0, 0, RECORD, 2 * RECORD]) + rng.randint(-5000, 5000))

    def reopen(flags):
        new = os.open(path(), flags | os.O_NOFOLLOW, rng.choice([0o600, 0o644]))
        old, files[slot] = files[slot], new
        os.close(old)

    def read():
        os.posix_fadvise(files[slot], 0, 0, os.POSIX_FADV_DONTNEED)
        return os.pread(files[slot], offset(), offset()), os.fstat(files[slot]).st_size

    def sync_folder():
        with opened(os.path.dirname(path()), os.O_RDONLY | os.O_DIRECTORY) as folder:
            os.fsync(folder)

    slot = rng.randrange(len(files))
    steps = [
        (5, lambda: reopen(os.O_RDWR | os.O_CREAT)),
        (1, lambda: reopen(os.O_RDWR | os.O_CREAT | rng.choice([os.O_TRUNC, os.O_EXCL]))),
        (1, lambda: reopen(os.O_RDWR | os.O_APPEND)),
        (8, lambda: os.pwrite(files[slot], rng.randbytes(offset() + 1), offset())),
        (4, read),
        (2, lambda: os.ftruncate(files[slot], offset())),
        (1, lambda: os.posix_fallocate(files[slot], offset(), 100)),
        (3, lambda: os.fsync(files[slot])),
        (1, sync_folder),
        (5, lambda: os.rename(path(), path())),
        (4, lambda: os.unlink(path())),
        (4, lambda: os.mkdir(path())),
        (2, lambda: os.rmdir(path())),
        (1, lambda: os.symlink("nowhere", path())),
        (1, lambda: os.chmod(path(), rng.choice([0o700, 0o755]))),
        (1, lambda: sorted(os.listdir(path()))),
    ]
    try:
        return rng.choices([step for _, step in steps], [weight for weight, _ in steps])[0]()
    except OSError as error:
        return error.errno


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_match_a_plain_folder(unmounted, seed):
    os.mkdir("plain")
    # So few descriptors make the mount close and reopen its backing files all the time.
    unmounted.start(before=["prlimit", "--nofile=40"] if seed == 0 else [])
    sides = [
        (random.Random(seed), top, [os.open(f"{top}/{n}", os.O_RDWR | os.O_CREAT) for n in "abcd"])
        for top in ("plain", "mnt")
    ]
    for step in range(3000):
        expected, found = (random_step(*side) for side in sides)
        assert found == expected, step
        if step % 250 == 0:
            assert snapshot("mnt") == snapshot("plain"), step
    for _, _, files in sides:
        for file in files:
            os.close(file)
    unmounted.stop()
    assert "warning" not in unmounted.said()
    unmounted.start()
    assert snapshot("mnt") == snapshot("plain")
