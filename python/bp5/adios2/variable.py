"""``adios2.variable``."""

from collections.abc import Mapping, Sequence

from bp5.adios2 import bindings
from bp5.adios2._wrapper import Wrapper
from bp5.adios2.operator import Operator


class Variable(Wrapper[bindings.Variable]):
    """A name, a type and a shape, with the selection that the next put or get uses."""

    def name(self) -> str:
        return self.impl.Name()

    def type(self) -> str:
        return self.impl.Type()

    def sizeof(self) -> int:
        return self.impl.Sizeof()

    def shape(self, step: int | None = None) -> list[int]:
        return self.impl.Shape(step)

    def shape_id(self) -> bindings.ShapeID:
        return self.impl.ShapeID()

    def start(self) -> list[int]:
        return self.impl.Start()

    def count(self) -> list[int]:
        return self.impl.Count()

    def steps(self) -> int:
        return self.impl.Steps()

    def steps_start(self) -> int:
        return self.impl.StepsStart()

    def block_id(self) -> int:
        return self.impl.BlockID()

    def selection_size(self) -> int:
        return self.impl.SelectionSize()

    def set_shape(self, shape: Sequence[int]) -> None:
        self.impl.SetShape(shape)

    def set_selection(self, selection: Sequence[Sequence[int]]) -> None:
        self.impl.SetSelection(selection)

    def set_block_selection(self, block_id: int) -> None:
        self.impl.SetBlockSelection(block_id)

    def set_step_selection(self, step_selection: Sequence[int]) -> None:
        self.impl.SetStepSelection(step_selection)

    def set_accuracy(self, error: float, norm: float, relative: bool) -> None:
        self.impl.SetAccuracy(bindings.Accuracy(error, norm, relative))

    def get_accuracy(self) -> bindings.Accuracy:
        return self.impl.GetAccuracy()

    def store_stats_only(self, mode: bool) -> None:
        self.impl.StoreStatsOnly(mode)

    def add_operation(self, operation: Operator, params: Mapping[str, str] | None = None) -> int:
        return self.impl.AddOperation(operation.impl, params or {})

    def add_operation_string(self, name: str, params: Mapping[str, str] | None = None) -> int:
        return self.impl.AddOperation(name, params or {})

    def remove_operations(self) -> None:
        self.impl.RemoveOperations()

    def operations(self) -> list[Operator]:
        return [Operator(operator, operator.Type()) for operator in self.impl.Operations()]

    def single_value(self) -> bool:
        return bool(self.impl.SingleValue())
