"""How much of each array a call is sure to use, so that a short array is an exception and not a crash.

An access counts if the integer arguments alone decide its offset, and that it happens. That slice of
the function is copied twice to straight-line code: for the first iteration of all loops, and for the last.

    for (i = 0; i < n; i++) sum += x[i * m];    =>    max(n > 0 ? 8 : 0, n > 0 ? (n - 1) * m * 8 + 8 : 0)
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enzympy.analysis.cfg import Cfg, Loop, reach
from enzympy.analysis.induction import exit_test, induction_of, iterations
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import I1, I64, PTR, IntType, array
from enzympy.ir.values import Block, Function, Instruction, Parameter, Value
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed, address_of

_ARITHMETIC = {"add", "sub", "mul", "and", "or", "xor", "icmp", "select", "sext", "zext", "trunc", "freeze"}
_BY_A_CONSTANT = {"shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"}
_INTRINSIC = re.compile(r"llvm\.[su](min|max)\.")
_DEEPEST_CALL, _MOST_INSTRUCTIONS = 3, 20_000
OUTSIDE = 1 << 62
"""Stands for an offset that is negative, as comes of a negative `size_t`."""
_TRUE = number(I1, 1)


class _Known(NamedTuple):
    value: Value
    """An integer, or a pointer's offset."""
    argument: int | None = None
    """What a pointer leads into."""


def define_extents(module: Module, program: Program, declared: Sequence[Parameter]) -> Function | None:
    """A function of the same arguments that returns a number of bytes for each. None if all would be 0."""
    listed = [each.type for each in program.root.parameters]
    name = module.fresh_name(program.request.function + ".extents")
    b, function = start_function(module, name, array(len(listed), I64), listed)
    promises = (re.search(r"dereferenceable\((\d+)", each.attributes) for each in declared)
    sizes: list[Value] = [number(I64, int(found[1]) if found else 0) for found in promises]
    sizes += [zero(I64)] * (len(listed) - len(sizes))
    arguments = [
        _Known(zero(I64), position) if each.type is PTR else _Known(each) if each.type.is_integer else None
        for position, each in enumerate(function.parameters)
    ]
    for last in (False, True):
        run = _Run(b, program, program.root, arguments, last, [_MOST_INSTRUCTIONS])
        for position, end in run.ends(_TRUE, _DEEPEST_CALL):
            sizes[position] = b.intrinsic("umax", sizes[position], end)
    if all(integer_of(size) == 0 for size in sizes):
        return None
    b.ret(b.pack(function.result, sizes))
    module.define(function)
    return function


