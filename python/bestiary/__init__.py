"""Encrypted files that seek and change in place, and five ciphers built for speed. Unaudited.

- The command line's files: `encrypt`, `decrypt`, `encrypt_file`, `decrypt_file`, `open`.
- Authenticated ciphers: `TwofishGCM` and its relatives, and for research `PiCipher` and `Phelix`.
- Twofish's older modes: `bestiary.twofish`.
- Stream ciphers, for research or broken: `TPy`, `Scream` and their relatives. See `algorithms`.
- With their extras: `bestiary.fsspec` and `bestiary.dask`.
"""

import importlib
from types import ModuleType

from . import _native, twofish
from ._ciphers import (
    Algorithm,
    Lengths,
    Phelix,
    PiCipher,
    Py,
    Py6,
    Pypy,
    Scream,
    Scream0,
    ScreamF,
    TPy,
    TPy6,
    TPypy,
    TwofishEAX,
    TwofishGCM,
    TwofishOCB,
    TwofishOptions,
    TwofishSIV,
    algorithms,
)
from ._credentials import Credentials
from ._errors import AuthenticationError, BestiaryError, WrongKeyError
from ._files import EncryptedFile, EncryptedTextFile
from ._open import open as open
from ._whole import decrypt, decrypt_file, encrypt, encrypt_file

__version__ = _native.VERSION

# `open` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "Algorithm",
    "AuthenticationError",
    "BestiaryError",
    "Credentials",
    "EncryptedFile",
    "EncryptedTextFile",
    "Lengths",
    "Phelix",
    "PiCipher",
    "Py",
    "Py6",
    "Pypy",
    "Scream",
    "Scream0",
    "ScreamF",
    "TPy",
    "TPy6",
    "TPypy",
    "TwofishEAX",
    "TwofishGCM",
    "TwofishOCB",
    "TwofishOptions",
    "TwofishSIV",
    "WrongKeyError",
    "algorithms",
    "decrypt",
    "decrypt_file",
    "encrypt",
    "encrypt_file",
    "twofish",
]


def __getattr__(name: str) -> ModuleType:
    """Imports the modules that need an extra only when they are used."""
    if name in ("dask", "fsspec"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
