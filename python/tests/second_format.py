"""The second reader's keys, headers and records, written from docs/format.md alone.

Twofish-GCM and Argon2id come from libgcrypt 1.10 or later.
"""

import bisect
import ctypes
import ctypes.util
import hashlib
import hmac
import struct
import unicodedata
from ctypes import byref, c_size_t, c_ulong, c_void_p

MAGIC = bytes.fromhex("89 42 53 54 0d 0a 1a 0a")
KEY, PASSPHRASE, AGE, AGE_POST_QUANTUM = 1, 2, 3, 4
DATA, INDEX, ROOT = 1, 2, 3
TWOFISH, GCM, ARGON2, ARGON2ID = 10, 9, 64, 2  # from gcrypt.h

gcrypt = ctypes.CDLL(ctypes.util.find_library("gcrypt") or "libgcrypt.so.20")
gcrypt.gcry_check_version(None)  # initialises the library


class WrongKey(Exception):
    """No slot opens, or the context is wrong."""


class Refused(Exception):
    """The file is damaged, over a limit or unsupported."""


class Unsound(Refused):
    """A header cannot be read, or fails check 1 or 2."""


def require(condition, problem, refusal=Refused):
    if not condition:
        raise refusal(problem)


def call(name, *args):
    require(getattr(gcrypt, name)(*args) == 0, f"{name} failed")


def sized(buffer):
    return buffer, c_size_t(len(buffer))


def twofish_gcm(key, nonce, aad, ciphertext, tag):
    """Return the plaintext, or None if the tag does not hold."""
    handle, out = c_void_p(), ctypes.create_string_buffer(len(ciphertext))
    call("gcry_cipher_open", byref(handle), TWOFISH, GCM, 0)
    try:
        call("gcry_cipher_setkey", handle, *sized(key))
        call("gcry_cipher_setiv", handle, *sized(nonce))
        call("gcry_cipher_authenticate", handle, *sized(aad))
        call("gcry_cipher_decrypt", handle, *sized(out), *sized(ciphertext))
        return None if gcrypt.gcry_cipher_checktag(handle, *sized(tag)) else out.raw
    finally:
        gcrypt.gcry_cipher_close(handle)


def argon2id(password, salt, m, t, p):
    handle, out = c_void_p(), ctypes.create_string_buffer(32)
    inputs = *sized(password), *sized(salt), None, c_size_t(0), None, c_size_t(0)
    call("gcry_kdf_open", byref(handle), ARGON2, ARGON2ID, (c_ulong * 4)(32, t, m, p), 4, *inputs)
    try:
        call("gcry_kdf_compute", handle, None)
        call("gcry_kdf_final", handle, c_size_t(32), out)
        return out.raw
    finally:
        gcrypt.gcry_kdf_close(handle)


def label(name):
    return f"bestiary v1 {name}\0".encode()


def sha256(name, message):
    return hashlib.sha256(label(name) + message).digest()


def mac(key, message):
    return hmac.digest(key, message, "sha256")


