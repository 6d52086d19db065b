"""Reads the operands of an `__enzyme_*` call: markers, primals and shadows."""

from dataclasses import dataclass, field
from difflib import get_close_matches

from enzympy.ir.builder import Builder
from enzympy.ir.types import DOUBLE, I64, PTR, FloatType, IntType, StructType, Type, VectorType
from enzympy.ir.values import Instruction, Parameter, Value
from enzympy.passes.calls import tracing
from enzympy.passes.calls.results import assemble, pointee_type, scalar_types, scalars
from enzympy.passes.locations import Refusal
from enzympy.passes.request import Activity
from enzympy.spelling.typed_pointers import NO_FLOATS

MAX_WIDTH = 1024
ACTIVITIES = {
    "enzyme_const": Activity.CONST,
    "enzyme_out": Activity.OUT,
    **dict.fromkeys(["enzyme_dup", "enzyme_dupnoneed", "enzyme_dupv", "enzyme_dupnoneedv"], Activity.DUP),
}
RESULTS = {
    "enzyme_const_return": Activity.CONST,
    "enzyme_active_return": Activity.OUT,
    "enzyme_dup_return": Activity.DUP,
}
BATCH_KINDS = ("enzyme_scalar", "enzyme_vector", "enzyme_buffer")
WITH_OPERAND = ("enzyme_width", "enzyme_tape", "enzyme_allocated", "enzyme_checkpoint")
FLAGS = (
    "enzyme_primal_return",
    "enzyme_noret",
    "enzyme_runtime_activity",
    "enzyme_strong_zero",
    "enzyme_nofree",
    "enzyme_not_overwritten",
    *RESULTS,
)
MARKERS = (*ACTIVITIES, *WITH_OPERAND, *FLAGS, "enzyme_byref", "enzyme_interleave")


@dataclass
class Operand:
    activity: Activity
    primal: Value
    shadows: list[Value] = field(default_factory=list)

    @property
    def is_duplicated(self) -> bool:
        return self.activity is Activity.DUP


def default_activity(type_: Type, forward: bool) -> Activity:
    leaves = [leaf for _, _, leaf in type_.leaves()]
    if any(leaf.is_pointer for leaf in leaves):
        return Activity.DUP
    if any(leaf.is_float for leaf in leaves):
        return Activity.DUP if forward else Activity.OUT
    return Activity.CONST


def convert(b: Builder, value: Value, type_: Type) -> Value | None:
    """An operand as the type of its parameter, or None if the two differ in more than spelling."""
    given = value.type
    if given is type_:
        return value
    if given.is_pointer and type_.is_pointer:
        return b.emit("addrspacecast", type_, value)
    if isinstance(given, VectorType) and isinstance(type_, VectorType) and given.size == type_.size:
        return b.reinterpret(value, type_)
    if (given.is_aggregate or type_.is_aggregate) and scalar_types(given) == scalar_types(type_):
        return assemble(b, type_, iter(scalars(b, value)))
    # A variadic call promotes `float` to `double`, and short integers to `int`.
    promoted = given is DOUBLE and isinstance(type_, FloatType) and type_.size < 8
    shortened = isinstance(given, IntType) and isinstance(type_, IntType) and type_.bits < min(given.bits, 32)
    return b.resize(value, type_) if promoted or shortened else None


