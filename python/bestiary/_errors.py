"""The errors that are bestiary's own. A bad argument is a ValueError, and failed I/O an OSError."""


class BestiaryError(Exception):
    """The base of `WrongKeyError` and `AuthenticationError`."""


class WrongKeyError(BestiaryError):
    """No credential opens the file, or the context is not its own."""


class AuthenticationError(BestiaryError):
    """The data is damaged, cut short, forged, of another version, or not a bestiary file.

    From a bare cipher it may also mean a wrong key, which a tag cannot tell from damage.
    """


for _error in (BestiaryError, WrongKeyError, AuthenticationError):
    _error.__module__ = "bestiary"
