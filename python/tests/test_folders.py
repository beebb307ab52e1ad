"""`sync` and `restore`, and the other calls on a folder."""

import os
import pickle
from pathlib import Path

import bestiary
import pytest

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
    assert planned == bestiary.sync(plain, encrypted, delete=True, checksum=True, key=KEY)
    assert (planned.changes, planned.unchanged) == ({"a": "deleted", "c": "created"}, 1)

    assert bestiary.restore(encrypted, restored, "c", key=KEY).changes == {"c": "created"}
    reports = []
    bestiary.restore(encrypted, restored, key=KEY, progress=lambda *report: reports.append(report))
    assert contents(restored) == contents(plain)
    assert reports[-1][0] == reports[-1][1] > 200_000


def test_failures_are_raised_after_the_rest_is_done(trees: tuple[Path, Path, Path]) -> None:
    plain, encrypted, restored = trees
    os.truncate(encrypted / "a", 4100)
    with pytest.raises(bestiary.AuthenticationError, match="folder is damaged: 'a'"):
        bestiary.verify(encrypted, key=KEY)
    with pytest.raises(bestiary.FolderError, match=r"^'a': ") as caught:
        bestiary.restore(encrypted, restored, key=KEY)
    summary = pickle.loads(pickle.dumps(caught.value)).summary
    assert isinstance(summary.failures["a"], bestiary.AuthenticationError)
    assert list(contents(restored)) == [Path("d/b")]

    assert bestiary.sync(plain, encrypted, key=KEY).changes == {"a": "mended"}
    version = bestiary.inspect(encrypted / ".bestiary-key").version
    assert bestiary.verify(encrypted, key=KEY) == version


def test_slips_are_refused(trees: tuple[Path, Path, Path], tmp_path: Path) -> None:
    plain, encrypted, restored = trees
    with pytest.raises(bestiary.WrongKeyError):
        bestiary.sync(plain, encrypted, key=b"x" * 32)
    with pytest.raises(FileNotFoundError, match="the source"):
        bestiary.sync(restored, encrypted, key=KEY)
    for paths in ("../plain", []):
        with pytest.raises(ValueError, match="path"):
            bestiary.restore(encrypted, restored, paths, key=KEY)
    with pytest.raises(ValueError, match="no version"):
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
