"""Regular layouts of blocks, and what it costs to reach one. docs/layouts.md is the guide."""

from bp5._base.boxes import Box
from bp5.layouts._cost import NodeSeconds, node_seconds
from bp5.layouts._regular import Axis, Layout, Piece

__all__ = ["Axis", "Box", "Layout", "NodeSeconds", "Piece", "node_seconds"]
