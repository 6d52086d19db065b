"""What the analyses know of a program. They run on a copy, since they change what they look at."""

from enzympy.analysis.kinds import uniform_float
from enzympy.ir.constants import zero
from enzympy.ir.types import PTR
from enzympy.ir.values import Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.facts import overlap
from enzympy.passes.facts.objects import find_objects
from enzympy.passes.levers.unobserved import exact_values
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed
from enzympy.rules.library import Role


class Survey:
    def __init__(self, program: Program) -> None:
        self._program, copy = program, Program(program.work, program.request)
        self._copies = dict(zip(program.as_parsed, copy.as_parsed, strict=True))
        self._activities = activities = Activities(find_objects(copy))
        self._pointers = pointers = activities.pointers
        self._footprints = {access: overlap.footprint(pointers, access) for access in pointers.accesses}
        self._exact = exact_values(activities)
        self.is_unobserved = self._exact is not None

    def starts_an_object(self, pointer: Value) -> bool:
        """Whether it is always what an allocation gave, as are two buffers that swap roles."""
        program, sources = self._program, [pointer]
        for each in sources:
            if isinstance(each, Instruction) and each.opcode in ("phi", "select"):
                more = each.operands[each.opcode == "select" :]
            elif isinstance(each, Instruction) and (
                each.opcode == "alloca" or program.role(each) is Role.ALLOCATE
            ):
                more = []
            elif passed := [
                c.operands[f.parameters.index(each)]
                for c, f in program.targets.items()
                if each in f.parameters
            ]:
                more = passed
            elif each is zero(PTR):
                more = []
            else:
                return False
            sources += (value for value in dict.fromkeys(more) if value not in sources)
        return True

    def is_active(self, instruction: Instruction) -> bool:
        return self._activities.is_active(self._copies[instruction])

    def is_exact(self, instruction: Instruction) -> bool:
        """Whether its last bit matters."""
        return self._exact is None or self._copies[instruction] in self._exact

    def may_overlap(self, first: Instruction, second: Instruction) -> bool:
        ours, theirs = (self._footprints[self._copies[each]] for each in (first, second))
        return not (ours.objects and theirs.objects) or overlap.may_overlap(self._pointers, ours, theirs)

    def moves_plain_floats(self, access: Instruction) -> bool:
        """Whether the bytes are floats on every path."""
        types, copy = self._activities.types, self._copies[access]
        lanes = (*types.access_lanes(copy), *types.memory_lanes(copy))
        return all(
            uniform_float((lane,)) is accessed(copy).type and not lane.may_be_pointer for lane in lanes
        )
