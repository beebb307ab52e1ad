"""Encrypted files that seek and change in place, and five ciphers built for speed. Unaudited.

- The command line's files: `encrypt`, `decrypt`, `encrypt_file`, `decrypt_file`, `open`.
- Copies of files and folders: `sync`, `restore`.
- Their health: `inspect`, `verify`, `repair`, `salvage`.
- Their keys: `generate_key`, `keygen`, `opened_slots`, `add_slots`, `remove_slot`, `reencrypt`,
  `trust`.
- Authenticated ciphers: `TwofishGCM` and its relatives, and for research `PiCipher` and `Phelix`.
- Other programs' data: `extract` for containers, and `bestiary.raw` for bare ciphertext.
- Twofish's older modes: `bestiary.twofish`.
- Stream ciphers, for research or broken: `TPy`, `Scream` and their relatives. See `algorithms`.
- Random generators: `TwofishRng` and `PhelixRng`.
- For study: `trace`, `bestiary.lab` and `bestiary.parts`.
- With their extras: `bestiary.fsspec` and `bestiary.dask`.
"""

import importlib
from types import ModuleType

from . import _native, lab, parts, raw, twofish
from ._base import EncryptedFile
from ._ciphers import (
    Algorithm,
    Lengths,
    Phelix,
    Py,
    Py6,
    Pypy,
    Scream,
    Scream0,
    ScreamF,
    TPy,
    TPy6,
    TPypy,
    TwofishCCM,
    TwofishEAX,
    TwofishGCM,
    TwofishOCB,
    TwofishOptions,
    TwofishSIV,
    algorithms,
)
from ._credentials import Credentials
from ._errors import (
    AuthenticationError,
    BestiaryError,
    UntrustedError,
    WouldLoseError,
    WrongKeyError,
)
from ._extract import ContainerInfo, ContainerOptions, extract, extract_info
from ._folders import Entry, FolderError, Summary, ls, restore, sync
from ._health import FolderInfo, Info, Repair, Report, Slot, repair, salvage, verify
from ._health import inspect as inspect
from ._keys import add_slots, generate_key, keygen, opened_slots, reencrypt, remove_slot, trust
from ._open import open as open
from ._pi import PiCipher, PiState
from ._random import PhelixRng, TwofishRng
from ._text import EncryptedTextFile
from ._whole import decrypt, decrypt_file, encrypt, encrypt_file
from .lab import trace

__version__ = _native.VERSION

# `open` and `inspect` are left out, so that `import *` does not hide Python's own.
__all__ = [
    "Algorithm",
    "AuthenticationError",
    "BestiaryError",
    "ContainerInfo",
    "ContainerOptions",
    "Credentials",
    "EncryptedFile",
    "EncryptedTextFile",
    "Entry",
    "FolderError",
    "FolderInfo",
    "Info",
    "Lengths",
    "Phelix",
    "PhelixRng",
    "PiCipher",
    "PiState",
    "Py",
    "Py6",
    "Pypy",
    "Repair",
    "Report",
    "Scream",
    "Scream0",
    "ScreamF",
    "Slot",
    "Summary",
    "TPy",
    "TPy6",
    "TPypy",
    "TwofishCCM",
    "TwofishEAX",
    "TwofishGCM",
    "TwofishOCB",
    "TwofishOptions",
    "TwofishRng",
    "TwofishSIV",
    "UntrustedError",
    "WouldLoseError",
    "WrongKeyError",
    "add_slots",
    "algorithms",
    "decrypt",
    "decrypt_file",
    "encrypt",
    "encrypt_file",
    "extract",
    "extract_info",
    "generate_key",
    "keygen",
    "lab",
    "ls",
    "opened_slots",
    "parts",
    "raw",
    "reencrypt",
    "remove_slot",
    "repair",
    "restore",
    "salvage",
    "sync",
    "trace",
    "trust",
    "twofish",
    "verify",
]


def __getattr__(name: str) -> ModuleType:
    """Imports the modules that need an extra only when they are used."""
    if name in ("dask", "fsspec"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
