"""A variable that the program defines, with its selection."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import bp5
from bp5._base.block_array import MinMax
from bp5._codecs import CodecChoice
from bp5.adios2.bindings._enums import Accuracy, JoinedDim, LocalValueDim, ShapeID
from bp5.adios2.bindings._errors import unsupported
from bp5.adios2.bindings._operator import Operator
from bp5.adios2.bindings._types import DTYPES, number_text

Dims: TypeAlias = tuple[int, ...]
_NO_PUT = "", None, None, None, None
_SIZE_OF_A_STRING = 32  # That of C++'s std::string.


def as_dims(numbers: Iterable[Any]) -> Dims:
    dims = tuple(map(operator.index, numbers))
    if dims and min(dims) < 0:
        raise TypeError(f"extents and indices cannot be negative: {dims}")
    return dims


def _shape_id(shape: Dims, count: Dims) -> ShapeID:
    if shape == (LocalValueDim,):
        return ShapeID.LocalValue
    if JoinedDim in shape[1:]:
        unsupported("arrays that are joined along another axis than the first")
    if shape:
        return ShapeID.JoinedArray if shape[0] == JoinedDim else ShapeID.GlobalArray
    return ShapeID.LocalArray if count else ShapeID.GlobalValue


class Variable:
    def __init__(
        self,
        name: str,
        kind: str,
        shape: Dims = (),
        start: Dims = (),
        count: Dims = (),
        is_constant: bool = False,
    ) -> None:
        self._name, self._type, self._dtype = name, kind, DTYPES.get(kind)
        self._shape_id, self._shape = _shape_id(shape, count), shape
        self._start: Dims = ()
        self._count: Dims = ()
        self._block, self._steps = 0, (0, 1)
        self._operations: list[Operator] = []
        self._codec: CodecChoice = None
        self._accuracy = Accuracy(0.0, 0.0, False)
        self._last_put: tuple[Any, ...] = _NO_PUT
        """The name, dtype, count, shape and start of a small put, until one of them changes."""
        self._is_constant = False
        if self._shape_id is not ShapeID.LocalValue and (start or count):
            Variable.SetSelection(self, (start, count))
        self._is_constant = is_constant

    def Name(self) -> str:
        return self._name

    def Type(self) -> str:
        return self._type

    def Sizeof(self) -> int:
        return _SIZE_OF_A_STRING if self._type == "string" else DTYPES[self._type].itemsize

    def ShapeID(self) -> ShapeID:
        return self._shape_id

    def SingleValue(self) -> int:
        return int(self._shape_id in (ShapeID.GlobalValue, ShapeID.LocalValue))

    def Shape(self, step: int | None = None) -> list[int]:
        return list(self._shape)

    def Start(self) -> list[int]:
        return [0] if self._shape_id is ShapeID.LocalValue else list(self._start)

    def Count(self) -> list[int]:
        return [1] if self._shape_id is ShapeID.LocalValue else list(self._count)

    def Steps(self) -> int:
        return 0

    def StepsStart(self) -> int:
        return 0

    def BlockID(self) -> int:
        return self._block

    def SelectionSize(self) -> int:
        return math.prod(self.Count()) * self._steps[1]

    def _require_changeable(self, what: str) -> None:
        if self._is_constant or self.SingleValue():
            reason = "has constant dimensions" if self._is_constant else "is a single value"
            raise ValueError(f"variable {self._name!r} {reason}, so its {what} cannot be set")

    def SetShape(self, shape: Sequence[int]) -> None:
        self._require_changeable("shape")
        if len(shape) != len(self._shape) or not self._shape:
            raise ValueError(f"variable {self._name!r} cannot take the shape {list(shape)}")
        self._shape, self._last_put = as_dims(shape), _NO_PUT

    def SetSelection(self, selection: Sequence[Sequence[int]]) -> None:
        start, count = map(as_dims, selection)
        self._require_changeable("selection")
        is_global = self._shape_id is ShapeID.GlobalArray
        axes = len(self._shape or count)
        if len(count) != axes or (len(start) != axes and (start or is_global)):
            raise ValueError(
                f"variable {self._name!r} has {axes} axes, which the start {list(start)} and "
                f"the count {list(count)} do not fit"
            )
        self._start, self._count, self._last_put = start, count, _NO_PUT

    def SetBlockSelection(self, block: int) -> None:
        (self._block,) = as_dims([block])

    def SetStepSelection(self, selection: Sequence[int]) -> None:
        first, count = as_dims(selection)
        if count == 0:
            raise ValueError(f"variable {self._name!r}: a selection needs at least one step")
        self._steps = first, count

    def SetAccuracy(self, accuracy: Accuracy) -> None:
        self._accuracy = replace(accuracy)

    def GetAccuracyRequested(self) -> Accuracy:
        return replace(self._accuracy)

    def GetAccuracy(self) -> Accuracy:
        """Reads add no error to what is stored, whatever was asked for."""
        return replace(self._accuracy, error=0.0)

    def StoreStatsOnly(self, is_wanted: bool) -> None:
        if is_wanted:
            unsupported("StoreStatsOnly")

    def AddOperation(self, operation: Operator | str, parameters: Mapping[str, str]) -> int:
        base = Operator(operation, {}) if isinstance(operation, str) else operation
        added = Operator(base.Type(), {**base.Parameters(), **parameters})
        if (codec := added._codec()) and self._codec not in (None, codec):
            unsupported(f"several operators on one variable, as on {self._name!r}")
        self._codec, self._last_put = codec or self._codec, _NO_PUT
        self._operations.append(added)
        return len(self._operations) - 1

    def Operations(self) -> list[Operator]:
        return list(self._operations)

    def RemoveOperations(self) -> None:
        self._operations, self._codec = [], None

    def _placement(self) -> tuple[Any, Dims | None]:
        """The `shape` and `start` of a put."""
        if self._shape_id is ShapeID.GlobalArray:
            if not self._count:
                raise ValueError(f"variable {self._name!r} has no selection yet")
            return self._shape, self._start
        if self._shape_id is ShapeID.JoinedArray:
            return bp5.JOINED, None
        return None if self._shape_id is ShapeID.GlobalValue else bp5.LOCAL, None

    def _minmax(self, position: int | None = None) -> MinMax:
        return None

    def _information(self) -> dict[str, str]:
        information = {"AvailableStepsCount": str(self.Steps())}
        if self._dtype is not None and self._dtype.kind in "iuf":
            pair = self._minmax()
            least, greatest = (number_text(n, "e") for n in pair) if pair else ("", "")
            information |= {"Max": greatest, "Min": least}
        return information | {
            "Shape": ", ".join(map(str, self.Shape())),
            "SingleValue": "true" if self.SingleValue() else "false",
            "Type": self._type,
        }
