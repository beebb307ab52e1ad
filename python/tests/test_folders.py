"""`sync` and `restore`, and the other calls on a folder."""

import os
import pickle
from pathlib import Path

import bestiary
import pytest
from helpers import ROOT

KEY = bytes(32)


def contents(top: Path) -> dict[Path, bytes]:
    return {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}


@pytest.fixture
def trees(tmp_path: Path) -> tuple[Path, Path, Path]:
    """A plain folder, its encrypted copy, and a name to restore to."""
    plain, encrypted, restored = (tmp_path / name for name in ("plain", "encrypted", "restored"))
    (plain / "d").mkdir(parents=True)
    (plain / "a").write_bytes(b"one")
    (plain / "d" / "b").write_bytes(bytes(200_000))
    bestiary.sync(plain, encrypted, key=KEY)
    return plain, encrypted, restored


def test_a_folder_follows_its_source_and_comes_back(trees: tuple[Path, Path, Path]) -> None:
    plain, encrypted, restored = trees
    (plain / "a").rename(plain / "c")
    planned = bestiary.sync(plain, encrypted, delete=True, dry_run=True, key=KEY)
    done = bestiary.sync(plain, encrypted, delete=True, checksum=True, key=KEY)
    assert (done.changes, done.version) == (planned.changes, bestiary.inspect(encrypted).version)
    assert (planned.changes, planned.unchanged) == ({"a": "deleted", "c": "created"}, 1)

    assert bestiary.restore(encrypted, restored, "c", key=KEY).changes == {"c": "created"}
    reports = []
    bestiary.restore(encrypted, restored, key=KEY, progress=lambda *report: reports.append(report))
    assert contents(restored) == contents(plain)
    assert reports[-1][0] == reports[-1][1] > 200_000


def test_failures_are_raised_after_the_rest_is_done(trees: tuple[Path, Path, Path]) -> None:
    plain, encrypted, restored = trees
    os.truncate(encrypted / bestiary.ls(encrypted, "a", key=KEY)[0].stored, 4100)
    with pytest.raises(bestiary.AuthenticationError, match="folder is damaged: 'a'"):
        bestiary.verify(encrypted, key=KEY)
    with pytest.raises(bestiary.FolderError, match=r"^'a': ") as caught:
        bestiary.restore(encrypted, restored, key=KEY)
    summary = pickle.loads(pickle.dumps(caught.value)).summary
    assert isinstance(summary.failures["a"], bestiary.AuthenticationError)
    assert list(contents(restored)) == [Path("d/b")]

    mended = bestiary.sync(plain, encrypted, key=KEY)
    assert (mended.changes, mended.version) == (
        {"a": "mended"},
        bestiary.verify(encrypted, key=KEY),
    )


def test_slips_are_refused(trees: tuple[Path, Path, Path], tmp_path: Path) -> None:
    plain, encrypted, restored = trees
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.sync(plain, encrypted, key=b"x" * 32)
    with pytest.raises(FileNotFoundError, match="the source"):
        bestiary.sync(restored, encrypted, key=KEY)
    for paths in ("../plain", []):
        with pytest.raises(ValueError, match="path"):
            bestiary.restore(encrypted, restored, paths, key=KEY)
    with pytest.raises(bestiary.AuthenticationError, match="not the expected"):
        bestiary.verify(encrypted, key=KEY, expect_version="0" * 64)

    key_file, single = tmp_path / "my.key", tmp_path / "single"
    bestiary.keygen(key_file)
    assert bestiary.sync(plain / "a", single, key_file=key_file).changes == {"": "created"}
    with pytest.raises(ValueError, match="never overwritten"):
        bestiary.restore(single, key_file, key_file=key_file)


def test_the_slots_of_a_folder_are_those_of_its_key_file(trees: tuple[Path, Path, Path]) -> None:
    plain, encrypted, restored = trees
    other = bestiary.generate_key()
    bestiary.add_slots(encrypted, key=KEY, new_key=other)
    assert bestiary.opened_slots(encrypted, key=other) == [1]
    bestiary.remove_slot(encrypted, 0, key=other)
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.restore(encrypted, restored, key=KEY)
    bestiary.restore(encrypted, restored, key=other)
    assert contents(restored) == contents(plain)


