"""Inlines a version of a model into one function, and drops what only its addresses and its heap needed."""

import re
from collections.abc import Iterator

from enzympy.analysis.cfg import Cfg
from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import float_of, integer_of
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I8, PTR
from enzympy.ir.values import Expression, Function, Instruction, Value
from enzympy.llvm.optimize import canonicalize, run_passes
from enzympy.passes import linking
from enzympy.passes.calls import entry_calls
from enzympy.passes.generative.versions import Generative, list_compile_units
from enzympy.passes.preparation import attributes
from enzympy.passes.preparation.prepare import ROOT, WorkingCopy
from enzympy.passes.registered.registrations import Registrations
from enzympy.rules import jacobian, library, maths
from enzympy.rules.library import Role

STACK_BYTES = 1 << 18
"""How much of a model's heap may move to the stack."""
FORMATS = re.compile(r"(__)?sn?printf(_chk)?|enzympy\.traces\.indexed")
DERIVES = ("getelementptr", "phi", "select", "bitcast", "freeze")


def role_of(call: Instruction) -> Role | None:
    effects = library.effects_of(call.callee, (Role.ALLOCATE, Role.FREE, Role.COPY, Role.FILL))
    return effects.role if effects else None


def derived(pointer: Value) -> list[Value]:
    """A pointer, and all that are computed from it."""
    found = [pointer]
    for each in found:
        found += [user for user in each.users if user.opcode in DERIVES and user not in found]
    return found


def roots(pointer: Value) -> list[Value]:
    """All that a pointer may be computed from."""
    found, pending = list[Value](), [pointer]
    for each in pending:
        step = each.instruction if isinstance(each, Expression) else each
        if isinstance(step, Instruction) and step.opcode in DERIVES:
            pending += [
                source for source in step.operands if source.type.is_pointer and source not in pending
            ]
        else:
            found.append(each)
    return found


def consumers(pointer: Value) -> Iterator[tuple[Instruction, int]]:
    """What is done with a pointer in the end: each instruction, with the place of the operand."""
    for each in derived(pointer):
        for user in (user for user in each.users if user.opcode not in (*DERIVES, "icmp")):
            yield from ((user, place) for place, operand in enumerate(user.operands) if operand is each)


def is_kept_local(module: Module, user: Instruction, place: int) -> bool:
    """Whether this use of a pointer leaves no copy of it behind."""
    if not user.is_call:
        return (user.opcode, place) in (("load", 0), ("store", 1))
    if role_of(user) in (Role.FREE, Role.COPY, Role.FILL) or FORMATS.fullmatch(user.callee):
        return not (user.type.is_pointer and user.users)
    declared = module.declaration(user.callee).parameters[place:] if module.is_function(user.callee) else []
    promised = user.argument_attributes(place) + (declared[0].attributes if declared else "")
    return "captures(none)" in promised or user.callee.startswith("llvm.lifetime")


class Flat:
    def __init__(self, generative: Generative, name: str) -> None:
        self._user, self._name = generative.module, name
        self._registrations = _Registrations(self._user, generative.options)
        self.module = module = WorkingCopy(self._registrations, name, locate=False).module
        for each in [each for each in module.symbols if module.has_body(each)]:
            function = module.function(each)
            self._purify(function)
            self._multiply_by_scales(function)
            self._drop_unread_text(function)
            if each == ROOT:
                self._move_to_stack(function)
            module.define(function)
        self.module = Module(run_passes(canonicalize(str(module)), ["lcssa"]))

    def math_name(self, call: Instruction) -> str:
        """The row of a function of numbers alone, unless the user has said something about it."""
        name, user = call.callee, self._user
        if call.opcode != "call" or not name or any(each.type.is_pointer for each in call.arguments):
            return ""
        if user.is_function(name) and (user.has_body(name) or self._registrations.is_described(name)):
            return ""
        return jacobian.math_name(call, name) and maths.canonical_name(name)

    def _purify(self, function: Function) -> None:
        """No density depends on `errno`. A scale is often an exponential, whose logarithm is then taken."""
        for call in function.instructions():
            if (name := self.math_name(call)) and not call.callee.startswith("llvm."):
                call.suffix = " " + PURE
            inner = call.operands[0] if name == "log" else None
            if isinstance(inner, Instruction) and inner.opcode == "fadd" and float_of(inner.operands[1]) == 0:
                inner = inner.operands[0]
            if isinstance(inner, Instruction) and self.math_name(inner) == "exp":
                call.replace_with(inner.operands[0])
                call.erase()

    def _multiply_by_scales(self, function: Function) -> None:
        """x / exp(z) is x exp(-z), which saves a division in each sweep."""
        for call in (each for each in function.instructions() if self.math_name(each) == "exp"):
            if all(user.opcode == "fdiv" and user.operands[0] is not call for user in call.users):
                call.set_operand(
                    0, Builder(self.module, call.block, call).emit("fneg", call.type, call.operands[0])
                )
                for user in call.users:
                    user.opcode = "fmul"

    def _drop_unread_text(self, function: Function) -> None:
        for buffer in (each for each in function.instructions() if each.opcode == "alloca"):
            uses = [(user, place) for user, place in consumers(buffer) if "llvm.lifetime" not in user.callee]
            writers = {user for user, place in uses if place == 0 and FORMATS.fullmatch(user.callee)}
            if all(user in writers and not user.users for user, _ in uses) and len(derived(buffer)) == 1:
                for writer in writers:
                    entry_calls.erase(writer, [])
                    return self._drop_unread_text(function)  # It may have read another buffer.

    def _move_to_stack(self, function: Function) -> None:
        cfg, room = Cfg(function), STACK_BYTES
        for call in [each for each in function.instructions() if role_of(each) is Role.ALLOCATE]:
            effects, size = library.effects_of(call.callee), 1
            for place in effects.size if effects else ():
                size *= integer_of(call.operands[place]) or 0
            uses = list(consumers(call))
            frees = [user for user, _ in uses if role_of(user) is Role.FREE]
            # A function that is given the pointer might free it.
            is_local = all(
                is_kept_local(self.module, user, place) and (not user.is_call or role_of(user))
                for user, place in uses
            ) and all(user.operands[0] is call for user in frees)
            if is_local and 0 < size <= room and not (cfg.loop_of.get(call.block) or cfg.irreducible_edges):
                room -= size
                b = Builder(self.module, call.block, call)
                slot = b.local(types.array(size, I8))
                slot.suffix = ", align 64"
                if re.search("calloc|zeroed", call.callee):
                    b.clear(slot, size)
                call.replace_with(slot)
                for each in [call, *frees]:
                    entry_calls.erase(each, [])

    def root(self) -> Function:
        """A fresh copy of the one function."""
        return self.module.function(ROOT)

    def adopt(self, function: Function | None = None, label: str = "flat") -> Value:
        """Add it to the user's module, perhaps after changes."""
        function = function or self.root()
        function.name, function.prefix = f"{label}.{self._name}", "internal"
        own = re.findall(r'"enzympy-[^"]*"', self._user.declaration(self._name).suffix)
        function.suffix = " ".join([*own, attributes.lasting(function)])
        self.module.define(function)
        (name,) = linking.adopt(self._user, self.module, [function.name], self.module.symbols)
        list_compile_units(self._user)
        return symbol(name, PTR)


class _Registrations(Registrations):
    """The run-time functions are shared between models, so they stay calls."""

    def is_opaque(self, name: str) -> bool:
        return name.startswith("enzympy.") or super().is_opaque(name)
