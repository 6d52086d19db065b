"""Settles whether copied bytes are floats or doubles, where type analysis allows both.

Unification mixes the two when, say, one function is given both a plain array and an array inside a
struct. The objects themselves still tell them apart.
"""

from collections import defaultdict

from enzympy.analysis import kinds
from enzympy.analysis.flow import members
from enzympy.ir.types import FloatType
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation.simplify import accessed, address_of


def settle_copies(pointers: PointsTo) -> None:
    types = pointers.types
    loads = [each for each in pointers.accesses if each.opcode == "load" and not each.type.is_float]
    unsettled = [load for load in loads if len(kinds.float_types(types.of(load))) > 1]
    if not unsettled:
        return
    used_as: dict[int, set[FloatType]] = defaultdict(set)
    for access in pointers.accesses:
        if isinstance(scalar := accessed(access).type.scalar, FloatType):
            for member in members(pointers.of(address_of(access))):
                used_as[member].add(scalar)
    for parameter, argument in zip(
        types.program.root.parameters, types.program.request.arguments, strict=True
    ):
        declared = kinds.declared(types.sample(argument.pointee)) if argument.pointee else 0
        for member in members(pointers.objects.get(parameter, 0)):
            used_as[member].update(kinds.float_types(declared))
    for load in unsettled:
        ends = [load, *(user for user in load.users if user.opcode == "store")]
        uses = [used_as[member] for member in members(pointers.of_all([address_of(end) for end in ends]))]
        if (common := [each for each in uses if each]) and len(agreed := set.intersection(*common)) == 1:
            types.choose(load, agreed.pop())
