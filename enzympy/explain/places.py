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
        self._own_path = cache(self._own_path_of)
        self._frames: dict[str, list[Frame]] = {}
        self._of_functions: dict[Function, Place] = {}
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

    def _own_path_of(self, file: str | None) -> str | None:
        path = source_path(self.user, file) if file else None
        return path if path and not _LIBRARY.match(os.path.abspath(path)) else None

    def _stated(self, instruction: Instruction, caller: Place | None) -> Place | None:
        """None if it has no position, or one that LLVM made of several lines."""
        location = instruction.metadata.get("dbg", "")
        if location not in self._frames:
            self._frames[location] = frames_of(self.program.module, instruction)
        for frame in self._frames[location]:
            if path := self._own_path(frame.file):
                return Place(path, frame.line) if frame.line else None
        return caller if location else None

    def _add(self, function: Function) -> None:
        caller = next((self._all[call] for call in self.program.callers[function] if call in self._all), None)
        instructions = function.instructions()
        stated = {each: place for each in instructions if (place := self._stated(each, caller))}
        is_root = function is self.program.root
        name = self.name(self.program.request.function if is_root else function.name)
        last = next(iter(stated.values()), caller if caller and caller.line else Place(name))
        self._of_functions[function] = last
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
