"""Where two datasets, or two series, differ."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import bp5
from bp5.analysis._diff_fields import CellComparison, Surplus
from bp5.analysis._diff_values import Deviation, Tolerance, is_number, mismatches
from bp5.analysis._field import Field
from bp5.analysis._snapshots import Snapshots

if TYPE_CHECKING:
    from bp5.openpmd import Iteration, Node, Series

# These say how and when a series was stored, and nothing about what it holds.
_OF_THE_FILES = frozenset(
    {"basePath", "date", "iterationEncoding", "iterationFormat", "meshesPath", "particlesPath"}
)
_OF_THE_STEPS = frozenset({"closed", "snapshot"})
_OF_THE_VALUES = frozenset({"shape", "unitSI", "value"})


@dataclass(frozen=True)
class Difference:
    """One way in which the sides differ.

    ============= ==============================================================================
    `kind`        `a` and `b`
    ============= ==============================================================================
    ``missing``   Whether that side has the step or, with a `name`, the variable or group
    ``attribute`` Its value, or None
    ``dtype``     The type's name
    ``shape``     The shape, or None for a local array
    ``blocks``    A local array's number of blocks
    ``written``   A `Surplus`: the cells that only this side has written
    ``values``    None; see `values`
    ============= ==============================================================================
    """

    kind: Literal["missing", "attribute", "dtype", "shape", "blocks", "written", "values"]
    name: str | None
    a: Any = None
    b: Any = None
    step: int | None = None
    """The step or iteration. None for the attributes of the whole."""
    block: int | None = None
    """The first of a local array's blocks whose shapes differ."""
    values: Deviation | None = None


def differences(
    a: Snapshots, b: Snapshots, *, rtol: float = 0.0, atol: float = 0.0, attrs: bool = True
) -> Iterator[Difference]:
    """Compare two datasets or two series in bounded memory, as ``bp5 diff`` does.

    Parameters
    ----------
    a, b
        From `open_snapshots`. Steps and iterations are paired by their numbers.
    rtol, atol
        Numbers agree if ``|a - b| <= atol + rtol * max(|a|, |b|)``, in SI units for a series.
    attrs
        Whether to compare the attributes.
    """
    comparison = _Comparison(Tolerance(rtol, atol), attrs)
    if isinstance(a.source, bp5.Reader) and isinstance(b.source, bp5.Reader):
        return comparison.of_datasets(a, b, (a.source, b.source))
    if isinstance(a.source, bp5.Reader) or isinstance(b.source, bp5.Reader):
        series, plain = ("second", "first") if a.noun == "step" else ("first", "second")
        raise ValueError(f"the {series} is an openPMD series and the {plain} is a plain dataset")
    return comparison.of_series(a, b, (a.source, b.source))


