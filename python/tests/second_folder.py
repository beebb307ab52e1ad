"""A second reader of encrypted folders, written from docs/folder-format.md.

It reads a folder of format 2 that is sound, with a key, and refuses any other. Twofish-SIV comes
from libgcrypt.
"""

import base64
import ctypes
import hashlib
import re
import struct
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple

import second_format as file
import second_reader
from second_format import TWOFISH, call, gcrypt, require, sized

ECB, SIV, SET_DECRYPTION_TAG = 1, 15, 80  # from gcrypt.h
FILE, DIRECTORY, LINK = 1, 2, 3
TOP = bytes(16)


class Entry(NamedTuple):
    name: bytes
    head: bytes
    stem: str
    path: Path

    @property
    def kind(self):
        return self.head[1] >> 4 & 7

    @property
    def id(self):
        return self.head[2:18]


def base32(data):
    return base64.b32encode(data).decode().rstrip("=").lower()


def twofish(mode, key, data, aad=None, tag=None):
    """Encrypts one block, or opens SIV."""
    handle, out = c_void_p(), ctypes.create_string_buffer(len(data))
    call("gcry_cipher_open", byref(handle), TWOFISH, mode, 0)
    try:
        call("gcry_cipher_setkey", handle, *sized(key))
        if mode == SIV:
            call("gcry_cipher_authenticate", handle, *sized(aad))
            call("gcry_cipher_ctl", handle, SET_DECRYPTION_TAG, tag, c_size_t(16))
        call(f"gcry_cipher_{'de' if mode == SIV else 'en'}crypt", handle, *sized(out), *sized(data))
        return out.raw
    finally:
        gcrypt.gcry_cipher_close(handle)


def check_mark(data, key, context):
    header = file.Header(data)
    file_key = header.unlock(key, None, context).file_key
    context_hash = bytes(32) if context is None else file.sha256("context", context.encode())
    marking_key = file.hkdf(header.file_id, key, file.label("folder's mark"), 32)
    mark = file.mac(marking_key, header.file_id + file_key + context_hash)
    marks = [
        body[at : at + 32]
        for kind, body in header.slots
        if kind == 5
        for at in range(0, len(body), 32)
    ]
    require(mark in marks, "the key file has no mark")


class Folder:
    def __init__(self, top, key, context=None):
        self.top = Path(top)
        data = (self.top / "bestiary.key").read_bytes()
        check_mark(data, key, context)
        text = second_reader.read(data, key=key, context=context)[0]
        found = re.fullmatch(rb"bestiary folder 2\n([0-9a-f]{64})\n", text)
        require(found, "not a key file")
        self.folder_key = bytes.fromhex(found[1].decode())

    def key(self, name, n):
        return file.hkdf(bytes(32), self.folder_key, f"bestiary folder 2 {name}\0".encode(), n)

    def entry(self, directory, stem, path):
        sealed = base64.b32decode(stem.upper())
        plain = twofish(SIV, self.key("entries", 64), sealed[16:], directory, sealed[:16])
        head, name = plain[:24], plain[24:]
        if head[1] & 0x80:
            sealed = path.with_name(base32(name[:16]) + ".name").read_bytes()
            name = twofish(SIV, self.key("long names", 64), sealed, head[2:18], name[:16])
        return Entry(name.rstrip(b"\0"), head, stem, path)

    def entries(self, directory):
        name = base32(twofish(ECB, self.key("stores", 32), directory))
        found = []
        for path in (self.top / "d" / name[:2] / name[2:]).glob("*.bst"):
            stem = re.match("[a-z2-7]*", path.name)[0]
            if len(stem) in (96, 128, 160, 192) and ".bestiary-" not in path.name:
                found.append(self.entry(directory, stem, path))

        def is_replaced(old):
            text = b"bestiary folder 2 replaces\0" + old.stem.encode() + old.path.read_bytes()[-16:]
            rivals = [new for new in found if new.name == old.name or new.id == old.id]
            return hashlib.sha256(text).digest()[:6] in [new.head[18:] for new in rivals]

        return [entry for entry in found if not is_replaced(entry)]

    def content(self, entry):
        """Its plaintext and its version id."""
        if entry.kind not in (FILE, LINK):
            return None, bytes(32)
        data = entry.path.read_bytes()
        require(file.Header(data).file_id == entry.id, "the file is another entry's")
        content, version = second_reader.read(data, key=self.key("files", 32))
        return content, bytes.fromhex(version)

    def manifest(self):
        """The folder's version id, and the head, version id and time of each directory and name."""
        data = (self.top / "bestiary.manifest").read_bytes()
        (rest, version), records = second_reader.read(data, key=self.key("manifest", 32)), {}
        while rest:
            directory, head, id, seconds, nanoseconds, n = struct.unpack_from("<16s24s32sqIB", rest)
            records[directory, rest[85 : 85 + n]] = head, id, seconds * 10**9 + nanoseconds
            rest = rest[85 + -(-max(n, 1) // 20) * 20 :]
        return version, records

    def read(self):
        """The version id, and the mode, time and content of each path."""
        (version, records), found, unseen = self.manifest(), {}, [(b"", TOP)]
        for path, directory in unseen:
            for entry in self.entries(directory):
                head, id, time = records.pop((directory, entry.name), (None, None, None))
                content, its_id = self.content(entry)
                require((head, id) == (entry.head, its_id), "an entry has been put back")
                found[path + entry.name] = (
                    int.from_bytes(head[:2], "little") & 0o7777,
                    time,
                    content,
                )
                if entry.kind == DIRECTORY and entry.name:
                    unseen.append((path + entry.name + b"/", entry.id))
        require(not records, "an entry has been removed")
        return version, found
