"""Activity analysis: which values and which memory carry a derivative.

A value is active if it is varied, so that an active input reaches it, and useful, so that it
reaches an active output. Both are solved on one graph, forwards and backwards. A node is a value
or a cell of memory; a cell's facts are the objects in which it is varied or useful.

Objects with active cells get a shadow, and so do objects that hold pointers to shadowed ones. A
pointer into such an object has a twin, which points to the same place in the shadow. Memory that
is not ours to shadow gets a ghost instead (`runtime/ghosts.py`).
"""

from collections.abc import Callable, Hashable
from itertools import product

from enzympy.analysis import kinds
from enzympy.analysis.cfg import Cfg, reach
from enzympy.analysis.flow import EVERYTHING, Flow, whenever
from enzympy.ir.constants import integer_of
from enzympy.ir.values import Constant, Function, Instruction, Symbol, Value
from enzympy.passes.facts.float_choice import settle_copies
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.facts.points_to import FOREIGN, NESTED, PointsTo
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.request import Activity
from enzympy.passes.threads.hooks import Threads
from enzympy.rules import bit_tricks, jacobian, moves
from enzympy.rules.library import Role

_EVERY_CELL, _ANY_CELL, _CONSTANT_MEMORY = "every cell", "any cell", "constant memory"
_SCRAMBLES = frozenset({"mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "sext"})


class Activities:
    def __init__(self, pointers: PointsTo) -> None:
        self.pointers, self.types, self.program = pointers, pointers.types, pointers.program
        self.request = self.program.request
        settle_copies(pointers)
        self._varied, self._useful = Flow(), Flow()
        self._cells: dict[Hashable, None] = {}
        self.instructions = self.program.all()
        self._custom = 0
        self._own_globals = self._find_own_globals()
        self._unowned = (pointers.constant | pointers.globals) & ~self._own_globals & ~pointers.read_only
        """Memory that can be written but has no shadow."""
        for instruction in self.instructions:
            if not self.program.registrations.is_inactive(instruction):
                self._visit(instruction)
        self._mix_constant_memory()
        self._seed()
        self.shadowed, self.ghosted = pointers.duplicated, 0
        self._find_shadows()
        self._holds_floats, self._holds_twins = self._find_contents()
        self.functions = self._find_functions()
        """Those that need a derivative."""
        self.threads = Threads()

    # Results

    def is_varied(self, value: Value) -> bool:
        return bool(self._varied[value])

    def is_active(self, value: Value) -> bool:
        return bool(self._varied[value] and self._useful[value])

    def is_useful(self, value: Value) -> bool:
        return bool(self._useful[value])

    def has_twin(self, value: Value) -> bool:
        return bool(self.pointers.of(value) & self.shadowed)

    def may_lack_shadow(self, pointer: Value) -> bool:
        unsure = self.pointers.duplicated if self.request.may_switch_off else NESTED
        return bool(self.pointers.of(pointer) & (~self.shadowed | unsure))

    def may_have_ghost(self, pointer: Value) -> bool:
        return bool(self.pointers.of(pointer) & self.ghosted)

    def touches_shadow(self, access: Instruction) -> bool:
        return bool(self.pointers.of(address_of(access)) & (self.shadowed | self.ghosted))

    def overwrites_floats(self, store: Instruction) -> bool:
        active = self.touches_shadow(store) and self._active_objects(store)
        return bool(active) and any(lane.may_be_float for lane in self.types.memory_lanes(store))

    def is_atomic_sum(self, instruction: Instruction) -> bool:
        sums = instruction.opcode == "atomicrmw" and instruction.predicate in ("fadd", "fsub")
        return sums and self.overwrites_floats(instruction)

    def touches_twins(self, access: Instruction) -> bool:
        """Whether the shadow of the bytes that it accesses may hold a twin."""
        if any(self.pointers.of(cell) & self.shadowed for cell in self.types.cells(access)):
            return True
        return self.is_shared(access) and any(lane.may_be_pointer for lane in self.types.memory_lanes(access))

    def is_shared(self, access: Instruction) -> bool:
        """Whether the caller can see the shadow that it accesses."""
        return bool(self.pointers.of(address_of(access)) & self.shared)

    def leads_to_active_floats(self, parameter: Value) -> bool:
        """Whether floats with a derivative are accessed in an argument, or behind the pointers in it."""
        own = self.pointers.of(parameter)
        nested = NESTED if own & self._holds_twins else 0
        return bool((own | nested) & self._holds_floats)

    def varied_objects(self) -> int:
        return self._varied[_ANY_CELL]

    def _active_objects(self, access: Instruction) -> int:
        active = 0
        for cell in self.types.cells(access):
            active |= self._varied[cell] & self._useful[cell]
        return active & self.pointers.of(address_of(access))

    # The graph

    def _edge(
        self, source: Hashable, target: Hashable, before: int = EVERYTHING, after: int = EVERYTHING
    ) -> None:
        """A derivative in the objects `before` of the source flows to the objects `after` of the target."""
        if not isinstance(source, Constant):
            self._varied.connect(source, target, whenever(before, after))
            self._useful.connect(target, source, whenever(after, before))

    def _pass(self, source: Value, target: Value) -> None:
        if self.types.may_be_float(target) and self.types.may_be_float(source):
            self._edge(source, target)

    def _visit(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        operands = instruction.operands
        effects = self.program.effects(instruction)
        if opcode in ACCESSES:
            self._access(instruction)
        elif effects and effects.role is Role.MATH:
            for operand in jacobian.inputs(instruction, effects.name):
                self._edge(operand, instruction)
        elif moves.pieces(instruction) is not None:
            for index in moves.data_operands(instruction):
                self._pass(operands[index], instruction)
        elif opcode in bit_tricks.OPCODES or opcode in _SCRAMBLES:
            for operand in operands:
                if self._passes_float_bits(operand, instruction):
                    self._edge(operand, instruction)
        elif callee := self.program.targets.get(instruction):
            for argument, parameter in zip(instruction.arguments, callee.parameters, strict=True):
                self._pass(argument, parameter)
            for returned in (value for ret in callee.returns() for value in ret.operands):
                self._pass(returned, instruction)
        elif effects and effects.role is Role.CUSTOM:
            self._custom_call(instruction)
        elif routine := self.program.routines.get(instruction):
            self._routine_call(routine.inputs, routine.outputs, routine.communicates)
        elif effects and effects.role is Role.UNKNOWN:
            for argument in instruction.arguments:
                self._pass(argument, instruction)

    def _passes_float_bits(self, operand: Value, operation: Instruction) -> bool:
        if not all(self.types.has(value, kinds.FLOAT_BYTE) for value in (operand, operation)):
            return False
        if operation.opcode in bit_tricks.OPCODES:
            is_address = operation in self.types.layout.address_arithmetic
            return not is_address and not bit_tricks.keeps_only_signs(operation)
        # A shift past the mantissa leaves the sign and exponent, which change in steps.
        mantissa = 52 if operand.type.scalar.size > 4 else 20
        if operation.opcode.endswith("shr") and (integer_of(operation.operands[1]) or 0) >= mantissa:
            return False
        return "sh" in operation.opcode or self.types.is_surely_float(operand)

    def _access(self, access: Instruction) -> None:
        objects = self.pointers.of(address_of(access))
        carries = any(lane.may_be_float for lane in self.types.access_lanes(access))
        if access.opcode in ("atomicrmw", "cmpxchg") and not accessed(access).type.is_float:
            carries &= self.types.is_surely_float(accessed(access)) and self.types.has(
                accessed(access), kinds.FLOAT_BYTE
            )
        for cell in self.types.cells(access):
            if cell not in self._cells:
                self._cells[cell] = None
                for flow in (self._varied, self._useful):
                    flow.connect(_EVERY_CELL, cell)
            if carries and access.opcode != "load":
                self._edge(accessed(access), cell, after=objects & ~self.pointers.read_only)
                self._varied.connect(accessed(access), _ANY_CELL, whenever(EVERYTHING, objects))
            if carries and access.opcode != "store":
                self._edge(cell, access, before=objects)

    def _custom_call(self, call: Instruction) -> None:
        """A rule may read and write every shadow that it can reach."""
        objects = self.pointers.reach(self.pointers.of_all([call, *call.arguments]))
        objects &= self.pointers.duplicated | self.pointers.stack | self.pointers.heap | self._own_globals
        self._custom |= objects
        for argument in call.arguments:
            if any(leaf.is_float for _, _, leaf in argument.type.leaves()):
                self._edge(argument, call)
                self._useful.add(argument, EVERYTHING if objects or not call.type.size else 0)
        if objects and self.types.may_be_float(call):
            self._varied.add(call, EVERYTHING)

    def _routine_call(self, inputs: list[Value], outputs: list[Value], communicates: bool) -> None:
        for source, target in product(inputs, outputs):
            self._edge(source, target)
        for flow, values in ((self._useful, inputs), (self._varied, outputs)) if communicates else ():
            for value in values:
                flow.add(value, EVERYTHING)

    def _find_own_globals(self) -> int:
        """The globals that we can give a shadow: no pointer from outside leads into them."""
        pointers, own = self.pointers, 0
        uses_outside = any(
            pointers.of(address_of(access)) & pointers.constant for access in pointers.accesses
        )
        for value, mask in pointers.objects.items():
            if isinstance(value, Symbol) and mask & pointers.globals & ~pointers.read_only:
                reachable = uses_outside and self.program.address_escapes(value.name)
                own |= mask if self.program.module.variable(value.name).type.size and not reachable else 0
        return own

    def _mix_constant_memory(self) -> None:
        """What is stored through one constant pointer may be read back through another."""
        pointers = self.pointers
        unsure = self._unowned & ~pointers.restricted
        unsure &= ~pointers.constant | FOREIGN if self.request.separate else EVERYTHING
        objects = {
            access: mask
            for access in pointers.accesses
            if (mask := pointers.of(address_of(access)) & unsure)
            if any(lane.may_be_float for lane in self.types.access_lanes(access))
        }
        loads = [access for access in objects if access.opcode == "load"]
        if len(loads) in (0, len(objects)):
            return
        may_be_read = _comes_before(self.program.root, [*loads, *self.program.targets])
        for access, mask in objects.items():
            for cell in self.types.cells(access):
                if access.opcode == "load":
                    self._edge(_CONSTANT_MEMORY, cell, after=mask)
                elif may_be_read(access):
                    self._edge(cell, _CONSTANT_MEMORY, before=mask)

    def _seed(self) -> None:
        pointers, root = self.pointers, self.program.root
        inactive = sum(
            mask
            for value, mask in pointers.objects.items()
            if isinstance(value, Symbol) and value.name in self.program.registrations.inactive_globals
        )
        self._unowned &= ~inactive
        self._own_globals &= ~inactive
        self._custom &= ~inactive
        result = self.request.result
        self.shared = (
            pointers.reach(pointers.duplicated | self._custom) & ~pointers.constant & ~pointers.globals
        )
        """Objects whose shadows code other than ours can see."""
        self.shared |= pointers.returned & (pointers.heap | pointers.stack) if result is Activity.DUP else 0
        self._varied.add(_EVERY_CELL, pointers.duplicated | self._custom)
        self._varied.add(_ANY_CELL, pointers.duplicated | self._custom)
        self._useful.add(_EVERY_CELL, self.shared | self._custom)
        for parameter, argument in zip(root.parameters, self.request.arguments, strict=True):
            if argument.activity is not Activity.CONST and self.types.may_be_float(parameter):
                self._varied.add(parameter, EVERYTHING)
        for returned in (value for ret in root.returns() for value in ret.operands):
            if result is not Activity.CONST:
                self._useful.add(returned, EVERYTHING)

    # Shadows

    def _find_shadows(self) -> None:
        pointers = self.pointers
        ours = pointers.stack | pointers.heap
        unowned = self._unowned | NESTED | (pointers.duplicated if self.request.may_switch_off else 0)
        loaded = pointers.of_all([address_of(each) for each in pointers.accesses if each.opcode != "store"])
        self.shadowed |= self.shared | self._custom
        state = None
        while state != (self.shadowed, self.ghosted):
            state = self.shadowed, self.ghosted
            for access in pointers.accesses:
                objects, active = pointers.of(address_of(access)), self._active_objects(access)
                needed = objects if access.opcode != "load" and self.has_twin(accessed(access)) else active
                self.shadowed |= needed & (ours | self._own_globals)
                written = access.opcode != "load" and (
                    self.is_varied(accessed(access)) or self.has_twin(accessed(access))
                )
                self.ghosted |= needed & (unowned & loaded if written else self._unowned)
                self.ghosted |= active & self._unowned  # It may be read by another name.
                if objects & self.shadowed:  # One more shadow is cheaper than a check at each access.
                    self.shadowed |= objects & ours

    def _find_contents(self) -> tuple[int, int]:
        """The objects in which active floats, and those in which twins, are accessed."""
        floats = twins = 0
        for access in self.pointers.accesses:
            objects, value = self.pointers.of(address_of(access)), accessed(access)
            floats |= objects if self.is_active(value) and self.types.has(value, kinds.FLOAT_BYTE) else 0
            twins |= objects if self.has_twin(value) else 0
        return floats, twins

    def _find_functions(self) -> dict[Function, None]:
        working = (each.block.function for each in self.instructions if self._has_work(each))
        return self.program.with_callers([self.program.root, *working])

    def _has_work(self, instruction: Instruction) -> bool:
        if instruction.opcode in ACCESSES and instruction.opcode != "load":
            return self.touches_shadow(instruction)
        if instruction.opcode == "ret" or self.program.role(instruction) in (Role.FREE, Role.CUSTOM):
            return any(self.has_twin(operand) or self.is_active(operand) for operand in instruction.operands)
        routine = self.program.routines.get(instruction)
        return self.is_active(instruction) or bool(routine and routine.communicates)


def _comes_before(root: Function, readers: list[Instruction]) -> Callable[[Instruction], bool]:
    """A test for whether one of `readers` may run after an instruction. Only the root has an order."""
    cfg, later = Cfg(root), {each for each in readers if each.block.function is root}
    earlier = reach(
        (block for each in later for block in cfg.predecessors[each.block]), cfg.predecessors.__getitem__
    )

    def test(instruction: Instruction) -> bool:
        at = instruction.next
        while at and at not in later:
            at = at.next
        return bool(at) or instruction.block in earlier or instruction.block.function is not root

    return test
