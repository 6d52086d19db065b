"""Derivative rules that are written in Python, and emit IR through the builder.

A handler runs once for each call of its function, and writes a custom rule for just that call. So it can
ask what is active there, may emit any control flow, and is applied like a rule that was written in C.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from enzympy.analysis.typetree import TypeTree
from enzympy.api.gates import call_like
from enzympy.diagnostics import EnzympyError, ErrorKind, Frame
from enzympy.ir import types
from enzympy.ir.builder import Builder, Operand, start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.types import VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.activity import Activities
from enzympy.passes.preparation import attributes
from enzympy.passes.printing.tree_view import TreeView, declared_tree
from enzympy.passes.registered.rule_adapters import is_by_value
from enzympy.passes.request import Mode
from enzympy.runtime.helpers import fail_if, is_set

Handler = Callable[["Site"], Any]


class Handlers(NamedTuple):
    forward: Handler | None
    augmented: Handler | None
    reverse: Handler | None

    def cover(self, mode: Mode) -> bool:
        return bool(self.forward if mode is Mode.FORWARD else self.augmented or self.reverse)


class Call(NamedTuple):
    """A call that is being differentiated."""

    activities: Activities
    instruction: Instruction


class Site:
    """What a handler is given: one call, for one direction. It emits through `builder`."""

    def __init__(self, module: Module, function: Function, mode: Mode, call: Call | None, user: Any) -> None:
        self.mode, self.width = (
            (call.activities.request.mode, call.activities.request.width) if call else (mode, 1)
        )
        self.user = user
        """The engine's `user`."""
        self.saved: Any = None
        """For the reverse handler, what the augmented one returned. Its values are put on the tape."""
        self._module, self._function, self._call = module, function, call
        self._is_forward = mode is Mode.FORWARD
        self._result: Value | None = None
        self._seed: Value | None = None
        self._places: dict[Value | None, Value] = {}
        """Where the derivatives of arguments, and under None that of the result, are gathered."""
        self._companions: dict[Value, Value] = {}
        self.builder: Builder
        self.arguments: list[Value] = []

    @property
    def result(self) -> Value:
        """Calls the function, where this is first read. Assign to it to compute the result otherwise."""
        if self._result is None:
            self._result = call_like(self.builder, self._function, self.arguments)
        return self._result

    @result.setter
    def result(self, value: Value) -> None:
        self._result = self._typed(value, self._function.result)

    def is_active(self, value: Value) -> bool:
        """Whether an argument or the result has a derivative, or points to any, at this call."""
        if not self._call:
            return not value.type.is_integer
        activities, original = self._call.activities, self._original(value)
        return activities.is_active(original) or activities.has_twin(original)

    def type_of(self, value: Value) -> TypeTree:
        if not self._call:
            return declared_tree(value.type)
        return TreeView(self._call.activities.types).of(self._original(value))

    def shadow(self, pointer: Value) -> Value:
        """Of an active pointer among the arguments."""
        name = self._function.name
        if not (pointer.type.is_pointer and pointer in self._companions and self.is_active(pointer)):
            reason = f"the handler of @{name} asks for the shadow of what is not an active pointer"
            hint = "ask `is_active` first"
            raise EnzympyError(reason, hint=hint, frames=[Frame(name)], kind=ErrorKind.NO_SHADOW)
        b, shadow = self.builder, self._companions[pointer]
        if not self._call or self._call.activities.may_lack_shadow(self._original(pointer)):
            is_own = b.binary("and", b.compare("eq", pointer, shadow), is_set(b, pointer))
            fail_if(b, is_own, f"the handler of @{name} needs the shadow of a pointer that has none")
        return shadow

    def set_shadow(self, shadow: Value) -> None:
        """Of a pointer that the function returns. Not for the reverse handler."""
        self._require(self._function.result.is_pointer and not self._seed, "set_shadow")
        self.builder.store(self._typed(shadow, self._function.result), self._places[None])

    def derivative(self, value: Value) -> Value:
        """Forward, the tangent of an argument. In reverse, the adjoint of the result."""
        if self._is_forward:
            self._require(value in self._companions and not value.type.is_pointer, "derivative")
            return self._companions[value]
        self._require(value is self._result and is_by_value(value.type) and bool(self._seed), "derivative")
        assert self._seed
        return self._seed

    def set_derivative(self, value: Value, derivative: Operand) -> None:
        """Forward, of the result. In reverse, of an argument. Each starts as zero."""
        self.builder.store(self._typed(derivative, value.type), self._place(value))

    def add_derivative(self, value: Value, derivative: Operand) -> None:
        so_far = self.builder.load(value.type, self._place(value))
        self.set_derivative(value, self.builder.add(so_far, self._typed(derivative, value.type)))

    # Checks

    def _original(self, value: Value) -> Value:
        assert self._call
        self._require(value is self._result or value in self.arguments, "a query")
        call = self._call.instruction
        return call.operands[self.arguments.index(value)] if value in self.arguments else call

    def _place(self, value: Value) -> Value:
        key = None if self._is_forward and value is self._result else value
        self._require(key in self._places and not value.type.is_pointer, "a change of a derivative")
        return self._places[key]

    def _typed(self, operand: Operand, type_: Type) -> Value:
        value = operand if isinstance(operand, Value) else number(type_, operand)
        if value.type is not type_:
            raise TypeError(f"the handler of @{self._function.name} gives {value.type} in place of {type_}")
        return value

    def _require(self, holds: bool, what: str) -> None:
        if not holds:
            raise ValueError(
                f"in this handler of @{self._function.name}, {what} does not apply to that value"
            )

    # The rules, whose signatures are those of `rule_adapters`

    def _start(self, role: str) -> Function:
        name = self._module.fresh_name(f"{self._function.name}.{role}")
        self.builder, rule = start_function(self._module, name, VOID, [], attributes.lasting(self._function))
        self.arguments, self._companions, self._places = [], {}, {}
        for each in self._function.parameters:
            self.arguments.append(argument := _added(rule, each.type))
            if self._is_forward or not is_by_value(each.type):
                self._companions[argument] = _added(rule, each.type)
        return rule

    def _run_primal(self, handler: Handler | None) -> list[Value]:
        """Returns the result and its tangent or shadow."""
        b, type_ = self.builder, self._function.result
        if type_ is not VOID:
            self._places[None] = b.local(type_, initial=zero(type_))
        self.saved = handler(self) if handler else None
        result = self.result
        if type_ is VOID:
            return []
        companion = b.load(type_, self._places[None])
        if type_.is_pointer:  # Without a shadow, a pointer is its own.
            return [result, b.select(is_set(b, companion), companion, result)]
        return [result, companion]

    def _finish(self, b: Builder, values: Sequence[Value]) -> str:
        rule = b.block.function
        rule.result = types.struct(*(value.type for value in values)) if values else VOID
        b.ret(b.pack(rule.result, values) if values else None)
        self._module.define(rule)
        return rule.name

    def _forward(self, handler: Handler | None) -> list[str]:
        self._start("forward")
        return [self._finish(self.builder, self._run_primal(handler))]

    def _both_halves(self, augmented: Handler | None, reverse: Handler | None) -> list[str]:
        first, b = self._start("augmented"), self.builder
        results = self._run_primal(augmented)
        second, returned = self._start("reverse"), self._function.result
        self._seed = _added(second, returned) if is_by_value(returned) else zero(types.I1)
        by_value = [each for each in self.arguments if is_by_value(each.type)]
        self._places = {each: self.builder.local(each.type, initial=zero(each.type)) for each in by_value}
        if reverse:
            reverse(self)
        adjoints = [self.builder.load(each.type, self._places[each]) for each in by_value]
        passed: dict[Value, Value] = dict(zip(first.parameters, second.parameters, strict=False))
        tape = []
        for value in (*first.parameters, *first.instructions()):
            for user in [user for user in value.users if user.block.function is second]:
                if value not in passed:
                    tape.append(value)
                    passed[value] = _added(second, value.type)
                user.replace_operand(value, passed[value])
        return [self._finish(b, [*tape, *results]), self._finish(self.builder, adjoints)]


def _added(function: Function, type_: Type) -> Parameter:
    function.parameters.append(Parameter(type_))
    return function.parameters[-1]


def write_rules(
    module: Module, name: str, handlers: Handlers, mode: Mode, call: Call | None, user: Any
) -> list[str]:
    """The forward rule, or the augmented and the reverse one. Without a call, everything is active."""
    site = Site(module, module.declaration(name), mode, call, user)
    if mode is Mode.FORWARD:
        return site._forward(handlers.forward)
    return site._both_halves(handlers.augmented, handlers.reverse)
