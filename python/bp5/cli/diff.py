"""``bp5 diff``."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from bp5._base.errors import SkippedWarning
from bp5._base.location import Url
from bp5.cli._describe import count_text, shape_text, value_text
from bp5.cli._errors import CommandError, one_line_errors
from bp5.cli._export import write_json
from bp5.cli._options import json_option
from bp5.cli._paths import transfer_bar, typed_place
from bp5.cli._selection import find_source
from bp5.cli._terminal import printable

if TYPE_CHECKING:
    from bp5.analysis import Deviation, Difference

_DIFFERENT, _TROUBLE = 1, 2


@click.command
@click.argument("a")
@click.argument("b")
@click.option(
    "--rtol",
    type=float,
    default=0.0,
    metavar="NUMBER",
    help="The relative tolerance, by default 0.",
)
@click.option(
    "--atol",
    type=float,
    default=0.0,
    metavar="NUMBER",
    help="The absolute tolerance, by default 0.",
)
@click.option("--no-attrs", is_flag=True, help="Leave out the attributes.")
@json_option
def diff(*, a: str, b: str, rtol: float, atol: float, no_attrs: bool, as_json: bool) -> None:
    """Say where two datasets or two series differ, and by how much.

    Numbers agree if |a - b| <= atol + rtol * max(|a|, |b|). The exit status is 0 if A and B are
    the same, 1 if not, and 2 if they could not be compared.

    Example: bp5 diff before.bp after.bp --rtol 1e-12
    """
    with one_line_errors(_TROUBLE), _refusing_damage():
        from bp5.analysis import differences, open_snapshots

        with (
            transfer_bar(a if isinstance(typed_place(a), Url) else b),
            open_snapshots(find_source(a)) as one,
            open_snapshots(find_source(b)) as other,
        ):
            found = differences(one, other, rtol=rtol, atol=atol, attrs=not no_attrs)
            compared = len(set(one.numbers) & set(other.numbers))
            if as_json:
                count = len(listed := [dataclasses.asdict(difference) for difference in found])
                write_json({"same": not count, "steps_compared": compared, "differences": listed})
            else:
                count = _print_differences(found, one.noun)
                verdict = count_text(count, "difference") if count else "no differences"
                print(f"{verdict}, {count_text(compared, one.noun)} compared")
    if count:
        raise SystemExit(_DIFFERENT)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """A series skips a damaged iteration, and two that both do must not pass as the same."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", SkippedWarning)
        try:
            yield
        except SkippedWarning as skipped:
            raise CommandError(f"{skipped.what} cannot be read: {skipped.cause}") from None


def _print_differences(found: "Iterable[Difference]", noun: str) -> int:
    """Prints each as it comes, and returns their number."""
    count = 0
    for side, run in groupby(found, lambda d: None if d.name is not None else _holder(d)):
        if side is not None:  # A run that ended early would give a line for each step.
            steps = [difference.step for difference in run]
            count += len(steps)
            span = f"{len(steps)} {noun}s from {steps[0]} to {steps[-1]}"
            print(f"{span if len(steps) > 1 else f'{noun} {steps[0]}'}: only in {side}")
            continue
        for difference in run:
            count += 1
            place = "" if difference.step is None else f"{noun} {difference.step}: "
            title = "attribute " if difference.kind == "attribute" else ""
            print(printable(f"{place}{title}{difference.name}: {_text(difference)}"))
    return count


def _holder(difference: "Difference") -> str:
    return "A" if difference.a else "B"


def _text(difference: "Difference") -> str:
    a, b = difference.a, difference.b
    if difference.values is not None:
        return _values_text(difference.values)
    match difference.kind:
        case "missing":
            return f"only in {_holder(difference)}"
        case "attribute":
            return _attribute_text(a, b)
        case "shape":
            block = "" if difference.block is None else f"block {difference.block} has the "
            a, b = ("local" if s is None else shape_text(s) if s else "scalar" for s in (a, b))
            return f"{block}shape {a} in A, {b} in B"
        case "blocks":
            return f"{count_text(a, 'block')} in A, {b} in B"
        case "written":
            return "; ".join(
                f"{count_text(cells.count, 'cell')} written only in {side}, first{_at(cells.first)}"
                for side, cells in (("A", a), ("B", b))
                if cells.count
            )
        case _:
            return f"type {a} in A, {b} in B"


def _attribute_text(a: Any, b: Any) -> str:
    if a is None or b is None:
        side, value = ("B", b) if a is None else ("A", a)
        return f"only in {side}, {value_text(value, brief=True)}"
    # Long values are cut short, unless that would hide the difference.
    brief = value_text(a, brief=True) != value_text(b, brief=True)
    return f"{value_text(a, brief=brief)} in A, {value_text(b, brief=brief)} in B"


def _values_text(found: "Deviation") -> str:
    first, absolute, relative = found.first_unmeasured, found.absolute, found.relative
    if first is not None and not first.index:
        return _pair(first)
    parts = [f"{found.count} of {count_text(found.compared, 'value')} different"]
    if absolute is not None and relative is not None:
        size = absolute.difference
        size = str(size) if isinstance(size, int) else f"{size:.6g}"
        parts.append(f"largest absolute {size}{_at(absolute.index)} ({_pair(absolute)})")
        parts.append(f"largest relative {relative.difference:.6g}{_at(relative.index)}")
    if first is not None:
        title = "" if isinstance(first.a, str | bytes) else f"{found.unmeasured} not finite, "
        parts.append(f"{title}first{_at(first.index)} ({_pair(first)})")
    if found.units != (1, 1):
        parts.append("unitSI {} in A, {} in B".format(*found.units))
    return "; ".join(parts)


def _pair(cell: Any) -> str:
    return f"{value_text(cell.a)} in A, {value_text(cell.b)} in B"


def _at(index: Sequence[int]) -> str:
    return f" at {list(index)}" if index else ""
