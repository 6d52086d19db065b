"""Runs the analyses on a function as the user wrote it, and keeps track of the lines of its text."""

import re
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.module import Module
from enzympy.ir.types import VOID
from enzympy.ir.values import Function, Instruction, Value
from enzympy.options import Options
from enzympy.passes.activity import Activities
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation import bulk
from enzympy.passes.preparation.prepare import WorkingCopy
from enzympy.passes.preparation.program import Program
from enzympy.passes.registered import annotations
from enzympy.passes.registered.registrations import Registrations
from enzympy.passes.request import Request
from enzympy.passes.typeanalysis import Types

_INSTRUCTION = re.compile(r"^  [^ \]].*(?:\n(?:    +[^ #]|  \]).*)*", re.MULTILINE)


class Line(NamedTuple):
    text: str
    instruction: Instruction
    value: Value
    """What stands for its result in the normal form that the analyses see."""
    operands: list[Value]


Listing = list[tuple[str, list[Line]]]
"""The blocks of a function, each with its name."""


def listing(function: Function, text: str) -> Listing:
    """Pairs the instructions of a function with their lines in its text."""
    texts = iter(_INSTRUCTION.findall(text))
    return [
        (block.name, [Line(next(texts), i, i, i.operands) for i in block if i.opcode != "#record"])
        for block in function.blocks
    ]


class _Tracked(Module):
    """Puts a probe on each instruction that it parses. As a user, the probe follows any replacement."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.listings: dict[Function, Listing] = {}
        self.probes: dict[Instruction, Instruction] = {}

    def function(self, name: str) -> Function:
        function = super().function(name)
        self.listings[function] = listing(function, self.symbols[name])
        for instruction in function.instructions():
            self.probes[instruction] = Instruction("probe", VOID, [instruction, *instruction.operands])
        return function

    def follow(self, line: Line) -> Line:
        probe = self.probes[line.instruction]
        value, *operands = probe.operands
        probe.set_operands(())
        return line._replace(value=value, operands=operands)


class _Unoptimized(WorkingCopy):
    improves = False

    def __init__(self, registrations: Registrations, function: str, module: Module) -> None:
        self.registrations, self.user, self.module = registrations, registrations.module, module
        self.reached = set(filter(module.has_body, module.reachable([function], module.symbols.__getitem__)))
        self._add_root(function)


def analyze(text: str, request: Request, options: Options) -> tuple[Activities, dict[Function, Listing]]:
    """Also returns the listings of the functions that are reached, in the order of the module."""
    user, module = Module(text), _Tracked(text)
    annotations.apply(user)
    program = Program(_Unoptimized(Registrations(user, options), request.function, module), request)
    listings = {
        function: [(name, list(map(module.follow, lines))) for name, lines in blocks]
        for function, blocks in module.listings.items()
        if program.functions.get(function.name) is function
    }
    if request.function not in program.functions:
        reason = f"@{request.function} is variadic or has a rule of its own, so its body is not analysed"
        raise EnzympyError(reason, hint="choose another function", frames=[Frame(request.function)])
    types = Types(program)
    for value in (*program.root.parameters, *program.root.returns()[0].operands):
        types.assume_declared(value)
    activities = Activities(PointsTo(types, bulk.expand(types)))
    reached = (program.functions[name] for name in user.symbols if name in program.functions)
    return activities, {function: listings[function] for function in reached}
