"""Attributes, which hold their values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5.adios2.bindings._types import as_values, name_of_dtype, number_text


class Attribute:
    def __init__(self, name: str, value: Any) -> None:
        self._name, values = name, np.array(as_values(value))
        if values.dtype.char in "?e":  # bp5's own types, as they are stored.
            values = values.astype("u1" if values.dtype == bool else "f4")
        self._type = name_of_dtype(values.dtype, f"attribute {name!r}")
        self._values = values.ravel() if values.ndim else values

    def Name(self) -> str:
        return self._name

    def Type(self) -> str:
        return self._type

    def SingleValue(self) -> bool:
        return self._values.ndim == 0

    def Data(self) -> NDArray[Any]:
        if self._type == "string":
            raise ValueError(f"attribute {self._name!r} holds text: use DataString")
        return self._values.flatten()

    def DataString(self) -> list[str]:
        if self._type != "string":
            raise ValueError(f"attribute {self._name!r} holds numbers: use Data")
        return [str(text) for text in self._values.flat]

    def _has_value_of(self, other: "Attribute") -> bool:
        may_be_nan = self._values.dtype.kind in "fc"
        return self._type == other._type and np.array_equal(self._values, other._values, may_be_nan)

    def _information(self) -> dict[str, str]:
        if self._type == "string":
            texts = [f'"{text}"' for text in self._values.flat]
        else:
            texts = [number_text(n, "e" if self.SingleValue() else "g") for n in self._values.flat]
        value = texts[0] if self.SingleValue() else f"{{ {', '.join(texts)} }}"
        return {"Elements": str(len(texts)), "Type": self._type, "Value": value}
