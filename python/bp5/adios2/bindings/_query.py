"""ADIOS2's queries: which blocks may hold values within ranges, by their min/max."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._options.lenient_xml import parse_xml
from bp5.adios2.bindings._errors import adios2_errors, unsupported
from bp5.adios2.bindings._reading import ReadingEngine


class Query:
    def __init__(self, queryFile: str, reader: ReadingEngine) -> None:
        with adios2_errors():
            root = parse_xml(Path(queryFile).read_bytes(), "adios-query")
        name, self._contents = reader._definitions.name, reader._contents
        io = next((io for io in root.findall("io") if io.get("name") == name), None)
        if io is None:
            raise ValueError(f"{queryFile} has no query for the IO {name!r}")
        if [part.tag for part in io] != ["var"] or [part.tag for part in io[0]] != ["op"]:
            unsupported("queries with tags, a bounding box or several variables: see bp5.query")
        self._name, self._condition = io[0].get("name", ""), io[0][0]

    def _blocks(self) -> list[bp5.Block]:
        if self._name not in self._contents.names:
            return []
        array = self._contents.array(self._name, 0)
        may_match = _may_match(self._condition, *array.block_bounds())
        return [array.block(int(index)) for index in np.flatnonzero(may_match)]

    def GetBlockIDs(self) -> list[int]:
        return [block.index for block in self._blocks()]

    def GetResult(self) -> list[tuple[list[int], list[int]]]:
        """The start and the count of each block."""
        return [(list(b.start or [0] * len(b.shape)), list(b.shape)) for b in self._blocks()]


def _may_match(condition: Element, least: NDArray[Any], greatest: NDArray[Any]) -> Any:
    if condition.tag == "op":
        join = {"AND": np.all, "OR": np.any}.get(condition.get("value", "").upper())
        if join is None or not len(condition):
            raise ValueError("an <op> of a query needs the value AND or OR, and a range")
        return join([_may_match(part, least, greatest) for part in condition], axis=0)
    value, comparison = float(condition.get("value", "")), condition.get("compare", "").upper()
    outcomes = {
        "LT": least < value,
        "LE": least <= value,
        "GT": greatest > value,
        "GE": greatest >= value,
        "EQ": (least <= value) & (value <= greatest),
        "NE": (least != value) | (greatest != value),
    }
    if comparison not in outcomes:
        raise ValueError(f"a query compares by {', '.join(outcomes)}, not by {comparison!r}")
    return outcomes[comparison]
