"""The ciphers' inner functions, for experiments of your own.

NOT for real data: they are slow, leak through timing and wipe nothing. A number that does not fit
its word raises `OverflowError`.
"""

from ._native import (
    PyState,
    ScreamRound,
    SimplifiedTwofish,
    phelix_block,
    phelix_h,
    pi_permute,
    pi_star,
    twofish_h,
    twofish_q0,
    twofish_q1,
)

__all__ = [
    "PyState",
    "ScreamRound",
    "SimplifiedTwofish",
    "phelix_block",
    "phelix_h",
    "pi_permute",
    "pi_star",
    "twofish_h",
    "twofish_q0",
    "twofish_q1",
]
