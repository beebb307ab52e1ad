"""Names for what the calls take. Some exist only for type checkers, and are `Any` at run time."""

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


__all__ = ["Buffer", "Progress", "Self", "StrPath", "Unpack", "count"]
