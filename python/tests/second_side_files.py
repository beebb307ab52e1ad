"""The second reader's journal and log, written from docs/format.md alone."""

import struct

from second_format import Header, Refused, WrongKey, find_root, require

JOURNAL_MAGIC = bytes.fromhex("89 42 53 4a 0d 0a 1a 0a")
LOG_MAGIC = bytes.fromhex("89 42 53 4c 0d 0a 1a 0a")
SECTOR = 4096
MOST_FRAMES = 1 << 26  # in bytes


class DamagedLog(Refused):
    """A log has lost a frame before its last, or breaks a rule."""


class Journal:
    """A journal that is not garbled. Nothing in it is vouched for until `unlock` returns."""

    def __init__(self, data):
        require(data[:8] == JOURNAL_MAGIC, "not a journal")
        self.data = data
        self.old = Header(data, 80)
        self.new = Header(data, 80 + self.old.h)
        require(self.old.h == self.new.h, "the journal's headers differ in length")
        self.headers = [self.old, self.new]
        fields = struct.unpack_from("<16sQQ16s16sQ", data, 8)
        self.id, self.old_size, self.new_size, self.old_salt, self.new_salt, self.count = fields
        self.roots = [(self.old_size, self.old_salt), (self.new_size, self.new_salt)]

    def unlock(self, credentials):
        """Check the HMACs, and read the extents, the mark and the copy of the last sector."""
        try:
            keys = self.old.unlock(**credentials)
        except WrongKey:
            keys = self.new.unlock(**credentials)
        require(all(map(keys.vouch_for, self.headers)), "the journal's headers differ in keys")

        data, at, self.extents = self.data, 80 + 2 * self.old.h, []
        for _ in range(self.count):
            require(at + 16 <= len(data), "the journal is cut short")
            offset, length = struct.unpack_from("<QQ", data, at)
            self.extents.append((offset, data[at + 16 : at + 16 + length]))
            at += 16 + length
        journal_mac = data[at : at + 32]
        self.is_checkpoint = keys.holds(journal_mac, "checkpoint", data[:at])
        holds = self.is_checkpoint or keys.holds(journal_mac, "journal", data[:at])
        require(holds, "bad journal MAC")
        end = self.old.h
        for offset, old in self.extents:
            require(end <= offset < offset + len(old) <= self.old_size, "an extent is out of place")
            end = offset + len(old)
            whole = offset % SECTOR == 0 and (end % SECTOR == 0 or end == self.old_size)
            require(whole, "an extent is not whole sectors")

        at = -(-(at + 32) // SECTOR) * SECTOR
        mark = data[at : at + 32]
        self.marked = keys.holds(mark, "commit", journal_mac)
        at, length = at + SECTOR, self.new_size % SECTOR
        last, last_mac = data[at : at + length], data[at + length : at + length + 32]
        kept = self.new_size < self.old_size and keys.holds(last_mac, "last sector", mark + last)
        self.last = last if kept else b""
        self.keys = keys

    def belongs_to(self, log):
        """Say whether this journal, which has been unlocked, is the log's."""
        return (
            self.id == log.id
            and self.roots[0] == log.roots[0]
            and self.old.copy == self.new.copy == log.header.copy
        )


class Log:
    """A log that is not garbled. Nothing in it is vouched for until `unlock` returns."""

    def __init__(self, data):
        require(data[:8] == LOG_MAGIC, "not a log")
        self.data = data
        self.header = Header(data, 48)
        self.headers = [self.header]
        self.id, self.size, self.salt = struct.unpack_from("<16sQ16s", data, 8)
        require(0 not in self.id, "the log's id has a zero byte")
        require(find_root(self.header.h, self.size), "no file has the size in the log")
        self.roots = [(self.size, self.salt)]
        self.start = self.header.h + SECTOR

    def unlock(self, credentials):
        require(not any(self.header.id), "the header in the log has an id")
        keys, end = self.header.unlock(**credentials), 48 + self.header.h
        self.mac = self.data[end : end + 32]
        require(keys.holds(self.mac, "log", self.data[:end]), "bad log MAC")
        self.keys = keys

    def has_head(self, at):
        message = struct.pack("<Q", at) + self.data[at : at + 36]
        return self.keys.holds(self.data[at + 36 : at + 68], "log head", message, self.mac)

    def frames(self, length):
        """Return what each good frame does to a base whose content has this length."""
        data, at, previous, frames = self.data, self.start, self.id, []
        require(len(data) <= self.start + MOST_FRAMES, "the log is too long", DamagedLog)
        while self.has_head(at):
            size, salt, named = struct.unpack_from("<I16s16s", data, at)
            require(size % SECTOR == 0 and 0 < size <= 4 << 20, "bad frame size", DamagedLog)
            require(named == previous, "a frame follows the wrong one", DamagedLog)
            if at + size > len(data):
                break
            fields = self.mac + struct.pack("<Q", at) + salt
            frame = data[at : at + size]
            plaintext = self.keys.unseal("log frame", fields, frame[:68], frame[68:])
            if plaintext is None:
                break
            kept, length, writes = parse_frame(plaintext, length)
            frames.append((kept, length, writes))
            at, previous = at + size, salt
        later = range(at + SECTOR, len(data), SECTOR)
        require(not any(map(self.has_head, later)), "a frame follows a lost one", DamagedLog)
        return frames


def parse_frame(plaintext, length_before):
    kept, length, count = struct.unpack_from("<QQI", plaintext)
    require(kept <= min(length, length_before) and length <= 1 << 44, "bad lengths", DamagedLog)
    at, end, writes = 20, 0, []
    for _ in range(count):
        require(at + 12 <= len(plaintext), "the writes overrun their frame", DamagedLog)
        offset, n = struct.unpack_from("<QI", plaintext, at)
        at += 12 + n
        require(at <= len(plaintext), "the writes overrun their frame", DamagedLog)
        require(end <= offset < offset + n <= length, "a write is out of place", DamagedLog)
        writes.append((offset, plaintext[at - n : at]))
        end = offset + n
    require(not any(plaintext[at:]), "a frame has bytes after its writes", DamagedLog)
    return kept, length, writes


def apply_frames(base, frames):
    content = bytearray(base)
    for kept, length, writes in frames:
        content[kept:] = bytes(length - kept)
        for offset, new in writes:
            content[offset : offset + len(new)] = new
    return bytes(content)
