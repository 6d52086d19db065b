"""Decides how each forward value that the reverse sweep needs gets there, by a minimum cut.

A needed value is either stored or recomputed, and a recomputed one needs its operands. A parameter
can come from the callers' reverse halves, which then need their arguments. A load can be repeated
if every later write to its memory is undone, which has a cost too:

    source --> needed(v) --store--> recomputed(v) --recompute--> sink
                                    recomputed(v) --> needed(operand)
                                    recomputed(load) --> undone(write) --undo--> sink

Costs are multiplied by how often the code is likely to run.
"""

from collections.abc import Hashable, Iterator

from enzympy.analysis.flow import members
from enzympy.analysis.induction import induction_of
from enzympy.analysis.mincut import INFINITE, SINK, SOURCE, Network
from enzympy.ir.constants import integer_of
from enzympy.ir.values import Block, Constant, Function, Instruction, Parameter, Value
from enzympy.passes.facts.purity import is_ordered, is_pure
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.reverse.adjoints import ReverseSweep
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.reverse.overwrites import Overwrites, Undo, Write
from enzympy.rules import maths

ITERATIONS = 32
"""What a loop is assumed to run for."""
PER_BYTE, PER_STORE, RELOAD, REDO = 4, 8, 6, 200
IN_CACHE = 4
"""The bytes that any value counts for in a fused loop."""
_COSTS = {
    "fadd": 3,
    "fsub": 3,
    "fmul": 3,
    "fdiv": 45,
    "frem": 300,
    "udiv": 20,
    "sdiv": 20,
    "urem": 20,
    "srem": 20,
}
_CHEAP_CALLS = {"fmuladd": 4, "fma": 4, "fabs": 1, "copysign": 2, "sqrt": 60, "minnum": 4, "maxnum": 4}
_LIBRARY_CALL = 400


def recipe(sweep: AugmentedSweep, value: Value) -> list[Value] | None:
    """The values from which one could be computed again, or None if it cannot."""
    if not isinstance(value, Instruction):
        return None
    opcode, loop = value.opcode, sweep.cfg.loop_of[value.block]
    if opcode == "phi":
        induction = induction_of(value, loop) if loop else None
        if induction:
            return [induction.start, *(step for step, _ in induction.terms)]
        return (
            value.operands
            if len(value.operands) == 1 and sweep.cfg.loop_of[value.blocks[0]] is loop
            else None
        )
    if opcode == "load":
        return None if is_ordered(value) else value.operands
    # With fast-math, rounding may differ the second time, so what selects a path or an element is kept.
    decides = (
        sweep.derivation.has_fast_math
        and value.type.is_integer
        and any(o.type.is_float for o in value.operands)
    )
    ties = opcode == "fcmp" and value.predicate == "oeq" and not isinstance(value.operands[1], Constant)
    if opcode in ("alloca", "freeze", "invoke") or ties or (decides and value in sweep.times):
        return None
    return value.operands if is_pure(value) or sweep.is_math(value) else None


def forward_operands(reverse: ReverseSweep, instruction: Instruction) -> Iterator[Value]:
    for operand in instruction.operands:
        if isinstance(operand, Instruction):
            if operand.block.function is not reverse.function:
                yield operand
        elif isinstance(operand, Parameter) and operand not in reverse.function.parameters:
            yield operand