class _Run:
    """One call of a function, with each loop in its first iteration, or in its `last` if that is known."""

    def __init__(
        self,
        b: Builder,
        program: Program,
        function: Function,
        arguments: Sequence[_Known | None],
        last: bool,
        budget: list[int],
    ) -> None:
        self.b, self.program, self.cfg, self.last, self.budget = b, program, Cfg(function), last, budget
        self._known: dict[Value, _Known | None] = dict(zip(function.parameters, arguments, strict=True))
        self._reached: dict[Block, Value | None] = {function.blocks[0]: _TRUE}
        self._iteration: dict[Loop, Value] = {}

    def ends(self, is_called: Value, depth: int) -> Iterator[tuple[int, Value]]:
        """The argument that each access goes to, and where it ends if it happens."""
        b = self.b
        for block in self.cfg.order:
            for instruction in block:
                self.budget[0] -= 1
                callee = self.program.targets.get(instruction) if depth else None
                if self.budget[0] < 0 or not (callee or instruction.opcode in ACCESSES):
                    continue
                operands = instruction.arguments if callee else [address_of(instruction)]
                known = [self._of(each, block) for each in operands]
                pointers = [each for each in known if each and each.argument is not None]
                if not pointers or not (reached := self._is_reached(block)):
                    continue
                happens = b.binary("and", is_called, reached)
                if callee:
                    yield from _Run(b, self.program, callee, known, self.last, self.budget).ends(
                        happens, depth - 1
                    )
                else:
                    end = b.add(
                        b.intrinsic("umin", pointers[0].value, OUTSIDE), accessed(instruction).type.size
                    )
                    yield pointers[0].argument or 0, b.select(happens, end, 0)

    # Control flow

    def _is_reached(self, block: Block) -> Value | None:
        """A condition under which it is sure to run."""
        if block not in self._reached:
            self._reached[block], dominator = None, self.cfg.dominator[block]
            if self._must_follow(block, dominator):
                self._reached[block] = self._is_reached(dominator)
            for source in () if self._reached[block] else self.cfg.predecessors[block]:
                taken = None if self.cfg.dominates(block, source) else self._is_taken(source, block)
                if taken:
                    self._reached[block] = self.b.binary("or", taken, self._reached[block] or 0)
        return self._reached[block]

    def _must_follow(self, block: Block, dominator: Block) -> bool:
        """Whether there is no way around it to a return, or to the next iteration."""
        headers = {loop.header for loop in self.cfg.nest(block)} - {block}
        around = reach(dominator.successors, lambda each: () if each is block else each.successors)
        return not any(
            each in headers or each.terminator.opcode == "ret" for each in around if each is not block
        )

    def _is_taken(self, source: Block, target: Block) -> Value | None:
        branch, reached = source.terminator, self._is_reached(source)
        if not reached or branch.opcode != "br" or not branch.operands:
            return reached if branch.opcode in ("br", "invoke") and target is branch.blocks[0] else None
        test = self._of(branch.operands[0], source)
        if not test:
            return None
        return self.b.binary("and", reached, self.b.compare("eq", test.value, target is branch.blocks[0]))

    def _iteration_of(self, loop: Loop) -> Value:
        if loop not in self._iteration:
            self._iteration[loop] = zero(I64)
            latch, returning = loop.latches[0], self.cfg.leading_to("ret")
            leaves_early = any(
                target in returning and target not in loop.blocks
                for block in loop.blocks
                for target in (block.successors if block is not latch else ())
            )
            test = exit_test(loop) if self.last and not leaves_early else None
            start, bound = test and self._of(test.start, latch), test and self._of(test.bound, latch)
            if test and start and bound and start.argument == bound.argument:
                count = iterations(self.b, test._replace(start=start.value, bound=bound.value))
                self._iteration[loop] = self.b.sub(count, 1)
        return self._iteration[loop]

    # Values

    def _of(self, value: Value, user: Block) -> _Known | None:
        if isinstance(value.type, IntType) and integer_of(value) is not None:
            return _Known(value)
        if isinstance(value, Instruction):
            if (loop := self.cfg.loop_of[value.block]) and user not in loop.blocks:
                return None
            if value not in self._known:
                self._known[value] = None
                if value.type is PTR or isinstance(value.type, IntType):
                    self._known[value] = self._phi(value) if value.opcode == "phi" else self._compute(value)
        return self._known.get(value)

    def _phi(self, phi: Instruction) -> _Known | None:
        loop = self.cfg.loop_of[phi.block]
        is_simple = loop and len(loop.latches) == len(self.cfg.entering(loop)) == 1
        induction = induction_of(phi, loop) if loop and is_simple else None
        start = induction and self._of(induction.start, phi.block)
        step = induction and self._sum(induction.constant, induction.terms, phi.block)
        if not (loop and start and step):
            return None
        distance = self.b.resize(self.b.mul(self._iteration_of(loop), step), start.value.type)
        return start._replace(value=self.b.add(start.value, distance))

    def _sum(self, constant: int, terms: Sequence[tuple[Value, int]], user: Block) -> Value | None:
        total: Value = number(I64, constant)
        for index, scale in terms:
            if not (known := self._of(index, user)):
                return None
            total = self.b.add(total, self.b.mul(self.b.resize(known.value, I64, signed=True), scale))
        return total

    def _compute(self, instruction: Instruction) -> _Known | None:
        b, opcode, operands = self.b, instruction.opcode, instruction.operands
        if opcode == "getelementptr":
            base = self._of(operands[0], instruction.block)
            offset = base and self._sum(*offset_terms(instruction), instruction.block)
            return base._replace(value=b.add(base.value, offset)) if base and offset else None
        is_intrinsic = _INTRINSIC.match(instruction.callee)
        is_safe = opcode in _BY_A_CONSTANT and (integer_of(operands[1]) or 0) > 0
        if not (is_intrinsic or is_safe or opcode in _ARITHMETIC):
            return None
        known = [self._of(each, instruction.block) for each in (operands[:-1] if is_intrinsic else operands)]
        values = [each.value for each in known if each]
        arguments = {each.argument for each in known if each}
        if len(values) < len(known) or (arguments != {None} and (opcode != "icmp" or len(arguments) > 1)):
            return None
        if is_intrinsic:
            return _Known(b.call(instruction.callee, instruction.type, *values))
        # Without its flags, no operation yields poison where the function would not have run it.
        return _Known(
            b.emit(opcode, instruction.type, *values, flags=instruction.predicate * (opcode == "icmp"))
        )
