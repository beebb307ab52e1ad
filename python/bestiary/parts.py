"""The ciphers' inner functions, for experiments of your own.

NOT for real data: they leak through timing and wipe nothing.

Each takes one value as numbers, or many as a numpy array or as a buffer of little-endian words, and
answers in the same form. A number that does not fit its word raises `OverflowError`.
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
    twofish_mds,
    twofish_mds_inverse,
    twofish_q0,
    twofish_q1,
    twofish_rs,
    twofish_sbox,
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
    "twofish_mds",
    "twofish_mds_inverse",
    "twofish_q0",
    "twofish_q1",
    "twofish_rs",
    "twofish_sbox",
]
