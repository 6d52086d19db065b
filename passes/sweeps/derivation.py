"""What the sweeps over all functions of one request share."""

import re
from typing import NamedTuple

from enzympy.ir import types
from enzympy.ir.parser import symbol
from enzympy.ir.types import VOID, Type
from enzympy.ir.values import Function, Instruction, Symbol, Value, quoted
from enzympy.passes.activity import Activities
from enzympy.passes.levers.finiteness import surely_finite
from enzympy.passes.levers.scopes import Scopes
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.request import Mode
from enzympy.passes.sweeps.linear import UNMASKED, Arithmetic, Width
from enzympy.rules.library import Role
from enzympy.runtime.models import CAPACITY


class Interface(NamedTuple):
    """How the derivative of a function is called.

    It takes the tape, and then each parameter with its twins and, in forward mode, its tangent. It
    returns the primal result with the same companions.
    """

    name: str
    parameters: list[Value]
    result: Type
    returns_twin: bool
    returns_active: bool


class Derivation:
    def __init__(self, activities: Activities) -> None:
        self.activities, self.program = activities, activities.program
        self.pointers, self.types = activities.pointers, activities.types
        self.module, self.request = self.program.module, self.program.request
        for routine in self.program.routines.values():
            routine.withdraw_probes()
        self.is_forward = self.request.mode is Mode.FORWARD
        self.width = Width(self.request.width)
        requested = self.program.registrations.module.declaration(self.request.function)
        self.arithmetic = Arithmetic(self.width, self.request.differentiable, UNMASKED in requested.suffix)
        self.scopes = Scopes(self.pointers)
        for access in self.pointers.accesses:
            self.scopes.tag_like(access, "primal", address_of(access))
        self.guards: dict[Instruction, tuple[Value, int]] = {}
        """The accesses that test for a shadow, each with its primal pointer and its alignment."""
        self.masks: set[Value] = set()
        """Those of `Arithmetic.masks` that are in scalar code."""
        disabled = self.program.registrations.options.disabled
        self.finite = set() if "finiteness" in disabled else surely_finite(self.program)
        flags = {flag for each in self.program.as_parsed for flag in each.flags.split()}
        self.has_fast_math = bool(flags & {"fast", "reassoc", "contract", "arcp", "afn"})
        self.exact: set[Value] = {each for each in activities.instructions if each.is_call}
        """The calls that have to give just what the primal's would."""
        self.interfaces = {function: self._interface(function) for function in activities.functions}
        self.global_shadows = {
            value: self._shadows_of(value)
            for value, mask in self.pointers.objects.items()
            if isinstance(value, Symbol) and mask & activities.shadowed
        }
        self.on_heap = self._find_heap_shadows()
        """Objects whose shadows come from their own allocator. Other shadows of the heap are on the tape."""
        self.resized = self.pointers.of_all(
            [c.operands[0] for c in activities.instructions if c.callee == CAPACITY]
        )
        self.threads = activities.threads
        self.threads.start(self)

    def _interface(self, function: Function) -> Interface:
        returned = [value for ret in function.returns() for value in ret.operands]
        prefix = "fwddiffe" if self.is_forward else "augmented_"
        # The plain name is that of the entry point, if the requested function is recursive.
        name = self.module.fresh_name(f"{prefix}{function.name}.body")
        twin = any(map(self.activities.has_twin, returned))
        active = any(map(self.activities.is_active, returned))
        return Interface(name, list(function.parameters), function.result, twin, active)

    def copy_facts(self, original: Instruction, copy: Instruction) -> None:
        self.scopes.copy(original, copy)
        for values in (values for values in (self.masks, self.exact) if original in values):
            values.add(copy)
        if original in self.guards:
            self.guards[copy] = self.guards[original]

    def result_type(self, interface: Interface) -> Type:
        extras = [interface.result] * (self.width.count * interface.returns_twin)
        extras += [self.width.type(interface.result)] * (interface.returns_active and self.is_forward)
        return (
            types.struct(interface.result, *extras)
            if extras and interface.result is not VOID
            else interface.result
        )

    def _shadows_of(self, variable: Symbol) -> list[Value]:
        if registered := self.program.registrations.shadows_of(variable, self.width.count):
            return registered
        primal, shadows = self.module.variable(variable.name), []
        placement = " ".join(re.findall(r"thread_local|addrspace\(\d+\)", primal.prefix))
        for _ in range(self.width.count):
            name = self.module.fresh_name(variable.name + "_shadow")
            definition = f"internal {placement} global {primal.type} zeroinitializer, align 16"
            self.module.symbols[name] = f"@{quoted(name)} = {definition}"
            shadows.append(symbol(name, variable.type))
        return list(shadows)

    def _find_heap_shadows(self) -> int:
        frees = [
            self.pointers.of(self.freed(call))
            for call in self.activities.instructions
            if self.program.role(call) is Role.FREE
        ]
        on_heap, before = self.activities.shared, None
        while on_heap != before:
            before = on_heap
            for objects in frees:
                on_heap |= objects if self.is_forward or objects & on_heap & self.pointers.heap else 0
        return on_heap & self.pointers.heap

    def freed(self, call: Instruction) -> Value:
        effects = self.program.effects(call)
        assert effects
        return call.operands[effects.pointer]
