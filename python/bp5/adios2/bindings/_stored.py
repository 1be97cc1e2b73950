"""What a reading engine shows: variables with their selections, and attributes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import bp5
from bp5._base.block_array import MinMax
from bp5.adios2.bindings._attribute import Attribute
from bp5.adios2.bindings._enums import Accuracy, ShapeID
from bp5.adios2.bindings._errors import unsupported
from bp5.adios2.bindings._types import name_of_stored, number_text
from bp5.adios2.bindings._variable import Variable


class Contents:
    """Of the current step, or without one, of the whole dataset."""

    def __init__(self, reader: bp5.Reader, like_bp4: bool, shows_all: bool) -> None:
        self.reader, self.like_bp4, self._shows_all = reader, like_bp4, shows_all or like_bp4
        self.step: bp5.Step | None = None
        self.inquired: dict[str, Attribute] = {}
        self.removed_names, self.removed_attrs = set[str](), set[str]()
        """What the program has removed from its `IO`. The next step brings it back."""
        self._variables: dict[str, StoredVariable] = {}
        self._steps: dict[int, bp5.Step] = {}

    def enter(self, step: bp5.Step) -> None:
        self.step = step
        self.removed_names.clear()
        self.removed_attrs.clear()
        if not self.like_bp4:  # There, selections last.
            self._variables.clear()

    @property
    def names(self) -> Mapping[str, Any]:
        if self.step is not None:
            return self.step
        return self.reader if self._shows_all else {}

    @property
    def attrs(self) -> Mapping[str, Any]:
        if self.step is not None and not self.like_bp4:
            return self.step.attrs
        return self.reader.attrs if self._shows_all else {}

    def listed_names(self) -> set[str]:
        return set(self.names) - self.removed_names

    def listed_attrs(self) -> list[str]:
        return [name for name in self.attrs if name not in self.removed_attrs]

    def variable(self, name: str) -> "StoredVariable | None":
        if name not in self.names or name in self.removed_names:
            return None
        if name not in self._variables:
            self._variables[name] = StoredVariable(self, name)
        return self._variables[name]

    def attribute(self, name: str) -> Attribute:
        self.inquired[name] = Attribute(name, self.attrs[name])
        return self.inquired[name]

    def step_count(self, name: str) -> int:
        return 1 if self.step is not None and not self.like_bp4 else len(self.reader[name])

    def array(self, name: str, position: int) -> bp5.Array:
        """In the current step, or else in the one at `position` among those that have it."""
        if self.step is not None:
            if name not in self.step:
                raise ValueError(f"step {self.step.index} has no variable {name!r}")
            return self.step[name]
        if position >= len(held := self.reader[name].steps):
            raise ValueError(f"variable {name!r} has {len(held)} steps, and no step {position}")
        if held[position] not in self._steps:
            self._steps = {step.index: step for step in self.reader.steps}
        return self._steps[held[position]][name]


class StoredVariable(Variable):
    """Without a selection it is all of a global array, or the first block of a local one."""

    def __init__(self, contents: Contents, name: str) -> None:
        first = contents.array(name, 0)
        count = first.block(0).shape if first.shape is None else ()
        super().__init__(name, name_of_stored(first.stored_type), first.shape or (), (), count)
        self._contents, self._count = contents, ()
        self._is_by_block = first.shape is None

    def _array(self, position: int | None = None) -> bp5.Array:
        return self._contents.array(self._name, self._steps[0] if position is None else position)

    def _block_of(self, array: bp5.Array) -> bp5.Block:
        try:
            return array.block(self._block)
        except IndexError as error:
            raise ValueError(str(error)) from None

    def Shape(self, step: int | None = None) -> list[int]:
        return list(self._array(step).shape or ())

    def Start(self) -> list[int]:
        return list(self._start or [0] * len(self._shape))

    def Count(self) -> list[int]:
        if self._count:
            return list(self._count)
        return list(self._block_of(self._array()).shape) if self._is_by_block else self.Shape()

    def Steps(self) -> int:
        return self._contents.step_count(self._name)

    def GetAccuracy(self) -> Accuracy:
        return Accuracy(0.0, 0.0, False)

    def SetSelection(self, selection: Sequence[Sequence[int]]) -> None:
        super().SetSelection(selection)
        self._is_by_block = self._shape_id is ShapeID.LocalArray

    def SetBlockSelection(self, block: int) -> None:
        super().SetBlockSelection(block)
        if self._shape_id is ShapeID.GlobalArray:
            self._is_by_block, self._start, self._count = True, (), ()

    def SetStepSelection(self, selection: Sequence[int]) -> None:
        if self._contents.step is not None:
            raise RuntimeError("steps can be selected only in Mode.ReadRandomAccess")
        super().SetStepSelection(selection)

    def _as_defined(self) -> Variable:
        """For putting what was read."""
        place = (tuple(dims) for dims in (self.Shape(), self.Start(), self.Count()))
        defined = Variable(self._name, self._type, *place)  # type: ignore[arg-type]
        defined._codec = self._codec
        return defined

    def _minmax(self, position: int | None = None) -> MinMax:
        is_of_all = self._contents.step is None and position is None
        pair = (self._contents.reader[self._name] if is_of_all else self._array(position)).minmax
        return pair and tuple(np.array(pair, self._dtype))

    def _planned_read(self) -> tuple[tuple[int, ...], Callable[[Any], object]]:
        """The shape of the selection as it is now, steps first, and a function that reads it."""
        if self._dtype is None:
            unsupported(f"structures, such as {self._name!r}: read them with bp5.open")
        first, steps = (0, 1) if self._contents.step is not None else self._steps
        count = self.Count()
        start = self._start or [0] * len(count)
        box = tuple(slice(at, at + n) for at, n in zip(start, count, strict=True))
        last = self._part(first + steps - 1, box)
        if not math.prod(count):
            return (steps, *count), lambda _: None
        if steps > 1 and not self._is_by_block:
            history = self._contents.reader[self._name]
            if history.shape is not None:
                index = (slice(first, first + steps), *box)
                return (steps, *count), lambda out: history.read(index, out=out)
        parts = [*(self._part(first + i, box) for i in range(steps - 1)), last]
        return (steps, *count), lambda out: [
            part.read(box, out=out[i, ...]) for i, part in enumerate(parts)
        ]

    def _part(self, position: int, box: tuple[slice, ...]) -> bp5.Array | bp5.Block:
        array = self._array(position)
        part = self._block_of(array) if self._is_by_block else array
        shape = part.shape or ()
        fits = (cut.stop <= n or cut.start == cut.stop for cut, n in zip(box, shape, strict=False))
        if len(box) != len(shape) or not all(fits):
            raise ValueError(
                f"variable {self._name!r}: the start {self.Start()} and the count {self.Count()} "
                f"leave the shape {list(shape)}"
            )
        return part

    def _blocks_information(self, position: int) -> list[dict[str, str]]:
        if self._contents.step is not None and self._contents.like_bp4:  # Any step can be named.
            steps = self._contents.reader.steps
            if position >= len(steps) or self._name not in steps[position]:
                return []
            array = steps[position][self._name]
        elif self._contents.step is None and position >= self.Steps():
            return []
        else:
            array = self._array(position)

        def describe(block: bp5.Block) -> dict[str, str]:
            pair = block.minmax if block.dtype.kind in "biuf" else None
            least, greatest = (number_text(n, "g") for n in pair) if pair else ("", "")
            return {
                "BlockID": str(block.index),
                "Count": ",".join(map(str, block.shape)) or "0",
                "IsReverseDims": "False",
                "IsValue": str(not block.shape),
                "Max": greatest,
                "Min": least,
                "Start": ",".join(map(str, block.start or ())) or "0",
                "WriterID": str(block.writer),
            }

        return [describe(block) for block in array.blocks]
