"""The errors that are bestiary's own. A bad argument is a ValueError, and failed I/O an OSError."""

# An error's message names no more faults than this.
_MOST_NAMED = 8


class BestiaryError(Exception):
    """The base of all our own errors."""


class WrongKeyError(BestiaryError):
    """No credential opens the file, or the context is not its own."""


class UntrustedError(BestiaryError):
    """Only an age identity opens the file, and a stranger may have made it. See `trust`."""


class WouldLoseError(BestiaryError):
    """A `sync` or a `restore` would lose newer work, or empty a folder. `force=True` lets it."""


class AuthenticationError(BestiaryError):
    """The data is damaged, cut short, forged, of another version, or not a bestiary file.

    From a bare cipher it may also mean a wrong key, which a tag cannot tell from damage.
    """


def describe(faults: list[str]) -> str:
    """The first few of `faults`, and how many more there are."""
    more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
    return "; ".join(faults[:_MOST_NAMED]) + more


for _error in (BestiaryError, WrongKeyError, UntrustedError, WouldLoseError, AuthenticationError):
    _error.__module__ = "bestiary"
