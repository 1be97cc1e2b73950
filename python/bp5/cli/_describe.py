"""Short texts for types, shapes and values."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

_BRIEF_ITEMS = 8
_BRIEF_CHARACTERS = 80


def type_name(dtype: np.dtype[Any]) -> str:
    """NumPy's name for a number, else ``string`` or ``struct``."""
    if dtype.names is not None:
        return "struct"
    return "string" if dtype.kind in "OU" else dtype.name


def attribute_type(value: object) -> str:
    """The type of an attribute's elements."""
    return "string" if isinstance(value, str | list) else type_name(np.asarray(value).dtype)


def shape_text(shape: Sequence[int | None], dims: Sequence[str] | None = None) -> str:
    """Such as ``(*, 3)`` or ``(y: *, x: 3)``, where the star is a length that varies."""
    lengths = ("*" if n is None else str(n) for n in shape)
    return f"({', '.join(map('{}: {}'.format, dims, lengths) if dims else lengths)})"


def place_text(start: Sequence[int] | None, shape: Sequence[int]) -> str:
    """The slice that reads a block or, if it has no place in an array, its shape."""
    if not shape:
        return "scalar"
    if start is None:
        return shape_text(shape)
    return "[" + ", ".join(f"{at}:{at + n}" for at, n in zip(start, shape, strict=True)) + "]"


def count_text(count: int, noun: str) -> str:
    """Such as ``1 step`` or ``2 steps``."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def range_text(minmax: tuple[Any, Any] | None) -> str:
    """Such as ``-1 / 2.5``."""
    return "unknown" if minmax is None else " / ".join(_rounded(value) for value in minmax)


def value_text(value: object, *, brief: bool = False) -> str:
    """A number, a quoted string or a list of them. `brief` cuts long ones short."""
    if isinstance(value, str):
        cut = brief and len(value) > _BRIEF_CHARACTERS
        quoted = json.dumps(value[:_BRIEF_CHARACTERS] if cut else value, ensure_ascii=False)
        return quoted + "..." if cut else quoted
    if isinstance(value, list | np.ndarray):
        shown = value[:_BRIEF_ITEMS] if brief else value
        items = [value_text(item, brief=brief) for item in shown]
        if len(shown) < len(value):
            items.append(f"... {len(value) - len(shown)} more")
        return "[" + ", ".join(items) + "]"
    return str(value)


def _rounded(value: object) -> str:
    # Python formats a long double as a double, which may overflow.
    if isinstance(value, float | np.floating) and np.isfinite(float(value)):
        return f"{value:.6g}"
    return str(value)
