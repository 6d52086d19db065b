"""Checks the signatures of custom rules, and wraps each so that the sweeps can call all alike.

A C compiler returns a rule's struct in registers, in a vector or through memory, as its ABI says.
So results are compared as flat lists of scalars. Adapters live in the user's module, where an
outer request differentiates them like any other code.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, PTR, VOID, Type
from enzympy.ir.values import Instruction, Parameter, Value
from enzympy.passes.calls.markers import default_activity
from enzympy.passes.calls.results import assemble, buffer_for, pointee_type, scalar_types, scalars
from enzympy.passes.preparation import attributes
from enzympy.passes.request import Activity
from enzympy.runtime.helpers import PREFIX, fail_if, helper, is_set

_CONVENTIONS = {
    "forward": "each parameter is followed by its shadow; the result is a struct of primal and tangent",
    "tangent": "each parameter is followed by its shadow, and the tape comes last; the result is a struct "
    "of primal and tangent",
    "augmented": "each parameter that is not a float is followed by its shadow; the tape may have any "
    "type, and the result may leave out the tape or the shadow",
    "reverse": "it takes what the augmented rule does, then the seed of a float result, then the tape, "
    "and returns one adjoint for each float parameter",
}


class Adapter(NamedTuple):
    name: str
    result: Type
    varies: tuple[bool, ...]
    """For each parameter, whether each direction has its own: a shadow, a seed or a tape."""
    runs_primal: bool

    def call(self, b: Builder, operands: Sequence[Value]) -> Instruction:
        return b.call(symbol(self.name, PTR), self.result, *operands)


def is_by_value(type_: Type) -> bool:
    """Whether reverse rules return its adjoint. All other parameters are followed by a shadow."""
    return default_activity(type_, forward=False) is Activity.OUT


class _Rule:
    """A rule as its source declares it, without the pointer through which it may return its result."""

    def __init__(self, module: Module, name: str, primal_buffer: Type | None) -> None:
        self.module, self.function = module, module.declaration(name)
        buffer = _buffer_of(module, self.function.parameters)
        self.buffer = None if buffer is primal_buffer else buffer
        self.parameters = self.function.parameters[bool(self.buffer) :]
        self.result = scalar_types(self.buffer or self.function.result)

    def after(self, wanted: list[Type]) -> list[Type] | None:
        """The scalars that it takes after these parameters, or None if it does not start with them."""
        if [parameter.type for parameter in self.parameters[: len(wanted)]] != wanted:
            return None
        return [
            each for rest in self.parameters[len(wanted) :] for each in scalar_types(self._source_type(rest))
        ]

    def _source_type(self, parameter: Parameter) -> Type:
        return pointee_type(self.module, parameter.attributes, "byval") or parameter.type

    def call(self, b: Builder, operands: list[Value], trailing: list[Value]) -> list[Value]:
        """Returns the scalars of the result. The `trailing` scalars fill the remaining parameters."""
        operands, remaining = list(operands), iter(trailing)
        for parameter in self.parameters[len(operands) :]:
            value = assemble(b, self._source_type(parameter), remaining)
            operands.append(value if value.type is parameter.type else _spilled(b, value))
        buffer = [buffer_for(b, self.buffer)] if self.buffer else []
        call = b.call(symbol(self.function.name, PTR), self.function.result, *buffer, *operands)
        call.flags = attributes.calling_convention(self.function)
        call.attributes = [_abi_attributes(parameter) for parameter in self.function.parameters]
        return scalars(b, b.load(self.buffer, buffer[0]) if self.buffer else call)


def _buffer_of(module: Module, parameters: list[Parameter]) -> Type | None:
    return pointee_type(module, parameters[0].attributes, "sret") if parameters else None


def _abi_attributes(parameter: Parameter) -> str:
    kept = r"\b(?:byval|sret)\(.*?\)(?= |$)|\b(?:zeroext|signext|inreg)\b"
    aligned = r"|align \d+" if "byval" in parameter.attributes else ""
    return " ".join(re.findall(kept + aligned, parameter.attributes))


def _spilled(b: Builder, value: Value) -> Value:
    slot = buffer_for(b, value.type)
    b.store(value, slot)
    return slot


class _Augmentation(NamedTuple):
    """What an augmented rule returns, in this order."""

    tape: list[Type]
    has_primal: bool
    has_shadow: bool


class Adapters:
    """For one function and the rules of one mode."""

    def __init__(self, module: Module, name: str, rules: list[str], is_forward: bool) -> None:
        self.module, self.primal, self.is_forward = module, module.declaration(name), is_forward
        self.rules = [_Rule(module, rule, _buffer_of(module, self.primal.parameters)) for rule in rules]
        self.types = [parameter.type for parameter in self.primal.parameters]
        self.returned = scalar_types(self.primal.result)
        self.pair = types.struct(*[self.primal.result] * 2) if self.returned else VOID
        self.doubled = [each for type_ in self.types for each in (type_, type_)]
        self.with_shadows = [each for type_ in self.types for each in [type_] * (2 - is_by_value(type_))]
        self.seed = [self.primal.result] * is_by_value(self.primal.result)
        self.adjoints = types.struct(*filter(is_by_value, self.types))

    def all(self) -> list[Adapter]:
        if not self.rules[1:]:
            return [self.forward()]
        first, tape = self.augmented()
        return [first, self.forward(tape) if self.is_forward else self.reverse(tape)]

    # Forward mode

    def forward(self, tape: Type = VOID) -> Adapter:
        """Takes each argument and its shadow, then any tape. Returns the primal and the tangent."""
        rule, extra = self.rules[-1], [tape] * bool(tape.size)
        if rule.after(self.doubled) not in (scalar_types(tape), []) or rule.result != self.returned * 2:
            kind = "tangent" if self.rules[1:] else "forward"
            raise self._mismatch(rule, kind, self.pair.text, [*self.doubled, *extra])
        with self._adapter(rule, self.pair, self.doubled + extra) as (adapter, b, given):
            if b:
                saved = scalars(b, given.pop()) if extra else []
                result = rule.call(b, given, saved)
                b.ret(assemble(b, self.pair, iter(result)) if self.returned else None)
        return adapter

    def guarded(self, unsure: list[int], tag: str, fall_back: Callable[[], str | None]) -> Adapter:
        """Like `forward`, but uses the derivative of the body if a pointer turns out to have no shadow."""
        plain, tag = self.forward(), f".{tag}.{'.'.join(map(str, unsure))}"
        with self._adapter(self.rules[0], self.pair, self.doubled, tag) as (adapter, b, given):
            if b:
                lacks: Value = zero(I1)
                for pointer, shadow in (given[2 * index : 2 * index + 2] for index in unsure):
                    is_own = b.binary("and", b.compare("eq", pointer, shadow), is_set(b, pointer))
                    lacks = b.binary("or", lacks, is_own)
                with b.when(lacks):
                    if body := fall_back():
                        both = b.call(body, self.module.declaration(body).result, *given)
                        b.ret(both if self.returned else None)
                    else:
                        fail_if(b, number(I1, 1), lacking_shadow(self.primal.name))
                both = plain.call(b, given)
                b.ret(both if self.returned else None)
        return adapter

    # The two halves

    def augmented(self) -> tuple[Adapter, Type]:
        """Returns the tape, the primal and the shadow, as a struct of three. Also gives the tape's type."""
        rule, layout = self.rules[0], self._augmentation()
        tape, own = types.struct(*layout.tape), self.primal.result if self.returned else types.struct()
        result = types.struct(tape, own, own)
        with self._adapter(rule, result, self.with_shadows, "." + self.rules[1].function.name) as (
            adapter,
            b,
            given,
        ):
            if b:
                parts = iter(rule.call(b, self._as_taken(rule, given), []))
                saved = assemble(b, tape, parts)
                primal = assemble(b, own, parts) if layout.has_primal else self._call_primal(b, given)
                b.ret(
                    b.pack(result, [saved, primal, assemble(b, own, parts) if layout.has_shadow else primal])
                )
        return adapter, tape

    def reverse(self, tape: Type) -> Adapter:
        """Takes what `augmented` does, then any seed and tape. Returns the adjoints as a struct."""
        rule, extra = self.rules[1], self.seed + [tape] * bool(tape.size)
        result = self.adjoints
        with self._adapter(rule, result, self.with_shadows + extra) as (adapter, b, given):
            if b:
                count = len(self.with_shadows)
                trailing = [part for value in given[count:] for part in scalars(b, value)]
                b.ret(assemble(b, result, iter(rule.call(b, self._as_taken(rule, given[:count]), trailing))))
        return adapter

    def _augmentation(self) -> _Augmentation:
        first, second = self.rules
        layouts = list(self._layouts(first.result))
        if self._after_arguments(first) != [] or not layouts:
            result = f"{{ tape, {self.primal.result}, {self.primal.result} }}" if self.returned else "tape"
            raise self._mismatch(first, "augmented", result, self.with_shadows)
        taken = second.after(self.doubled) if self.is_forward else self._tape_of_reverse_rule()
        # A rule that has no use for its tape may leave the parameter out.
        fitting = [each for each in layouts if each.tape == taken] or layouts * (taken == [])
        if not fitting:
            tape = layouts[0].tape
            if self.is_forward:
                raise self._mismatch(second, "tangent", self.pair.text, self.doubled + tape)
            result = self.adjoints.text if self.adjoints.size else "void"
            raise self._mismatch(second, "reverse", result, self.with_shadows + self.seed + tape)
        return fitting[0]

    def _tape_of_reverse_rule(self) -> list[Type] | None:
        """None if the rest of its signature is wrong."""
        rest, seed = self._after_arguments(self.rules[1]), scalar_types(types.struct(*self.seed))
        fits = (
            rest is not None
            and rest[: len(seed)] == seed
            and self.rules[1].result == scalar_types(self.adjoints)
        )
        return rest[len(seed) :] if rest is not None and fits else None

    def _layouts(self, result: list[Type]) -> Iterator[_Augmentation]:
        """The ways to read an augmented rule's result."""
        for copies in (2, 1) if self.returned else (1,):
            start = len(result) - copies * len(self.returned)
            if start >= 0 and result[start:] == self.returned * copies:
                yield _Augmentation(result[:start], True, copies == 2)
        if self.returned and not any(type_.is_pointer for type_ in self.types):
            yield _Augmentation(result, False, False)

    def _call_primal(self, b: Builder, given: list[Value]) -> Value:
        call = b.call(
            symbol(self.primal.name, PTR), self.primal.result, *self._without_shadows(given, lambda _: True)
        )
        call.flags = attributes.calling_convention(self.primal)
        return call

    def _after_arguments(self, rule: _Rule) -> list[Type] | None:
        return rule.after([value.type for value in self._as_taken(rule, [*map(zero, self.with_shadows)])])

    def _as_taken(self, rule: _Rule, given: list[Value]) -> list[Value]:
        """The shadow of an integer is of little use, so a rule may leave all of those out."""
        if rule.after(self.with_shadows) is not None:
            return given
        return self._without_shadows(given, lambda type_: type_.is_integer)

    def _without_shadows(self, given: list[Value], drops: Callable[[Type], bool]) -> list[Value]:
        remaining, kept = iter(given), []
        for type_ in self.types:
            kept.append(next(remaining))
            if not is_by_value(type_):
                kept += [next(remaining)] * (not drops(type_))
        return kept

    @contextmanager
    def _adapter(
        self, rule: _Rule, result: Type, parameters: list[Type], tag: str = ""
    ) -> Iterator[tuple[Adapter, Builder | None, list[Value]]]:
        name = f"rule.{self.primal.name}.{rule.function.name}{tag}"
        suffix = "alwaysinline " + re.sub("personality.*", "", attributes.lasting(rule.function))
        with helper(self.module, name, result, parameters, suffix) as made:
            self.module.symbols.setdefault(PREFIX + name, "")  # The function may be recursive.
            doubled = self.is_forward and rule is self.rules[-1]
            varies = [n > 0 for type_ in self.types for n in range(2 - (is_by_value(type_) and not doubled))]
            varies += [True] * (len(parameters) - len(varies))
            adapter = Adapter(made.name, result, tuple(varies), runs_primal=rule is self.rules[0])
            yield adapter, made.builder, list(made.parameters)

    def _mismatch(self, rule: _Rule, kind: str, result: str, parameters: list[Type]) -> EnzympyError:
        found = rule.function
        return EnzympyError(
            f"@{found.name} has the wrong signature for the {kind} rule of @{self.primal.name}: expected "
            f"`{result} ({_listed(parameters)})`, but found "
            f"`{rule.buffer or found.result} ({_listed([each.type for each in rule.parameters])})`",
            hint=_CONVENTIONS[kind],
            frames=[Frame(found.name)],
        )


def lacking_shadow(function: str) -> str:
    return f"the forward rule of @{function} needs a shadow for each pointer, but one is inactive"


def _listed(parameters: list[Type]) -> str:
    return ", ".join(type_.text for type_ in parameters)
