"""What a release made public stays, and takes the calls that it took."""

import ast
import json

import pytest

from support import DATA
from support.public_names import describe


def parameters(description):
    """The positional ones in order, and the default of each by name: None if it has none."""
    text = description.removeprefix("call").replace("<", "'<").replace(">", ">'")
    found = ast.parse(f"def f{text}: ...").body[0].args
    positional = [p.arg for p in found.posonlyargs + found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
    names = positional + [p.arg for p in found.kwonlyargs]
    by_name = {n: d and ast.unparse(d) for n, d in zip(names, defaults, strict=True)}
    by_name |= {stars: "()" for stars, p in [("*", found.vararg), ("**", found.kwarg)] if p}
    return positional, by_name


def still_serves(old, new):
    if new is None or not (old.startswith("call") and new.startswith("call")):
        return new == old
    (old_order, old_defaults), (order, defaults) = parameters(old), parameters(new)
    return (
        order[: len(old_order)] == old_order
        and all(n in defaults and d in (None, defaults[n]) for n, d in old_defaults.items())
        and all(defaults[name] is not None for name in defaults.keys() - old_defaults.keys())
    )


def test_every_released_name_signature_and_flag_is_there():
    released, current = json.loads((DATA / "public_names.json").read_text()), describe()
    broken = {
        n: current.get(n) for n, old in released.items() if not still_serves(old, current.get(n))
    }
    assert broken == {}


@pytest.mark.parametrize(
    ("new", "serves"),
    [
        ("call(a, b=1, d=0, *, c=2, e=3)", True),
        ("call(a=0, b=1, c=2)", True),
        ("call(b, a=1, *, c=2)", False),
        ("call(a, b=2, *, c=2)", False),
        ("call(a, b=1)", False),
        ("call(a, b=1, *, c=2, d)", False),
        ("", False),
        (None, False),
    ],
)
def test_which_changes_break_a_caller(new, serves):
    assert still_serves("call(a, b=1, *, c=2)", new) == serves
