"""The hierarchy as a tree, for `repr` and Jupyter."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from bp5._base.html import escape


class Shown(Protocol):
    @property
    def attrs(self) -> dict[str, Any]: ...
    def _label(self) -> str: ...
    def _shown_children(self) -> "Sequence[Shown]": ...


def tree_lines(node: Shown) -> Iterator[str]:
    yield node._label()
    for child in (children := node._shown_children()):
        first, other = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        for number, line in enumerate(tree_lines(child)):
            yield (other if number else first) + line


def tree_html(node: Shown, depth: int = 0) -> str:
    children = "".join(tree_html(child, depth + 1) for child in node._shown_children())
    attrs = "".join(f"<div>{escape(n)} = {escape(value)}</div>" for n, value in node.attrs.items())
    if attrs and children:
        attrs = f"<details><summary>attributes</summary>{attrs}</details>"
    return (
        f"<details{' open' if depth < 3 and children else ''}>"
        f'<summary>{escape(node._label())}</summary><div style="margin-left:1.5em">'
        f'<div style="opacity:0.7">{attrs}</div>{children}</div></details>'
    )
