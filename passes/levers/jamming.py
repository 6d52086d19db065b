"""Runs four iterations of an outer loop side by side, before it is differentiated.

    for i: for j: s += a[i][j] * x[j]      =>      for i by 4: for j: s0 += a[i][j] * x[j] ;  s1 += ...

A sum must keep its order, so alone it waits for each addition; four sums do not wait for each other.
What they share is loaded once, and its adjoint is updated once. Each iteration computes exactly what
it did: stores, and all that depends on the iteration before, run in their old order at the end.
"""

from typing import TYPE_CHECKING, NamedTuple

from enzympy.analysis.addresses import base_of, is_affine, linear_form, step_of
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import exit_test, induction_of
from enzympy.ir.builder import Builder
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.levers.strips import Strip, advanced
from enzympy.rules.library import Role

if TYPE_CHECKING:
    from enzympy.passes.preparation.program import Program

LANES, LARGEST = 4, 150


class Plan(NamedTuple):
    steps: dict[Instruction, int]
    """The induction variables."""
    varying: set[Value]
    serial: list[Instruction]


def jam_loops(program: "Program", function: Function) -> None:
    cfg = Cfg(function)
    for loop in cfg.loops:
        inner = [each for each in cfg.loops if each.parent is loop]
        is_lowest = not any(each.parent in inner for each in cfg.loops)
        waits = any(phi.type.is_float for each in inner for phi in each.header.phis)
        if (
            is_lowest
            and waits
            and program.widened.keys().isdisjoint(loop.blocks)
            and (plan := _plan(program, cfg, loop))
        ):
            _jam(Builder(program.module, loop.header), cfg, loop, plan)
            cfg.predecessors = Cfg(function).predecessors


def _plan(program: "Program", cfg: Cfg, loop: Loop) -> Plan | None:
    body, latch = [each for block in loop.blocks for each in block], loop.latches[0]
    exits = [block for block in loop.blocks for to in block.successors if to not in loop.blocks]
    if len(body) > LARGEST or exits != loop.latches or len(exits) != 1 or len(cfg.entering(loop)) != 1:
        return None
    test, stores = exit_test(loop), [each for each in body if each.opcode == "store" and not each.flags]
    plain = (is_pure(i) or i in stores or i.opcode == "br" or program.role(i) is Role.MATH for i in body)
    if (
        not test
        or not all(plain)
        or any(i.opcode in ("alloca", "invoke") or i in program.targets for i in body)
    ):
        return None
    inductions = {phi: induction_of(phi, loop) for phi in loop.header.phis}
    steps = {phi: each.constant for phi, each in inductions.items() if each and not each.terms}
    loads = [each for each in body if each.opcode == "load"]
    late = [load for load in loads if any(_may_feed(program, store, load, loop) for store in stores)]
    serial = loop.dependents([*(phi for phi in inductions if phi not in steps), *stores, *late])
    varying = loop.dependents(steps) | serial
    for each in body:
        if each.opcode == "br" and each in varying and (each.block is not latch or each in serial):
            return None
        movable = (
            cfg.loop_of[each.block] is loop and cfg.dominates(each.block, latch) and each.opcode != "phi"
        )
        if each in serial and not movable and each not in inductions:
            return None
    return Plan(steps, varying, [each for each in body if each in serial and each not in inductions])


def _may_feed(program: "Program", store: Instruction, load: Instruction, loop: Loop) -> bool:
    """Whether a load may read what a store wrote before it, in this iteration or an earlier one."""
    target, source = store.operands[1], load.operands[0]
    if target is source and is_affine(target, loop):
        order = [each for block in loop.blocks for each in block if each in (load, store)]
        size = max(load.type.size, store.operands[0].type.size)
        return order[0] is store or abs(step_of(linear_form(target), loop)) < size
    bases = base_of(target), base_of(source)
    own = [
        isinstance(each, Instruction) and (each.opcode == "alloca" or program.role(each) is Role.ALLOCATE)
        for each in bases
    ]
    given = [isinstance(each, Parameter) for each in bases]
    if bases[0] is bases[1] or not all(a or b for a, b in zip(own, given, strict=True)):
        return True
    is_separate = program.request.separate and load.block.function is program.root
    restricted = any(isinstance(each, Parameter) and "noalias" in each.attributes for each in bases)
    return not (any(own) or is_separate or restricted)


def _jam(b: Builder, cfg: Cfg, loop: Loop, plan: Plan) -> None:
    header, (latch,), strip = loop.header, loop.latches, Strip(b, loop, LANES)
    blocks = {block: strip.header if block is header else b.new_block(block.name) for block in loop.blocks}
    lanes: list[dict[Value, Value]] = [{} for _ in range(LANES)]
    copies: list[tuple[Instruction, dict[Value, Value]]] = []

    def copy(original: Instruction, lane: dict[Value, Value]) -> None:
        lane[original] = made = b.insert(original.copy())
        made.blocks = [blocks.get(block, block) for block in made.blocks]
        copies.append((made, lane))

    carried = {phi: b.phi(blocks[header], phi.type) for phi in header.phis}
    b.at_end(blocks[header])
    for phi, step in plan.steps.items():
        for n, lane in enumerate(lanes):
            lane[phi] = advanced(b, carried[phi], n * step, phi)
    for each in (each for block in loop.blocks for each in block):
        b.at_end(blocks[each.block])
        if each in carried or each in plan.serial or each is latch.terminator:
            continue
        for lane in lanes:
            if each in plan.varying or lane is lanes[0]:
                copy(each, lane)
            else:
                lane[each] = lanes[0][each]
    state: dict[Instruction, Value] = dict(carried)
    b.at_end(blocks[latch])
    for lane in lanes:
        lane.update((phi, value) for phi, value in state.items() if phi not in plan.steps)
        for each in plan.serial:
            copy(each, lane)
        state = {phi: lane.get(phi.incoming(latch), phi.incoming(latch)) for phi in carried}
    for made, lane in copies:
        made.set_operands(lane.get(operand, operand) for operand in made.operands)
    state |= {phi: advanced(b, carried[phi], LANES * step, phi) for phi, step in plan.steps.items()}
    (entering,) = cfg.entering(loop)
    for phi, new in carried.items():
        new.set_incoming([(phi.incoming(entering), strip.preheader), (state[phi], blocks[latch])])
    strip.close(b)
    strip.install(entering, strip.results(lambda value: lanes[-1].get(value, value)))
