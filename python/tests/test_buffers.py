"""Small reads and writes, which go through buffers."""

import contextlib
import gc
import io
import itertools
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bestiary
import pytest
from helpers import KEY, RECORD, flipped

LINES = [b"x" * (n * n % 701) + b"\n" for n in range(1000)] + [b"y" * 3 * RECORD + b"\n", b"end"]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("mode", ["r+b", "a+b"])
def test_any_mixture_of_calls_agrees_with_a_plain_file(mode, seed):
    rng, start = random.Random(seed), b"".join(LINES[:300])
    Path("x").write_bytes(bestiary.encrypt(start, key=KEY))
    Path("plain").write_bytes(start)
    with bestiary.open("x", mode, key=KEY) as ours, open("plain", mode, buffering=0) as theirs:
        for _ in range(400):
            name, *arguments = rng.choice(
                [
                    *[("write", rng.choice(LINES[:1000]))] * 3,
                    *[("readline",)] * 3,
                    ("readline", rng.randrange(500)),
                    ("read", rng.randrange(500)),
                    ("seek", rng.randrange(2 * RECORD)),
                    ("seek", 0, io.SEEK_END),
                    ("truncate", rng.randrange(RECORD, 3 * RECORD)),
                ]
            )
            for _ in range(rng.choice([1, 1, 30])):
                assert getattr(ours, name)(*arguments) == getattr(theirs, name)(*arguments)
                assert ours.tell() == theirs.tell()
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == Path("plain").read_bytes()


@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
def test_lines_come_back_as_far_as_any_damage(source):
    with bestiary.open("x", "wb", key=KEY) as file:
        file.writelines(LINES)
    stored = Path("x").read_bytes()
    with bestiary.open(source(stored), key=KEY) as file:
        assert list(file) == LINES
    read = []
    with (
        bestiary.open(source(flipped(stored, 4096 + 2 * RECORD + 999)), key=KEY) as file,
        pytest.raises(bestiary.AuthenticationError),
    ):
        read.extend(file)
    assert read == b"".join(LINES)[: 2 * RECORD].splitlines(keepends=True)[:-1]


@pytest.mark.parametrize("mode", ["r+b", "r+"])
def test_a_buffered_write_that_fails_keeps_the_rest_from_being_committed(mode):
    stored = flipped(bestiary.encrypt(bytes(3 * RECORD), key=KEY), 4096 + RECORD + 999)
    Path("x").write_bytes(stored)
    file = bestiary.open("x", mode, key=KEY)
    file.seek(RECORD - 2)
    for _ in range(4):
        file.write(b"n" if "b" in mode else "n")
    with pytest.raises(bestiary.AuthenticationError):
        file.close()
    assert file.closed
    assert Path("x").read_bytes() == stored


@pytest.mark.parametrize("in_cycle", [False, True])
def test_text_that_is_still_buffered_is_missed(in_cycle):
    def forget():
        holder = [bestiary.open("x", "a", key=KEY)]
        holder[0].write("short")
        holder.append(holder if in_cycle else None)
        del holder
        gc.collect()

    with pytest.warns(RuntimeWarning, match="never closed"):
        forget()
    assert bestiary.inspect("x").size == 0


def test_threads_that_share_a_file_get_whole_lines():
    lines = [b"%d\n" % n for n in range(300_000)]
    with (
        bestiary.open(io.BytesIO(bestiary.encrypt(b"".join(lines), key=KEY)), key=KEY) as file,
        ThreadPoolExecutor(4) as pool,
    ):
        shares = list(pool.map(list, [file] * 4))
    assert sorted((line for share in shares for line in share), key=int) == lines


@pytest.mark.parametrize("mode", ["w", "a"])
def test_an_interrupt_never_leaves_a_hole(mode):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for run in range(100):
            file, written = bestiary.open(str(run), mode, key=KEY), 0
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.001 + run * 2e-5)
                while True:
                    file.write(f"{written:0999}\n")
                    written += 1
            try:
                file.close()
            except OSError:
                # Only a log can go on after a write was cut short.
                assert mode == "w"
                continue
            with bestiary.open(str(run), "r", key=KEY) as file:
                numbers = [int(line) for line in file]
            assert numbers in (list(range(written)), list(range(written + 1)))
    finally:
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_a_signal_handler_that_writes_loses_and_doubles_nothing(mode):
    accepted = []

    def write(*_):
        line = b"%d\n" % next(numbers)
        with contextlib.suppress(RuntimeError):
            file.write(line)
            accepted.append(line)

    numbers, before = itertools.count(), signal.signal(signal.SIGALRM, write)
    try:
        with bestiary.open("x", mode, key=KEY) as file:
            signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
            for n in range(300_000):
                write()
                if mode == "ab" and n % 20_000 == 0:
                    file.commit()
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    with bestiary.open("x", key=KEY) as file:
        assert sorted(file) == sorted(accepted)


@pytest.mark.parametrize(("mode", "data"), [("wb", b"end"), ("w", "end")])
def test_a_finaliser_in_a_cycle_can_finish_a_file(mode, data):
    class Owner:
        def __del__(self):
            self.file.write(data)
            self.file.close()

    gc.collect()
    owner = Owner()
    owner.file, owner.cycle = bestiary.open("x", mode, key=KEY), owner
    del owner
    gc.collect()
    assert bestiary.inspect("x").size == 3


def test_a_write_that_interrupts_the_close_is_refused_and_not_dropped(monkeypatch):
    file = bestiary.open("x", "ab", key=KEY)
    file.write(b"one\n")
    save = file._save

    def interrupted():
        save()
        with pytest.raises(RuntimeError, match="reentrant"):
            file.write(b"late\n")

    monkeypatch.setattr(file, "_save", interrupted)
    file.close()
    assert bestiary.decrypt(Path("x").read_bytes(), key=KEY) == b"one\n"
