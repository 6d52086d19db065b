"""The result of type analysis as a type tree, unfolded from one value through the regions it points to."""

from collections.abc import Callable
from math import lcm

from enzympy.analysis import kinds
from enzympy.analysis.regions import Place, Slot, resolve
from enzympy.analysis.typetree import MAX_DEPTH, MAX_OFFSET, Kind, TypeTree
from enzympy.ir import types
from enzympy.ir.values import Value
from enzympy.passes.typeanalysis import Types

FLOAT_KINDS = {
    types.HALF: Kind.HALF,
    types.BFLOAT: Kind.BFLOAT,
    types.FLOAT: Kind.FLOAT,
    types.DOUBLE: Kind.DOUBLE,
    types.FP80: Kind.FP80,
    types.FP128: Kind.FP128,
}
_LARGEST_ELEMENT = 16
_MOST_ENTRIES = 600
"""A tree of a recursive type grows exponentially with its depth, so it stops a level short of this."""


def tree_of_kinds(known: int, size: int) -> TypeTree:
    """One level of a tree. Mixed bytes, which the program decides when it runs, are `Anything`."""
    found: dict[tuple[int, ...], Kind] = {}
    for offset in range(min(size, MAX_OFFSET + 1)):
        flags = kinds.part(known, offset, 1)
        seen = {kind for type_, kind in FLOAT_KINDS.items() if flags & kinds.FLOAT_START[type_]}
        seen |= {Kind.POINTER} if flags & kinds.POINTER_START else set()
        # An address that is also used as a number is still an address.
        seen |= {Kind.INTEGER} if flags & kinds.INTEGER and not flags & kinds.POINTER_BYTE else set()
        mixed = len(seen) > 1 or (flags & kinds.FLOAT_BYTE and flags & (kinds.INTEGER | kinds.POINTER_BYTE))
        if seen or mixed:
            found[offset,] = Kind.ANYTHING if mixed else seen.pop()
    return TypeTree.of(found.items())


class TreeView:
    def __init__(self, analysis: Types) -> None:
        self.analysis = analysis
        self._pointees: dict[tuple[Place, int], TypeTree] = {}

    def of(self, value: Value) -> TypeTree:
        size = min(value.type.size, MAX_OFFSET + 1)
        top = tree_of_kinds(self.analysis.of(value), size)
        return self._unfold(
            top, lambda offset: self.analysis.layout.slot(value, offset), MAX_DEPTH
        ).canonical(size)

    def _pointee(self, place: Place, depth: int) -> TypeTree:
        if (place, depth) not in self._pointees:
            region = place[0]
            # An array whose elements are not all alike is shown by its first element.
            size = lcm(region.stride, _LARGEST_ELEMENT) if region.stride else MAX_OFFSET + 1
            top = tree_of_kinds(self.analysis.in_memory(place, size), size)
            tree = self._unfold(top, lambda offset: region.slots.get(resolve(place, offset)[1]), depth)
            if region.stride:
                tree = TypeTree.of(entry for entry in tree.canonical(size) if entry[0][0] < region.stride)
            self._pointees[place, depth] = tree
        return self._pointees[place, depth]

    def _unfold(self, top: TypeTree, slot_at: Callable[[int], Slot | None], depth: int) -> TypeTree:
        slots = {path: slot_at(path[0]) for path, kind in top if kind is Kind.POINTER}
        entries = list(top)
        for levels in range(1, depth):
            below = [
                ((*path, *rest), kind)
                for path, slot in slots.items()
                if slot and slot.is_pointer
                for rest, kind in self._pointee(slot.place, levels)
            ]
            if levels > 1 and len(below) > _MOST_ENTRIES:
                break
            entries = [*top, *below]
        return TypeTree.of(entries)


def declared_tree(type_: types.Type) -> TypeTree:
    return tree_of_kinds(kinds.declared(type_), type_.size).canonical(type_.size)
