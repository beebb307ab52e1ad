"""What the calls take. Some names exist only for type checkers, and are `Any` at run time."""

import contextlib
import operator
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self, Unpack
else:

    class Unpack:
        def __class_getitem__(cls, item):
            return Any

    Buffer = Self = Any

StrPath: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[int, int | None], object]


def count(name: str, value: int, bits: int = 64) -> int:
    """Checks a number for the bindings, whose own refusal would be an `OverflowError`."""
    if not 0 <= operator.index(value) < 2**bits:
        raise ValueError(f"{name} must be at least 0, and under 2**{bits}")
    return value


def exact_bytes(data: Buffer | str) -> Buffer:
    """Text as UTF-8, never normalised. Python's own error would carry the text."""
    with contextlib.suppress(UnicodeEncodeError):
        return data.encode() if isinstance(data, str) else data
    raise ValueError("the text is not Unicode; give its bytes")


__all__ = ["Buffer", "Progress", "Self", "StrPath", "Unpack", "count", "exact_bytes"]
