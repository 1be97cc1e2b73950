"""openPMD-api's exceptions."""

import bp5

Error = bp5.Error


class ErrorWrongAPIUsage(Error, ValueError):
    """The call makes no sense for this object, or not now."""


class ErrorNoSuchAttribute(Error, KeyError, AttributeError):
    """The object has no attribute of that name."""


class NoSuchKey(KeyError, IndexError):
    """A dict raises the one, and openPMD-api the other."""


class NegativeIndex(NoSuchKey, TypeError):
    """openPMD-api takes it for the wrong type."""


class OutsideError(ErrorWrongAPIUsage, IndexError):
    """A chunk leaves its component."""
