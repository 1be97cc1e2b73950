"""Makes the objects of an iteration that is being written show what a stored copy holds."""

from collections.abc import Iterator

from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.container import Container
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import Node
from bp5.openpmd._model.records import ParticleSpecies


def adopt(node: Node, stored: Node) -> None:
    """All but the values of the arrays, which stay where they are."""
    attrs = dict(stored._attrs)
    if (
        isinstance(node, RecordComponent)
        and isinstance(stored, RecordComponent)
        and stored.has_values
    ):
        node._declare()
        node._dtype, node._shape = stored.dtype, tuple(stored.shape)
        if stored.constant:
            node._value = stored._constant_value()
            attrs = {name: value for name, value in attrs.items() if name not in ("value", "shape")}
        else:
            node._is_stored = True
            node._is_fixed = stored.arrays[-1].kind == "joined"
    else:
        for pair in _children(node, stored):
            adopt(*pair)
    node._own_attrs.update(attrs)


def _children(node: Node, stored: Node) -> Iterator[tuple[Node, Node]]:
    if isinstance(node, Iteration) and isinstance(stored, Iteration):
        yield node.meshes, stored.meshes
        yield node.particles, stored.particles
    if isinstance(node, ParticleSpecies) and isinstance(stored, ParticleSpecies):
        yield node.particle_patches, stored.particle_patches
    if isinstance(node, Container) and isinstance(stored, Container):
        yield from ((node._child(key), child) for key, child in stored.items())