def hkdf(salt, ikm, info, n):
    prk, okm = mac(salt, ikm), b""
    while len(okm) < n:
        okm += mac(prk, okm[-32:] + info + bytes([len(okm) // 32 + 1]))
    return okm[:n]


def parse_slots(area, count):
    require(1 <= count <= 64, "bad number of slots")
    slots = []
    for _ in range(count):
        require(len(area) >= 6, "the slots overrun the header")
        kind, length = struct.unpack_from("<HI", area)
        require(length <= len(area) - 6, "the slots overrun the header")
        body, area = area[6 : 6 + length], area[6 + length :]
        require(length == {KEY: 80, PASSPHRASE: 92}.get(kind, length), "bad slot length")
        require(kind not in (AGE, AGE_POST_QUANTUM) or length <= 4096, "bad slot length")
        if kind == PASSPHRASE:
            m, t, p = struct.unpack_from("<III", body)
            require(t >= 1 and 1 <= p <= 255 and m >= 8 * p, "bad Argon2id parameters")
        slots.append((kind, body))
    require(sum(kind == PASSPHRASE for kind, _ in slots) <= 4, "too many passphrase slots")
    return slots


def open_slots(slots, file_id, key, passphrase):
    """Return the file key from the first slot that opens."""
    for kind, body in slots:
        salt, wrapped = body[-80:-64], body[-64:-32]
        if kind == KEY and key is not None and len(key) == 32:
            kek = key
        elif kind == PASSPHRASE and passphrase:
            m, t, p = struct.unpack_from("<III", body)
            if m > 1 << 20 or t > 16:  # too costly; m is in KiB
                continue
            kek = argon2id(unicodedata.normalize("NFC", passphrase).encode(), salt, m, t, p)
        else:
            continue
        prefix = struct.pack("<H", kind)
        okm = hkdf(salt, kek, label("slot") + prefix, 64)
        if hmac.compare_digest(body[-32:], mac(okm[32:], prefix + file_id + body[:-32])):
            return bytes(a ^ b for a, b in zip(wrapped, okm[:32], strict=True))
    raise WrongKey("no slot opens")


def layout(length):
    """Return the number of data records, of segments, and of bytes after the header."""
    records = -(-length // 65536)
    segments = -(-records // 256)
    return records, segments, length + 53 * (records + segments) + 45


def find_root(h, size):
    """Return the content's length and the root's offset, or None if no file has this size."""
    # The size grows with the content's length, so a binary search finds the only one that can fit.
    length = bisect.bisect_left(range(1 << 44), size - h, key=lambda n: layout(n)[2])
    _, segments, rest = layout(length)
    return (length, size - 45 - 16 * segments) if h + rest == size else None


def root_salt(data, h, size):
    """Return the bytes of `data` where a file of this size has its root's salt, or None."""
    found = find_root(h, size)
    return found and data[found[1] + 5 : found[1] + 21]


class Header:
    """The header that starts at `data[at]`, once it has passed checks 1 to 3."""

    def __init__(self, data, at=0):
        start = data[at : at + 56]
        require(len(start) == 56 and start[:8] == MAGIC, "not a bestiary file", Unsound)
        fields = struct.unpack("<HHIII16s16s", start[8:])
        version, self.suite, self.flags, self.h, count, self.file_id, self.id = fields
        require(version <= 1, "a newer format version")
        require(version == 1, "bad format version", Unsound)
        fits = self.h % 4096 == 0 and 0 < self.h <= min(1 << 20, len(data) - at)
        require(fits, "bad header length", Unsound)
        # The header without its id, which is how side files keep it.
        self.copy = start[:40] + bytes(16) + data[at + 56 : at + self.h]
        self.mac = self.copy[-64:-32]
        checksum = sha256("header checksum", self.copy[:-32])
        require(checksum == self.copy[-32:], "bad header checksum", Unsound)
        require(self.suite == 1, "unsupported suite")
        require(self.flags <= 3, "unknown flags")
        self.slots = parse_slots(self.copy[56:-64], count)

    def unlock(self, key=None, passphrase=None, context=None):
        """Make checks 5 to 7, and return the keys."""
        if (context is not None) != bool(self.flags & 1):
            raise WrongKey(
                "the file needs a context" if self.flags & 1 else "the file has no context"
            )
        keys = Keys(self, open_slots(self.slots, self.file_id, key, passphrase), context)
        if not keys.vouch_for(self):
            raise WrongKey("wrong context") if self.flags & 1 else Refused("bad header MAC")
        return keys


class Keys:
    """All that is derived from one file key."""

    def __init__(self, header, file_key, context):
        context_hash = bytes(32) if context is None else sha256("context", context.encode())
        self.file_id, self.file_key = header.file_id, file_key
        self.scope = struct.pack("<H", header.suite) + context_hash

    def derive(self, name, fields, n):
        return hkdf(self.file_id, self.file_key, label(name) + self.scope + fields, n)

    def holds(self, given, name, message, fields=b""):
        """Say whether `given` is the HMAC of `message` under the key of this name."""
        return hmac.compare_digest(given, mac(self.derive(name, fields, 32), message))

    def vouch_for(self, header):
        return self.holds(header.mac, "header", header.copy[:-64])

    def unseal(self, name, fields, aad, sealed):
        """Return the plaintext of a ciphertext and its tag, or None if the tag does not hold."""
        material = self.derive(name, fields, 80)
        return twofish_gcm(material[:32], material[32:44], aad, sealed[:-16], sealed[-16:])


class Records:
    """The records of `data` under a header, once their root has opened."""

    def __init__(self, data, header, keys):
        self.data, self.header, self.keys = data, header, keys
        found = find_root(header.h, len(data))
        require(found, "no length of content fits the file's size")
        self.length, at = found
        self.salt = data[at + 5 : at + 21]
        self.root = self.record(at, ROOT, 0, len(data) - at - 37, self.salt)
        require(self.root[:8] == struct.pack("<Q", self.length), "the root gives another length")
        self.version = sha256("version", header.mac + self.salt).hex()

    def record(self, at, kind, position, length, salt):
        if kind != ROOT and self.header.flags & 2 and salt == bytes(16):
            return bytes(length)
        name, aad = f"record {position} of kind {kind}", struct.pack("<BI", kind, length)
        require(self.data[at : at + 21] == aad + salt, f"{name} has the wrong kind, length or salt")
        aad += self.header.mac if kind == ROOT else b""
        fields = struct.pack("<BQ", kind, position) + salt
        plaintext = self.keys.unseal("record", fields, aad, self.data[at + 21 : at + 37 + length])
        require(plaintext is not None, f"{name} has a bad tag")
        return plaintext

    def content(self):
        records, segments, _ = layout(self.length)
        parts = []
        for segment in range(segments):
            start = self.header.h + segment * 16790821
            numbers = range(256 * segment, min(256 * segment + 256, records))
            lengths = [min(65536, self.length - 65536 * n) for n in numbers]
            at, salt = start + sum(lengths) + 37 * len(numbers), self.root[8 + 16 * segment :][:16]
            index = self.record(at, INDEX, segment, 16 * len(numbers), salt)
            for i, n in enumerate(numbers):
                salt = index[16 * i :][:16]
                parts.append(self.record(start + i * 65573, DATA, n, lengths[i], salt))
        return b"".join(parts)
