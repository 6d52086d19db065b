"""Induction variables and exit tests of loops that have one preheader and one latch."""

from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import I64, PTR, IntType
from enzympy.ir.values import Instruction, Value

NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class Induction(NamedTuple):
    """An integer or pointer phi that each iteration advances by `constant + sum(value * scale)`."""

    start: Value
    advanced: Instruction
    constant: int
    terms: list[tuple[Value, int]]


class ExitTest(NamedTuple):
    """The loop goes on while `start + offset + iteration * step  <relation>  bound`."""

    start: Value
    offset: int
    step: int
    relation: str
    signed: bool
    bound: Value


def induction_of(phi: Instruction, loop: Loop) -> Induction | None:
    if phi.block is not loop.header or not (phi.type is PTR or isinstance(phi.type, IntType)):
        return None
    advanced = at = phi.incoming(loop.latches[0])
    constant, terms = 0, []
    while at is not phi:
        if not isinstance(at, Instruction) or at.opcode not in ("getelementptr", "add", "sub"):
            return None
        if at.opcode == "getelementptr":
            offset, indices = offset_terms(at)
            constant, at = constant + offset, at.operands[0]
            terms += indices
            continue
        sign, (at, step) = (1 if at.opcode == "add" else -1), at.operands
        if sign == 1 and loop.defines(step):
            at, step = step, at
        if (known := integer_of(step)) is None:
            terms.append((step, sign))
        else:
            constant += sign * known
    if not isinstance(advanced, Instruction) or any(loop.defines(value) for value, _ in terms):
        return None
    start = next(value for value, block in phi.edges() if block not in loop.blocks)
    return Induction(start, advanced, constant, terms)


def _constant_ahead(value: Value, test: Instruction) -> list[tuple[Value, int]]:
    """A value as itself and, as in `i + 2 < n`, as another plus a constant that cannot make it wrap."""
    exact = {"disjoint", "nsw" if test.predicate[0] == "s" else "nuw"}
    if isinstance(value, Instruction) and value.opcode in ("add", "or") and exact & set(value.flags.split()):
        extra = integer_of(value.operands[1])
        return [(value, 0), *([(value.operands[0], extra)] if extra else [])]
    return [(value, 0)]


def exit_test(loop: Loop) -> ExitTest | None:
    """The test in the latch, if the number of iterations can be worked out from it beforehand."""
    branch = loop.latches[0].terminator
    test = branch.operands[0] if branch.opcode == "br" and branch.operands else None
    if not isinstance(test, Instruction) or test.opcode != "icmp":
        return None
    (moving, bound), relation = test.operands, test.predicate[-2:]
    if loop.defines(bound):
        moving, bound, relation = bound, moving, MIRRORED[relation]
    if branch.blocks[0] is not loop.header:
        relation = NEGATED[relation]
    ahead = _constant_ahead(moving, test)
    for phi in loop.header.phis:
        induction = induction_of(phi, loop)
        if not induction or induction.terms or loop.defines(bound):
            continue
        offsets: dict[Value, int] = {phi: 0, induction.advanced: induction.constant}
        offset = next((offsets[base] + extra for base, extra in ahead if base in offsets), None)
        if offset is None:
            continue
        step = induction.constant
        if relation not in (("ne", "lt", "le") if step > 0 else ("ne", "gt", "ge")) or not step:
            continue
        cannot_skip = abs(step).bit_count() == 1 if relation == "ne" else abs(step) == 1
        if cannot_skip or {"nsw", "nuw", "inbounds"} & set(induction.advanced.flags.split()):
            return ExitTest(induction.start, offset, step, relation, test.predicate[0] == "s", bound)
    return None


def iterations(b: Builder, test: ExitTest) -> Value:
    """Emit how often a loop runs, once it is entered."""
    first, bound = b.bits(test.start), b.bits(test.bound)
    first = b.add(first, test.offset) if test.offset else first
    gap, step = b.sub(bound, first) if test.step > 0 else b.sub(first, bound), abs(test.step)
    if test.relation == "ne":
        return b.add(b.resize(b.binary("udiv", gap, step) if step > 1 else gap, I64), 1)
    further = b.binary("udiv", b.sub(gap, 1) if test.relation[1] == "t" else gap, step)
    goes_on = b.compare("us"[test.signed] + test.relation, first, bound)
    return b.select(goes_on, b.add(b.resize(further, I64), 2), number(I64, 1))
