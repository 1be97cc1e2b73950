"""The hierarchy as a tree, for `repr` and Jupyter."""

import html
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import bp5
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node
from bp5.openpmd._series import Series


class Branch(NamedTuple):
    label: str
    node: Node
    children: "list[Branch]"


def _describe_series(series: Series) -> str:
    if series.closed:
        return f"Series {series.name}, closed"
    indices = np.array2string(np.array(list(series.iterations)), threshold=8, max_line_width=200)
    encoding = series.attrs.get("iterationEncoding", "empty")
    return f"Series {series.name}, {encoding}, {len(series.iterations)} iterations {indices}"


def _describe(node: Node) -> str:
    name = node._path.rpartition("/")[2]
    if isinstance(node, Series):
        return _describe_series(node)
    if isinstance(node, Iteration):
        return f"iteration {node.iteration_index}, t = {node.time * node.time_unit_SI:.6g} s"
    if not isinstance(node, RecordComponent) or not node.has_values:
        return name
    try:
        return f"{name}  {node.dtype} {tuple(node.shape)}{' constant' if node.constant else ''}"
    except bp5.Error:
        return f"{name}  without values"


def _children(node: Node) -> Iterator[Node]:
    if isinstance(node, Series):
        if node._source and not node.closed and len(node.iterations):  # The last stands for all.
            yield node.iterations[max(node.iterations)]
    else:
        yield from (child for _, child in node.children())


def tree_of(node: Node) -> Branch:
    return Branch(_describe(node), node, [tree_of(child) for child in _children(node)])


def _lines(branch: Branch) -> Iterator[str]:
    yield branch.label
    for child in branch.children:
        first, other = ("└─ ", "   ") if child is branch.children[-1] else ("├─ ", "│  ")
        for number, line in enumerate(_lines(child)):
            yield (other if number else first) + line


def tree_text(node: Node) -> str:
    return "\n".join(_lines(tree_of(node)))


def _escape(value: object) -> str:
    return html.escape(str(value)[:300].encode(errors="backslashreplace").decode())


def _html(branch: Branch, depth: int) -> str:
    attrs = "".join(
        f"<div>{_escape(name)} = {_escape(value)}</div>"
        for name, value in branch.node.attrs.items()
    )
    if attrs and branch.children:
        attrs = f"<details><summary>attributes</summary>{attrs}</details>"
    children = "".join(_html(child, depth + 1) for child in branch.children)
    return (
        f"<details{' open' if depth < 3 and children else ''}>"
        f'<summary>{_escape(branch.label)}</summary><div style="margin-left:1.5em">'
        f'<div style="opacity:0.7">{attrs}</div>{children}</div></details>'
    )


def tree_html(node: Node) -> str:
    return _html(tree_of(node), 0)


def list_series(series: Series, longer: bool = False) -> None:
    """Print the series' tree. `longer` adds its attributes."""
    print(tree_text(series))
    for name, value in series.attrs.items() if longer else ():
        print(f"{name}: {value}")