class Operands:
    """A cursor over the operands after the function. Conversions are emitted through `b`."""

    known: tuple[str, ...] = MARKERS

    def __init__(self, b: Builder, call: Instruction, first: int) -> None:
        self.b, self.call = b, call
        self.options: dict[str, Value | None] = {}
        self._items: list[tuple[str | None, Value, str]] = []
        listed = (
            (value, call.argument_attributes(n)) for n, value in enumerate(call.arguments) if n >= first
        )
        for value, attributes in listed:
            marker = tracing.marker_of(value)
            if marker and marker not in self.known:
                nearest = "".join(
                    f"did you mean `{name}`? " for name in get_close_matches(marker, self.known, 1)
                )
                raise self.error(
                    f"unknown marker `{marker}`", f"{nearest}Names that start with `enzyme_` are reserved"
                )
            if marker in WITH_OPERAND:
                if marker in self.options:
                    raise self.error(f"`{marker}` is given twice", "keep one")
                self.options[marker] = next(listed, (None,))[0]
                if not self.options[marker]:
                    raise self.error(f"`{marker}` is the last operand", "put its value after it")
            elif marker in FLAGS:
                self.options[marker] = None
            else:
                self._items.append((marker, value, attributes))
        self.width = self.constant("enzyme_width") if "enzyme_width" in self.options else 1
        if not 1 <= self.width <= MAX_WIDTH:
            raise self.error(f"the width is {self.width}", f"use a width from 1 to {MAX_WIDTH}")
        self.position = 0

    def error(self, reason: str, hint: str) -> Refusal:
        return Refusal(reason, at=self.call, hint=hint)

    def constant(self, option: str) -> int:
        value = self.options[option]
        known = tracing.constant_of(self.b.module, value) if value else None
        if known is None:
            raise self.error(
                f"the operand of `{option}` is not a constant integer", "pass an integer literal"
            )
        return known

    @property
    def exhausted(self) -> bool:
        return self.position == len(self._items)

    def _marker(self, *names: str) -> str | None:
        marker = None if self.exhausted else self._items[self.position][0]
        self.position += marker in names
        return marker if marker in names else None

    def take(self, type_: Type | None, what: str) -> Value:
        """The next value, converted to `type_`."""
        by_reference = self._marker("enzyme_byref")
        if by_reference and type_:
            size = tracing.constant_of(self.b.module, self.take(None, "the size after `enzyme_byref`"))
            if size not in (type_.size, type_.stride):
                raise self.error(
                    f"`enzyme_byref` gives {size} bytes for {what}", f"its type {type_} has {type_.stride}"
                )
        if self.exhausted or self._items[self.position][0]:
            found = "no more operands" if self.exhausted else f"`{self._items[self.position][0]}`"
            hint = (
                "pointers need a shadow unless they are marked `enzyme_const`; in forward mode, so do floats"
            )
            raise self.error(f"expected {what}, but found {found}", hint)
        _, value, attributes = self._items[self.position]
        self.position += 1
        if not type_:
            return value
        if value.type.is_pointer and (by_reference or ("byval" in attributes and type_ is not PTR)):
            return self.b.load(type_, value)
        if converted := convert(self.b, value, type_):
            return converted
        hint = (
            "cast it to the parameter's type; a struct passed in registers is one operand for each register"
        )
        if what.startswith("the shadow") and type_.is_pointer:
            hint = "the shadow is probably missing: a pointer is followed by one, unless it is `enzyme_const`"
        raise self.error(f"{what} has type {value.type}, but should have type {type_}", hint)

    def take_by_value(self, what: str) -> Value:
        """The next value, of any type, loaded if the call passes it `byval`."""
        attributes = "" if self.exhausted else self._items[self.position][2]
        inside = pointee_type(self.b.module, attributes, "byval")
        return self.b.load(inside, self.take(None, what)) if inside else self.take(None, what)

    def take_spread(self, type_: Type, what: str) -> Value:
        """Like `take`, for a struct that the ABI may have spread over several operands."""
        members = [type_.member(n)[1] for n in range(type_.count)] if isinstance(type_, StructType) else []
        following = [value.type for _, value, _ in self._items[self.position :]][: len(members)]
        if members and following == members:
            return self.b.pack(type_, [self.take(member, what) for member in members])
        return self.take(type_, what)

    def arguments(
        self, parameters: list[Parameter], function: str, forward: bool, typed: bool
    ) -> list[Operand]:
        """With `typed`, an unmarked typed pointer that leads to no float is constant."""
        interleaved = any(marker == "enzyme_interleave" for marker, _, _ in self._items)
        operands, activity, postponed = [], Activity.DUP, []
        for number, parameter in enumerate(parameters, 1):
            what = f"argument {number} of @{function}"
            marker = self._marker(*ACTIVITIES)
            if marker:
                activity = ACTIVITIES[marker]
            elif not interleaved:
                constant = typed and NO_FLOATS in parameter.attributes
                activity = Activity.CONST if constant else default_activity(parameter.type, forward)
            if activity is Activity.OUT and (
                forward or default_activity(parameter.type, False) is Activity.DUP
            ):
                where = "forward mode" if forward else "a pointer"
                raise self.error(
                    f"{what} is marked `enzyme_out`, which has no meaning for {where}",
                    "use `enzyme_dup` and pass a shadow",
                )
            stride = self.take(None, f"the stride of {what}") if marker and marker.endswith("v") else None
            operands.append(Operand(activity, self.take(parameter.type, what)))
            if activity is Activity.DUP:
                postponed.append((operands[-1], stride, f"the shadow of {what}"))
            if not interleaved and postponed:
                self._take_shadows(*postponed.pop())
        if interleaved and not self._marker("enzyme_interleave"):
            raise self.error(
                f"@{function} has {len(parameters)} parameters, but more precede `enzyme_interleave`",
                "remove them",
            )
        for pending in postponed:
            self._take_shadows(*pending)
        return operands

    def _take_shadows(self, operand: Operand, stride: Value | None, what: str) -> None:
        if not stride:
            operand.shadows = [self.take(operand.primal.type, what) for _ in range(self.width)]
        elif stride.type.is_integer and operand.primal.type.is_pointer:
            first, step = self.take(operand.primal.type, what), self.b.resize(stride, I64, signed=True)
            operand.shadows = [self.b.index(first, self.b.mul(step, n)) for n in range(self.width)]
        else:
            raise self.error(
                f"{what} cannot be strided", "`enzyme_dupv` takes a stride in bytes, a pointer and its shadow"
            )

    def expect_end(self, function: str) -> None:
        if not self.exhausted:
            extra = len(self._items) - self.position
            hint = "integers take no shadow unless marked `enzyme_dup`, and in reverse mode neither do floats"
            count = f"{extra} operands are" if extra > 1 else "1 operand is"
            raise self.error(f"{count} left over after the arguments of @{function}", hint)
