"""bestiary's Twofish, under the name that libraries written for PyPI's `twofish` import."""

from bestiary.twofish import Twofish

__all__ = ["Twofish"]