class Planner:
    def __init__(self, sweeps: dict[Function, ReverseSweep], overwrites: Overwrites) -> None:
        self.sweeps, self.overwrites = sweeps, overwrites
        self.program, self.pointers = overwrites.program, overwrites.pointers
        self._reverse_calls: dict[Function, list[tuple[ReverseSweep, Instruction, Instruction]]] = {
            function: [] for function in sweeps
        }
        for caller in sweeps.values():
            for original, reverse_call in caller.calls.items():
                site = caller.forward.calls[original]
                self._reverse_calls[site.callee].append((caller, site.call, reverse_call))
        self._passed = {call: back for each in self._reverse_calls.values() for _, call, back in each}
        self._calls = {self.program.root: 1}
        for function in self.program.functions.values():
            callers = [call for call in self.program.callers[function] if call.block.function in self._calls]
            recursive = len(callers) < len(self.program.callers[function])
            if function in sweeps and callers:
                self._calls[function] = max(self._frequency(call.block) for call in callers) * (
                    ITERATIONS if recursive else 1
                )

    def _frequency(self, block: Block) -> int:
        depth = len(list(self.sweeps[block.function].cfg.nest(block)))
        return min(self._calls.get(block.function, 1) * int(ITERATIONS**depth), 1 << 100)

    def choose_undone(self) -> int:
        writes = self.overwrites.writes
        chosen = self._cut(None) if any(write.undo is not Undo.IMPOSSIBLE for write in writes) else set()
        return sum(1 << number for number in range(len(writes)) if ("undo", number) in chosen)

    def choose_stored(self, undone: int) -> set[Value]:
        self._chosen = chosen = self._cut(undone)
        return {value for _, value in self._pending if value in chosen and ("again", value) not in chosen}

    def _cut(self, undone: int | None) -> set[Hashable]:
        """`undone` is the set of writes that will be undone, or None if that is to be chosen."""
        self._undone, self._network = undone, Network()
        self._seen: dict[object, None] = {}
        self._pending: list[tuple[ReverseSweep, Value]] = []
        self._last_uses: dict[Value, tuple[int, Block]] = {}
        for reverse in self.sweeps.values():
            for instruction in reverse.function.instructions():
                for operand in forward_operands(reverse, instruction):
                    self._need(SOURCE, reverse, operand)
        self._redone: list[tuple[AugmentedSweep, Instruction]] = []
        for reverse, value in self._pending:
            self._add_value(reverse, value)
        self._price_recomputation()
        return self._network.source_side()

    def _need(self, user: object, reverse: ReverseSweep, value: Value) -> None:
        if not isinstance(value, Constant):
            self._network.connect(user, value)
            if value not in self._seen:
                self._seen[value] = None
                self._pending.append((reverse, value))

    def _add_value(self, reverse: ReverseSweep, value: Value) -> None:
        forward, again = reverse.forward, ("again", value)
        block = value.block if isinstance(value, Instruction) else forward.function.blocks[0]
        if value is forward.tape or forward.is_at_hand(forward.cfg.loop_of[block]):
            return
        frequency = self._frequency(block)
        size = IN_CACHE if forward.is_fused(block) else value.type.size
        self._network.connect(value, again, frequency * (PER_STORE + PER_BYTE * size))
        if isinstance(value, Parameter) and forward.function is not self.program.root:
            for caller, _, argument in self._arguments_for(forward.function, value):
                self._need(again, caller, argument)
            self._network.connect(again, SINK, frequency)
            return
        operands = recipe(forward, value)
        if not isinstance(value, Instruction) or operands is None or not self._can_reload(reverse, value):
            self._network.connect(again, SINK)
            return
        self._redone.append((forward, value))
        for operand in operands:
            self._need(again, reverse, operand)

    def _arguments_for(
        self, function: Function, parameter: Parameter
    ) -> Iterator[tuple[ReverseSweep, Instruction, Value]]:
        """Each reverse call of a function, and what its forward call passed for a parameter."""
        index = function.parameters.index(parameter)
        for caller, call, reverse_call in self._reverse_calls[function]:
            yield caller, reverse_call, call.operands[index]

    def hand_on_parameters(self) -> dict[Value, Value]:
        """Add the parameters that are needed and not stored to the reverse halves. Returns the new ones."""
        added: dict[Value, Value] = {}
        for reverse, value in self._pending:
            is_inner = isinstance(value, Parameter) and reverse.forward.function is not self.program.root
            if isinstance(value, Parameter) and is_inner and ("again", value) in self._chosen:
                added[value] = parameter = Parameter(value.type, value.name)
                reverse.function.parameters.append(parameter)
                for _, call, argument in self._arguments_for(reverse.forward.function, value):
                    call.set_operands([*call.arguments, argument, call.operands[-1]])
        return added

    def _price_recomputation(self) -> None:
        """What the forward half would not compute otherwise has to be computed once either way."""
        redone = {value for _, value in self._redone}
        kept = [value for _, value in self._pending if value not in redone]
        running = _runs_anyway([reverse.forward for reverse in self.sweeps.values()], kept)
        for forward, value in self._redone:
            cost = _cost(value) if value in running or forward.is_fused(value.block) else _cost(value) // 8
            self._network.connect(("again", value), SINK, self._frequency(value.block) * cost)

    def _can_reload(self, reverse: ReverseSweep, value: Instruction) -> bool:
        if value.opcode != "load":
            return True
        overwrites, load = self.overwrites, reverse.forward.twin_loads.get(value, value)
        if load not in overwrites.footprints:
            return False
        threats = overwrites.threats(load, overwrites.footprints[load])
        if load is not value:  # Shadows outlive their objects, and are not restored.
            return not threats & ~overwrites.lifetimes
        if threats and overwrites.interrupts(load, self._latest_use(reverse, load)):
            return False
        if self._undone is not None:
            return not threats & ~self._undone
        self._require(("again", load), threats)
        return True

    def _latest_use(self, reverse: ReverseSweep, load: Instruction) -> int:
        """The last forward position whose reverse may need the load."""
        time, block = self._last_use(reverse, load)
        deeper = [loop for loop in reverse.cfg.nest(block) if load.block not in loop.blocks]
        forward = reverse.forward
        return forward.times[forward.original[deeper[-1].latches[0]][-1]] if deeper else time

    def _last_use(self, reverse: ReverseSweep, value: Instruction) -> tuple[int, Block]:
        if value not in self._last_uses:
            self._last_uses[value] = latest = (-1, value.block)
            for user in value.users:
                if user.block.function is reverse.function:
                    use = reverse.times[user], reverse.context[user.block]
                elif back := self._passed.get(user):
                    use = reverse.times[back], user.block
                elif (
                    self._undone is None
                    and user in reverse.marks
                    and (user.is_call or value is address_of(user))
                ):
                    use = reverse.forward.times[user], user.block  # Undoing it would need its address.
                elif value in (recipe(reverse.forward, user) or ()):
                    use = self._last_use(reverse, user)
                else:
                    continue
                latest = max(latest, use, key=lambda each: each[0])
            for phi in _stepped_by(reverse.forward, value):
                latest = max(latest, self._last_use(reverse, phi), key=lambda each: each[0])
            self._last_uses[value] = latest
        return self._last_uses[value]

    def _require(self, user: object, writes: int) -> None:
        group = ("writes", writes)
        self._network.connect(user, group)
        if group in self._seen:
            return
        self._seen[group] = None
        for number in members(writes):
            self._network.connect(group, ("undo", number))
            if ("undo", number) not in self._seen:
                self._seen["undo", number] = None
                self._add_undo(("undo", number), self.overwrites.writes[number])

    def _add_undo(self, node: object, write: Write) -> None:
        at = write.instruction
        if not at or write.undo is Undo.IMPOSSIBLE:
            self._network.connect(node, SINK, INFINITE)
            return
        if write.undo is Undo.RESTORE and at.opcode == "store":
            size, needs = at.operands[0].type.size, [address_of(at)]
        elif write.undo is Undo.RESTORE:
            size, needs = integer_of(at.operands[2]) or 8 * ITERATIONS, [at.operands[0], at.operands[2]]
        else:
            size = min(at.element.size, 8 * ITERATIONS) if write.undo is Undo.KEEP else 8 * ITERATIONS
            needs = []
        cost = 2 * PER_STORE + PER_BYTE * size
        if write.undo is Undo.RESTORE:
            cost += REDO + cost if self.needs_redo(write) else 0
            # The memory has to be there still, and outside code may have freed it.
            endings = self.overwrites.lifetimes | self.overwrites.permanent
            self._require(node, self.overwrites.threats(at, write.footprint) & endings)
        self._network.connect(node, SINK, self._frequency(at.block) * cost)
        for value in needs:
            self._need(node, self.sweeps[at.block.function], value)

    def needs_redo(self, write: Write) -> bool:
        return bool(write.footprint.objects & self.pointers.visible & ~self.pointers.stack)


