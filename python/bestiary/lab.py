"""Traces of the ciphers, and experiments on what their papers claim."""

import dataclasses
import warnings

from . import _native
from ._types import Buffer, Progress, Unpack, count
from .raw import Parameters

__all__ = ["Report", "Row", "Step", "experiments", "run", "trace"]


@dataclasses.dataclass(frozen=True)
class Step:
    """One part of a cipher's work. The last step has no section, and holds the `output`."""

    section: str | None
    """The section of the paper that defines it."""
    title: str
    values: dict[str, str] = dataclasses.field(repr=False)
    """Hex, by the paper's names: words as numbers with spaces between, and bytes in their order."""


def trace(
    alg: str,
    key: Buffer | None,
    data: Buffer = b"",
    *,
    smn: Buffer | None = None,
    **parameters: Unpack[Parameters],
) -> list[Step]:
    """Every value inside a cipher, for its key set-up and a message of up to 1024 bytes.

    A trace shows the key, and gives a `UserWarning` that says so.
    """
    steps = _native.trace(alg, key, data, smn=smn, **parameters)
    warnings.warn("a trace shows the key; never trace one that protects anything", stacklevel=2)
    return [Step(section or None, title, dict(values)) for section, title, values in steps]


@dataclasses.dataclass(frozen=True)
class Row:
    """One figure, beside the published one."""

    what: str
    printed: str | None
    ours: float
    """Infinite if the sample held no case to measure."""
    error: float
    """Its standard error."""
    agrees: bool | None
    """Whether the two agree within their rounding and three errors, if they can be compared."""


@dataclasses.dataclass(frozen=True)
class Report:
    """What an experiment found."""

    samples: int | None
    rows: list[Row]
    notes: list[str]
    svg: str | None = dataclasses.field(repr=False)
    """An avalanche's heat map."""


def experiments() -> dict[str, str]:
    """Each experiment's name, and what it measures."""
    return dict(_native.experiments())


def run(
    name: str, *, seed: int = 0, samples: int | None = None, progress: Progress | None = None
) -> Report:
    """Runs an experiment on all cores, under keys that it draws from `seed`."""
    samples = None if samples is None else count("samples", samples)
    found = _native.run_experiment(name, count("seed", seed), samples, progress)
    return Report(rows=[Row(*row) for row in found.pop("rows")], **found)
