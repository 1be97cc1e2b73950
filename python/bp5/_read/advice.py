"""What to say when a dataset is not found."""

from contextlib import suppress

from bp5._base.errors import Error, NotADatasetError
from bp5._base.location import Location, Url
from bp5._base.other_formats import told_as_other
from bp5._base.patterns import is_file_based, patterns_in

_MOST_NAMES = 3


def explained(
    error: FileNotFoundError | NotADatasetError, path: Location, timeout: float
) -> Exception | None:
    """An error that says more, if there is more to say."""
    # A web server need not know of a folder, such as a Zarr store.
    may_exist = isinstance(error, NotADatasetError) or isinstance(path, Url)
    if may_exist and (message := told_as_other(path)):
        return NotADatasetError(message)
    if isinstance(error, NotADatasetError):
        advice = _what_to_open_in(path)
        return NotADatasetError(f"{error}; {advice}") if advice else None
    cause = f"{error.strerror} after waiting {timeout:g} s" if timeout > 0 else error.strerror
    if is_file_based(path):
        cause = f"{cause}; a name with %T is for bp5.Series"
    return (
        None if cause == error.strerror else FileNotFoundError(error.errno, cause, error.filename)
    )


def _what_to_open_in(folder: Location) -> str | None:
    """By names alone: only a higher layer can tell what is a series."""
    with suppress(OSError, Error):
        if not folder.is_dir():
            return None
        if patterns := patterns_in(folder) or patterns_in(folder, ("h5", "hdf5", "json")):
            calls = (f"bp5.Series({str(pattern)!r})" for pattern in patterns[:_MOST_NAMES])
            return f"if its numbered files are an openPMD series, call {' or '.join(calls)}"
        children: list[Location] = list(folder.iterdir())
        if names := sorted(c.name for c in children if c.suffix in (".bp", ".bp4", ".bp5")):
            return f"name a dataset in it, such as {' or '.join(names[:_MOST_NAMES])}"
    return None
