"""Whether two accesses may touch the same bytes."""

from collections.abc import Hashable
from typing import NamedTuple

from enzympy.ir.types import Type
from enzympy.ir.values import Instruction
from enzympy.passes.facts.declared import tbaa_type
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation.simplify import address_of


class Footprint(NamedTuple):
    objects: int
    cells: frozenset[Hashable] | None = None
    type: Type | None = None


def footprint(pointers: PointsTo, access: Instruction) -> Footprint:
    type_ = tbaa_type(pointers.program.module, access.metadata.get("tbaa"))[0]
    return Footprint(pointers.of(address_of(access)), frozenset(pointers.types.cells(access)), type_)


def may_overlap(pointers: PointsTo, first: Footprint, second: Footprint) -> bool:
    if not pointers.may_overlap(first.objects) & second.objects:
        return False
    differ = first.type and second.type and first.type is not second.type
    if not first.cells or not second.cells:
        return not differ
    # One cell may hold different types in turn, as an arena does.
    ours = not (first.objects | second.objects) & pointers.visible
    return not ((differ or ours) and first.cells.isdisjoint(second.cells))
