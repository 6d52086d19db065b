"""The analyses that come before activity."""

from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation import bulk, words
from enzympy.passes.preparation.program import Program
from enzympy.passes.typeanalysis import Types
from enzympy.rules import library


def find_objects(program: Program) -> PointsTo:
    if any(map(library.family_of, program.module.symbols)):
        from enzympy.passes import routine_calls

        routine_calls.declare(program)
    types = Types(program)
    if words.separate(types):
        types = Types(program)
    return PointsTo(types, bulk.expand(types))
