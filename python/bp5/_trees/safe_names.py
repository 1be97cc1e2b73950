"""Maps names to ones that a tree can hold, and that stay within it."""

import itertools
from collections.abc import Callable, Container, Iterable

OWN_PREFIX = "bp5_"
"""Of the attributes and the group that a conversion adds."""
HISTORY = "bp5_history"
"""The group that holds the earlier values of attributes."""

_LONGEST_BYTES = 200  # File systems and NetCDF stop at 255.


def plain_part(part: str, forbidden: str = "/") -> str:
    """What every tree asks of one part of a path."""
    part = "".join(c if c.isprintable() and c not in forbidden else "_" for c in part)
    part = part.encode()[:_LONGEST_BYTES].decode(errors="ignore")
    return f"_{part}" if not part.strip(".") or part.startswith(OWN_PREFIX) else part


def unused(name: str, *taken: Container[str]) -> str:
    numbered = (f"{name}_{n}" for n in itertools.count(1))
    options = itertools.chain([name], numbered)
    return next(option for option in options if not any(option in names for names in taken))


def distinct(wanted: dict[str, str], taken: Container[str] = ()) -> dict[str, str]:
    """Numbers the values that collide. A name that needed no change comes first."""
    free = {name: name for name, new in wanted.items() if name == new and name not in taken}
    used, others = set(free), {}
    for name in sorted(wanted.keys() - used):
        others[name] = unused(wanted[name], used, taken)
        used.add(others[name])
    return {name: free.get(name) or others[name] for name in wanted}


def parents(path: str) -> list[str]:
    """From the top down, without the root."""
    return [path[:end] for end, character in enumerate(path) if character == "/" and end]


def clean_path(name: str, clean_part: Callable[[str], str]) -> str:
    return "/".join(map(clean_part, name.removeprefix("/").split("/")))


def paths_of(names: Iterable[str], clean_part: Callable[[str], str]) -> dict[str, str]:
    """A path for each variable that is neither another's nor a group's."""
    wanted = {name: clean_path(name, clean_part) for name in names}
    return distinct(wanted, {group for path in wanted.values() for group in parents(path)})