def test_newer_work_needs_force(trees):
    plain, encrypted, restored = trees
    bestiary.restore(encrypted, restored, key=KEY)
    (restored / "a").write_text("newer")
    with pytest.raises(bestiary.FolderError, match="force=True") as caught:
        bestiary.restore(encrypted, restored, key=KEY)
    assert isinstance(caught.value.summary.failures["a"], bestiary.WouldLoseError)
    assert bestiary.restore(encrypted, restored, exclude="a", key=KEY).changes == {}
    assert bestiary.restore(encrypted, restored, force=True, dry_run=True, key=KEY).changes
    assert (restored / "a").read_text() == "newer"
    bestiary.restore(encrypted, restored, force=True, key=KEY)
    assert contents(restored) == contents(plain)


def test_every_call_takes_a_folder(trees, tmp_path):
    _, encrypted, _ = trees
    a, d, b = bestiary.ls(encrypted, recursive=True, key=KEY)
    assert [(a.path, a.size), (d.kind, b.size)] == [("a", 3), ("folder", 200_000)]
    with bestiary.open(encrypted, "r", path="a", key=KEY) as file:
        assert file.read() == "one"
    with pytest.raises(OSError, match="sync"):
        bestiary.open(encrypted, "wb", path="a", key=KEY)
    with pytest.raises(FileNotFoundError):
        bestiary.open(encrypted, path="nowhere", key=KEY)
    with pytest.raises(bestiary.WrongKeyError, match="from its top"):
        bestiary.open(encrypted / a.stored, key=KEY)

    (encrypted / "bestiary.key").unlink()
    assert bestiary.inspect(encrypted).key_files == 1
    assert "bestiary.key" in bestiary.repair(encrypted, key=KEY).mended[0]
    version = bestiary.reencrypt(encrypted, key=KEY)
    assert bestiary.verify(encrypted, key=KEY, expect_version=version) == version

    a, _, b = bestiary.ls(encrypted, recursive=True, key=KEY)
    with (encrypted / b.stored).open("r+b") as file:
        file.seek(5000)
        file.write(b"damage")
    report = bestiary.salvage(encrypted, tmp_path / "saved", path="d/b", key=KEY)
    assert (report.gaps, (tmp_path / "saved").stat().st_size) == ((range(65536),), 200_000)
    for entry in (a, b):
        (encrypted / entry.stored).unlink()
    with pytest.raises(bestiary.FolderError, match="removed"):
        bestiary.ls(encrypted, key=KEY)
    assert bestiary.verify(encrypted, seal=True, force=True, key=KEY) != version


@pytest.mark.skipif(os.name != "posix", reason="the second reader needs libgcrypt")
def test_the_second_reader_agrees(trees):
    from second_folder import Folder

    plain, encrypted, _ = trees
    (plain / "link").symlink_to("d/b")
    for length in (20, 21, 80, 81, 255):
        (plain / "d" / os.fsdecode(b"\xff" * length)).write_bytes(bytes(length))
    (plain / "a").chmod(0o600)
    version = bestiary.sync(plain, encrypted, key=KEY).version

    def described(path):
        found = path.lstat()
        content = path.read_bytes() if path.is_file() else None
        return found.st_mode & 0o777, found.st_mtime_ns, b"d/b" if path.is_symlink() else content

    expected = {bytes(path.relative_to(plain)): described(path) for path in plain.rglob("*")}
    assert Folder(encrypted, KEY).read() == (version, expected | {b"": described(plain)})

    key = bytes.fromhex((ROOT / "testdata/kit/key").read_text().split()[-1])
    sample = Folder(ROOT / "testdata/folder-2", key, "sample").read()[1]
    assert sample[b"notes/plan.txt"][::2] == (0o640, b"attack at dawn\n")
