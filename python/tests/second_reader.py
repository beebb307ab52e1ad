"""A second reader of bestiary files, written from docs/format.md alone to show that it is enough.

It reads suite 1 with a key or a passphrase. It skips age slots, and knows nothing of journals.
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


def require(condition, problem):
    if not condition:
        raise Refused(problem)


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


def read(
    data: bytes,
    *,
    key: bytes | None = None,
    passphrase: str | None = None,
    context: str | None = None,
) -> tuple[bytes, str]:
    """Return the content of a whole file and its version id in hex."""
    require(len(data) >= 56 and data[:8] == MAGIC, "not a bestiary file")
    version, suite, flags, h, count, file_id, update = struct.unpack("<HHIII16s16s", data[8:56])
    require(version == 1, "unsupported format version")
    require(h % 4096 == 0 and 0 < h <= min(1 << 20, len(data)), "bad header length")
    header = data[:40] + bytes(16) + data[56:h]
    require(sha256("header checksum", header[:-32]) == header[-32:], "bad header checksum")
    require(suite == 1, "unsupported suite")
    require(flags <= 1, "unknown flags")
    slots = parse_slots(header[56:-64], count)
    require(update == bytes(16), "an update was interrupted, and journals are unsupported")
    if (context is not None) != bool(flags):
        raise WrongKey("the file needs a context" if flags else "the file has no context")
    file_key = open_slots(slots, file_id, key, passphrase)
    context_hash = bytes(32) if context is None else sha256("context", context.encode())

    def derive(name, fields, n):
        info = label(name) + struct.pack("<H", suite) + context_hash + fields
        return hkdf(file_id, file_key, info, n)

    header_mac = header[-64:-32]
    if not hmac.compare_digest(header_mac, mac(derive("header", b"", 32), header[:-64])):
        raise WrongKey("wrong context") if flags else Refused("bad header MAC")

    def record(at, kind, position, length, salt):
        name, aad = f"record {position} of kind {kind}", struct.pack("<BI", kind, length)
        require(data[at : at + 21] == aad + salt, f"{name} has the wrong kind, length or salt")
        material = derive("record", struct.pack("<BQ", kind, position) + salt, 80)
        aad += header_mac if kind == ROOT else b""
        sealed = data[at + 21 : at + 37 + length]
        plaintext = twofish_gcm(material[:32], material[32:44], aad, sealed[:-16], sealed[-16:])
        require(plaintext is not None, f"{name} has a bad tag")
        return plaintext

    # The size grows with the content's length, so a binary search finds the only one that can fit.
    length = bisect.bisect_left(range(1 << 44), len(data) - h, key=lambda n: layout(n)[2])
    records, segments, size = layout(length)
    require(h + size == len(data), "no length of content fits the file's size")
    at = len(data) - 45 - 16 * segments
    root_salt = data[at + 5 : at + 21]
    root = record(at, ROOT, 0, 8 + 16 * segments, root_salt)
    require(root[:8] == struct.pack("<Q", length), "the root gives another length")

    content = []
    for segment in range(segments):
        start = h + segment * 16790821
        numbers = range(256 * segment, min(256 * segment + 256, records))
        lengths = [min(65536, length - 65536 * n) for n in numbers]
        at, salt = start + sum(lengths) + 37 * len(numbers), root[8 + 16 * segment :][:16]
        index = record(at, INDEX, segment, 16 * len(numbers), salt)
        for i, n in enumerate(numbers):
            content.append(record(start + i * 65573, DATA, n, lengths[i], index[16 * i :][:16]))
    return b"".join(content), sha256("version", header_mac + root_salt).hex()
