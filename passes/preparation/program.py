"""The functions that one request reaches, parsed and in normal form."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from enzympy.analysis.cfg import Cfg
from enzympy.diagnostics import Frame
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.values import Block, Constant, Function, Instruction, Value
from enzympy.passes.checkpoints import recursion
from enzympy.passes.locations import Refusal, frames_of
from enzympy.passes.preparation import scanning, simplify, structure
from enzympy.passes.preparation.prepare import ROOT, WorkingCopy
from enzympy.passes.request import Mode, Request
from enzympy.rules import jacobian, library, maths
from enzympy.rules.library import Effects, Role

if TYPE_CHECKING:
    from enzympy.passes.routine_calls import RoutineCall


def personality_of(module: Module) -> str | None:
    """The routine that unwinds this module's functions, or None if nothing in it can throw."""
    for text in module.symbols.values():
        if found := re.search(r"personality ptr @([\w.]+)", text.partition("\n")[0]):
            return found[1]
    return (
        "__gxx_personality_v0"
        if any(name.startswith(("_ZSt", "_Zn", "__cxa_t")) for name in module.symbols)
        else None
    )


class Program:
    def __init__(
        self, work: WorkingCopy, request: Request, rearrange: "Callable[[Program], None] | None" = None
    ) -> None:
        self.work, self.request, self.registrations = work, request, work.registrations
        self.module = module = work.module
        self.root = module.function(ROOT)
        self.functions = {ROOT: self.root}
        self.callers: dict[Function, list[Instruction]] = defaultdict(list)
        self.last_blocks: dict[Function, Block | None] = {}
        """In reverse mode, where each function's reverse sweep starts."""
        self._effects: dict[Instruction, Effects | None] = {}
        self.targets: dict[Instruction, Function] = {}
        """The calls that lead to our functions."""
        self.routines: dict[Instruction, RoutineCall] = {}
        """The calls of BLAS, LAPACK and MPI, once `routine_calls.declare` has run."""
        self.own_rules: dict[Instruction, list[str]] = {}
        """Custom rules that were written for one call, knowing which of its pointers have no shadow."""
        self.lifetime_starts: dict[Value, list[Block]] = defaultdict(list)
        """Where the scope of each local variable of the root is entered."""
        for call in (
            each for each in self.root.instructions() if each.callee.startswith("llvm.lifetime.start")
        ):
            self.lifetime_starts[call.arguments[-1]].append(call.block)
        pending = [self.root]
        for function in pending:
            simplify.simplify(module, function)
            scanning.redirect(module, self.registrations.module, function)
            for call in function.instructions():
                if call.is_call and self._enters(call):
                    if (
                        function is self.root
                        and request.mode is Mode.REVERSE
                        and self.improves("checkpoints")
                    ):
                        recursion.peel(module, call)
                    if call.callee not in self.functions:
                        self.functions[call.callee] = module.function(call.callee)
                        pending.append(self.functions[call.callee])
                    self.targets[call] = self.functions[call.callee]
                    self.callers[self.targets[call]].append(call)
        self.catches = any(
            i.opcode == "landingpad" and "catch" in i.suffix and _recovers(i) for i in self.all()
        )
        self.as_parsed = self.all()
        """The same instructions in the same order, for each program that is made of one working copy."""
        self.widened: dict[Block, int] = {}
        """The headers of widened loops and of those that they leave the rest to, with their lanes."""
        self.undisturbed: set[Instruction] = set()
        """Their loads of vectors that no store of the same loop comes near."""
        if rearrange:
            rearrange(self)
        for function in pending:
            self._normalize(function)

    def improves(self, lever: str) -> bool:
        disabled = self.registrations.options.disabled
        return self.work.improves and not self.request.differentiable and lever not in disabled

    def all(self) -> list[Instruction]:
        return [
            instruction for function in self.functions.values() for instruction in function.instructions()
        ]

    def with_callers(self, functions: Iterable[Function]) -> dict[Function, None]:
        """These functions and all that lead to them."""
        found = dict.fromkeys(functions)
        for function in (pending := list(found)):
            for call in self.callers[function]:
                if call.block.function not in found:
                    found[call.block.function] = None
                    pending.append(call.block.function)
        return found

    def _enters(self, call: Instruction) -> bool:
        if not self.module.has_body(call.callee) or self.registrations.effects(self.module, call):
            return False
        callee = self.module.declaration(call.callee)
        declared = [parameter.type for parameter in callee.parameters] + [callee.result]
        return not callee.variadic and declared == [value.type for value in (*call.arguments, call)]

    def _normalize(self, function: Function) -> None:
        reverses = self.request.mode is not Mode.FORWARD
        # If an exception can be caught, the work that its thrower did before must be reversed too.
        unwinds = reverses and self.catches and function is not self.root
        for call in function.instructions() if unwinds else ():
            if call.opcode == "call" and self.may_throw(call):
                builder = Builder(self.module, call.block)
                simplify.catch_everything(builder, call, personality_of(self.module) or "")
        structure.isolate_invoke_targets(function)
        if reverses:
            exits = ("ret", "resume") if unwinds else ("ret",)
            self.last_blocks[function] = structure.structure(self.module, function, exits)
        edit.keep_blocks(function, Cfg(function).order)

    def address_escapes(self, variable: str) -> bool:
        return self.registrations.address_escapes(variable, self.work.reached)

    def attributes(self, call: Instruction) -> str:
        """Those of a call and of its callee."""
        known = self.module.is_function(call.callee)
        return f"{call.suffix} {self.module.declaration(call.callee).suffix if known else ''}"

    def may_throw(self, call: Instruction) -> bool:
        return "nounwind" not in self.attributes(call) and not call.callee.startswith("llvm.")

    def effects(self, instruction: Instruction) -> Effects | None:
        """For arithmetic, and for calls that do not lead to our functions."""
        if instruction not in self._effects:
            self._effects[instruction] = self._look_up(instruction)
        return self._effects[instruction]

    def set_effects(self, call: Instruction, effects: Effects) -> None:
        self._effects[call] = effects

    def role(self, instruction: Instruction) -> Role | None:
        effects = self.effects(instruction)
        return effects.role if effects else None

    def _look_up(self, instruction: Instruction) -> Effects | None:
        if instruction.opcode in maths.INSTRUCTIONS:
            return Effects(Role.MATH, name=instruction.opcode)
        if not instruction.is_call or instruction in self.targets:
            return None
        if registered := self.registrations.effects(self.module, instruction):
            return registered
        if row := jacobian.math_name(instruction, instruction.callee):
            return Effects(Role.MATH, name=row)
        callee = instruction.operands[-1]
        if isinstance(callee, Constant) and callee.text.startswith("asm") and "~{memory}" not in callee.text:
            return Effects(Role.UNKNOWN, library.ARGUMENTS)
        known = library.effects_of(instruction.callee)
        return known or library.effects_from_attributes(Role.UNKNOWN, self.attributes(instruction))

    def frames(self, refusal: Refusal) -> list[Frame]:
        """A chain of calls from the refused instruction out to the function of the request."""
        at, frames, seen = refusal.at, [], set()
        while at.block.function not in seen:
            seen.add(at.block.function)
            frames += frames_of(self.module, at)
            at = next(iter(self.callers[at.block.function]), at)
        return [
            frame
            for frame in frames
            if not frame.function.startswith(("enzympy.", "indirect.call", "model."))
        ]

    def position(self, instruction: Instruction | None) -> str:
        """For messages that are printed at run time."""
        frames = [frame for frame in frames_of(self.module, instruction) if frame.file] if instruction else []
        return (
            f"{frames[0].file}:{frames[0].line}"
            if frames
            else f"in the derivative of {self.request.function}"
        )


def _recovers(pad: Instruction) -> bool:
    """Whether control can get from a landing pad to a return, and not only to `terminate`."""
    return pad.block in Cfg(pad.block.function).leading_to("ret")