@dataclass
class _Comparison:
    tolerance: Tolerance
    with_attrs: bool

    def of_datasets(
        self, a: Snapshots, b: Snapshots, readers: tuple[bp5.Reader, bp5.Reader]
    ) -> Iterator[Difference]:
        steps = [{step.index: step for step in reader.steps} for reader in readers]
        standing: dict[str, Difference] = {}
        previous = None
        for number, in_a, in_b in _paired(a.numbers, b.numbers):
            if not (in_a and in_b):
                yield Difference("missing", None, in_a, in_b, number)
                continue
            one, other = a.at(number), b.at(number)
            for name, *_ in _paired(one.names(), other.names()):
                for found in self._of_fields(name, one.field(name), other.field(name)):
                    yield replace(found, step=number)
            if self.with_attrs:
                x, y = steps[0][number], steps[1][number]
                # Attributes last from step to step, so most need no second look.
                follows = previous == number - 1
                names = {*x.attrs_set(), *y.attrs_set()} if follows else {*x.attrs, *y.attrs}
                for found in self._of_lasting_attrs(names, x.attrs, y.attrs, standing):
                    yield replace(found, step=number)
            previous = number
        if self.with_attrs:
            last_a, last_b = (reader.attrs for reader in readers)
            yield from self._of_lasting_attrs({*last_a, *last_b}, last_a, last_b, standing)

    def _of_lasting_attrs(
        self,
        names: Iterable[str],
        a: Mapping[str, Any],
        b: Mapping[str, Any],
        standing: dict[str, Difference],
    ) -> Iterator[Difference]:
        """Leaves out the differences that are `standing` from earlier steps, and updates those."""
        for name in sorted(names):
            x, y, known = a.get(name), b.get(name), standing.pop(name, None)
            if not _agree(x, y, self.tolerance.rtol):
                standing[name] = Difference("attribute", name, x, y)
                if known is None or not (_agree(known.a, x) and _agree(known.b, y)):
                    yield standing[name]

    def of_series(
        self, a: Snapshots, b: Snapshots, series: "tuple[Series, Series]"
    ) -> Iterator[Difference]:
        yield from self._of_attrs("/", series[0], series[1], _OF_THE_FILES)
        for number, in_a, in_b in _paired(a.numbers, b.numbers):
            if in_a and in_b:
                found = self._of_iterations(*(side.iterations[number] for side in series))
                yield from (replace(difference, step=number) for difference in found)
            else:
                yield Difference("missing", None, in_a, in_b, number)

    def _of_iterations(self, a: "Iteration", b: "Iteration") -> Iterator[Difference]:
        # A snapshot's names lack groups and particle patches, so this walks the iterations.
        yield from self._of_attrs("", a, b, _OF_THE_STEPS)
        yield from self._of_nodes("meshes", a.meshes, b.meshes)
        yield from self._of_nodes("particles", a.particles, b.particles)

    def _of_nodes(self, path: str, a: "Node", b: "Node") -> Iterator[Difference]:
        fields = _field_of(a), _field_of(b)
        yield from self._of_attrs(f"{path}/", a, b, _OF_THE_VALUES if any(fields) else frozenset())
        if any(fields):
            yield from self._of_fields(path, *fields)
        below_a, below_b = dict(a.children()), dict(b.children())
        for name, in_a, in_b in _paired(below_a, below_b):
            if in_a and in_b:
                yield from self._of_nodes(f"{path}/{name}", below_a[name], below_b[name])
            else:
                yield Difference("missing", f"{path}/{name}", in_a, in_b)

    def _of_attrs(
        self, prefix: str, a: "Node", b: "Node", ignored: frozenset[str]
    ) -> Iterator[Difference]:
        x, y = (a.attrs, b.attrs) if self.with_attrs else ({}, {})
        for name in sorted({*x, *y} - ignored):
            if not _agree(x.get(name), y.get(name), self.tolerance.rtol):
                yield Difference("attribute", prefix + name, x.get(name), y.get(name))

    def _of_fields(self, name: str, a: Field | None, b: Field | None) -> Iterator[Difference]:
        if a is None or b is None:
            yield Difference("missing", name, a is not None, b is not None)
            return
        if (types := (_type_name(a.dtype), _type_name(b.dtype)))[0] != types[1]:
            yield Difference("dtype", name, *types)
        if a.shape != b.shape:
            yield Difference("shape", name, a.shape, b.shape)
            return
        units = a.unit_SI, b.unit_SI
        if not all(0 < abs(unit) < math.inf for unit in units):  # It would make all values alike.
            if not _agree(*units):
                yield Difference("attribute", f"{name}/unitSI", *units)
            units = 1.0, 1.0
        cells = CellComparison(a, b, replace(self.tolerance, units=units))
        if a.shape is None:
            yield from _of_local_blocks(name, a, b, cells)
        else:
            cells.add_whole(a.shape)
        if cells.surplus != (Surplus(), Surplus()):
            yield Difference("written", name, *cells.surplus)
        for member, deviation in cells.deviations.items():
            if deviation.count:
                yield Difference("values", ".".join([name, *member]), values=deviation)


def _of_local_blocks(name: str, a: Field, b: Field, cells: CellComparison) -> Iterator[Difference]:
    """A local block has no place but its number. Those that match in shape go to `cells`."""
    shapes_a, shapes_b = a.boxes[1], b.boxes[1]
    if len(shapes_a) != len(shapes_b):
        yield Difference("blocks", name, len(shapes_a), len(shapes_b))
    is_reported = False
    for block, rows in enumerate(zip(shapes_a, shapes_b, strict=False)):
        x, y = (tuple(row.tolist()) for row in rows)
        if x == y:
            cells.add_block(block, x)
        elif not is_reported:
            is_reported = True
            yield Difference("shape", name, x, y, block=block)


def _paired(a: Iterable[Any], b: Iterable[Any]) -> Iterator[tuple[Any, bool, bool]]:
    """Each key in order, and whether each side has it."""
    in_a, in_b = set(a), set(b)
    return ((key, key in in_a, key in in_b) for key in sorted(in_a | in_b))


def _field_of(node: "Node") -> Field | None:
    from bp5.openpmd import RecordComponent

    return Field.of(node) if isinstance(node, RecordComponent) and node.has_values else None


def _type_name(dtype: np.dtype[Any]) -> str:
    """Without byte order and padding, which belong to the storage."""
    if dtype.names is not None:
        members = (f"{name}: {_type_name(dtype[name])}" for name in dtype.names)
        return f"struct({', '.join(members)})"
    if dtype.shape:
        return f"{_type_name(dtype.base)}{list(dtype.shape)}"
    return "string" if dtype.kind in "OU" else dtype.name


def _agree(a: Any, b: Any, rtol: float = 0.0) -> bool:
    """Attributes go by value, since not every backend keeps their types, or a list of one.

    `atol` is in the units of the data, and would hide a different grid spacing.
    """
    if a is None or b is None:
        return a is b
    x, y = np.ravel(a), np.ravel(b)
    if len(x) != len(y) or is_number(x.dtype) != is_number(y.dtype):
        return False
    return not len(mismatches(x, y, Tolerance(rtol)).places)