def _runs_anyway(sweeps: list[AugmentedSweep], kept: list[Value]) -> set[Value]:
    """What the forward halves need for their effects, their results and the values `kept`."""
    pending, graphs = list(kept), {sweep.function: sweep.cfg for sweep in sweeps}
    for sweep in sweeps:
        unused = sweep.keeps_frame and not sweep.derivation.request.returns_primal
        for each in sweep.function.instructions():
            silent = each.opcode in ("br", "switch") or (unused and each.opcode == "ret") or is_pure(each)
            pending += [] if silent or _is_pure_call(sweep, each) else [each]
    running: set[Value] = set()
    reached: set[Block] = set()
    while pending:
        if (value := pending.pop()) in running or not isinstance(value, Instruction):
            continue
        running.add(value)
        pending += value.operands
        cfg = graphs[value.block.function]
        for block in (value.block, *(value.blocks if value.opcode == "phi" else ())):
            while block not in reached:
                reached.add(block)
                pending += [cfg.dominator[block].terminator] if len(cfg.predecessors[block]) == 1 else []
                block = cfg.dominator[block]
    return running


def _is_pure_call(sweep: AugmentedSweep, call: Instruction) -> bool:
    return call.is_call and call in sweep.times and "memory(none)" in sweep.program.attributes(call)


def _stepped_by(sweep: AugmentedSweep, value: Instruction) -> Iterator[Instruction]:
    """The induction variables whose step a value is part of."""
    for user in value.users:
        loop = sweep.cfg.loop_of.get(user.block)
        if loop and user.opcode in ("add", "sub", "getelementptr") and not loop.defines(value):
            for outer in sweep.cfg.nest(user.block):
                yield from (phi for phi in outer.header.phis if value in (recipe(sweep, phi) or ()))


def _cost(value: Instruction) -> int:
    if value.is_call:
        name = maths.canonical_name(value.callee)
        return _CHEAP_CALLS.get(name, _LIBRARY_CALL if value.type.is_float or value.type.is_aggregate else 2)
    return (
        RELOAD
        if value.opcode == "load"
        else _COSTS.get(value.opcode, 0 if value.opcode in ("phi", "getelementptr") else 1)
    )
