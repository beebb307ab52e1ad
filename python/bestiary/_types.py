"""Names for what the calls take. Some exist only for type checkers, and are `Any` at run time."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self, Unpack
else:

    class Unpack:
        def __class_getitem__(cls, item):
            return Any

    Buffer = Self = Any

StrPath: TypeAlias = str | os.PathLike[str]

__all__ = ["Buffer", "Self", "StrPath", "Unpack"]
