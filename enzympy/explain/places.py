"""The line of the user's own source that each instruction is put down to."""

import os
import re
from functools import cache

from enzympy.diagnostics import Frame
from enzympy.explain.model import Place
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.locations import frames_of
from enzympy.passes.preparation.prepare import FITTED
from enzympy.passes.preparation.program import Program
from enzympy.passes.source_names import function_name, source_path

_OUR_HEADERS = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "include")
_LIBRARY = re.compile(
    rf"/usr/(local/)?(include|lib)/|/rustc/|.*/include/c\+\+/|.*/ziglang/|{re.escape(_OUR_HEADERS)}/"
)


class Places:
    """Made before the sweeps add instructions. Code of a library belongs to the line that calls it."""

    def __init__(self, program: Program) -> None:
        self.program, self.user = program, program.registrations.module
        self._own_place = cache(self._own_place_of)
        self._by_location: dict[str, Place | None] = {}
        self._of_functions = {program.root: Place(self.name(program.request.function))}
        self.exact: dict[Instruction, Place] = {}
        """Of the instructions that say where they come from."""
        self._all: dict[Instruction, Place] = {}
        for function in program.functions.values():  # Each comes after one of its callers.
            self._add(function)

    def name(self, function: str) -> str:
        if function.startswith(("llvm.", "marked.")):
            return function.split(".")[1]
        written = function.partition(FITTED)[0].removeprefix("model.")
        return function_name(self.user, written) if self.user.is_function(written) else written

    def _own_place_of(self, frame: Frame) -> Place | None:
        if not frame.file or not frame.line:
            return None
        path = source_path(self.user, frame.file)
        return None if _LIBRARY.match(os.path.abspath(path)) else Place(path, frame.line)

    def _stated(self, instruction: Instruction) -> Place | None:
        location = instruction.metadata.get("dbg", "")
        if location not in self._by_location:
            frames = frames_of(self.program.module, instruction)
            merged = bool(frames) and not frames[0].line  # LLVM made it of several lines.
            places = () if merged else map(self._own_place, frames)
            self._by_location[location] = next(filter(None, places), None)
        return self._by_location[location]

    def _add(self, function: Function) -> None:
        callers = (self._all[call] for call in self.program.callers[function] if call in self._all)
        instructions = function.instructions()
        stated = {each: place for each in instructions if (place := self._stated(each))}
        fallback = next(iter(stated.values()), None) or next(callers, None)
        self._of_functions[function] = last = fallback or self._of_functions[self.program.root]
        if not last.line and function is not self.program.root:
            last = Place(self.name(function.name))
        self.exact |= stated or dict.fromkeys(instructions, last)
        for each in instructions:
            related = [each, *(each.operands if each.opcode == "phi" else ()), *each.users]
            known = (stated[value] for value in related if isinstance(value, Instruction) and value in stated)
            self._all[each] = last = next(known, last)

    def is_original(self, value: Value) -> bool:
        return value in self._all

    def of(self, value: Value, function: Function, look_ahead: bool = False) -> Place:
        """What a sweep has added goes with the instruction before it, or with the one after."""
        at = value if isinstance(value, Instruction) else None
        for ahead in (look_ahead, not look_ahead):
            near = at
            while near and near not in self._all:
                near = near.next if ahead else near.previous
            if near:
                return self._all[near]
        return self._of_functions[function]
