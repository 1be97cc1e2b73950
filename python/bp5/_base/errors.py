"""What bp5 raises where no built-in exception says enough."""


class Error(Exception):
    """The base of bp5's own exceptions."""

    __module__ = "bp5"


class DamagedError(Error):
    """Stored bytes are missing or wrong."""

    __module__ = "bp5"


class UnsupportedError(Error):
    """The dataset is valid, but needs something that bp5 lacks."""

    __module__ = "bp5"


class NotADatasetError(Error):
    """The path exists, but holds no dataset."""

    __module__ = "bp5"


class LockedError(Error):
    """Another writer has the dataset open."""

    __module__ = "bp5"


class AbortedError(Error):
    """A collective call has failed on another rank, and so has no effect on any."""

    __module__ = "bp5"


class MismatchError(Error, ValueError):
    """The ranks contradict each other, so the collective call has no effect."""

    __module__ = "bp5"
