"""Replaces a call such as `__enzyme_autodiff(f, ...)` by a call of the derivative."""

from collections.abc import Callable

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes import markers, tracing
from enzympy.passes.entry_points import outer_type
from enzympy.passes.locations import Refusal
from enzympy.passes.markers import Operand, Operands
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.passes.results import fit, sret_type

MODES = {"autodiff": Mode.REVERSE, "fwddiff": Mode.FORWARD, "augmentfwd": Mode.SPLIT, "reverse": Mode.SPLIT}
TAPE_BYTES = 8
"""What a caller holds of a tape is one pointer."""

Derive = Callable[[Request], list[Function]]
"""Gives the declarations of a request's entry points."""


class CallSite:
    """One entry call, for one function that it may name. Code is emitted through `b`."""

    def __init__(self, b: Builder, call: Instruction, key: str, function: Function, derive: Derive) -> None:
        self.b, self.call, self.key, self.function, self.derive = b, call, key, function, derive
        self.mode = MODES[key]
        self.cursor = Operands(b, call, function_operand(call) + 1)
        self.options, self.width = self.cursor.options, self.cursor.width
        self.hidden_result: Type | None = None
        """The type that the function returns through memory, unless the call passes that memory itself."""

    def lower(self) -> Value:
        first = self.function.parameters[:1]
        self.hidden_result = sret_type(self.b, first[0].attributes) if first else None
        try:
            operands, extras = self._read()
        except Refusal as refusal:
            if not self.hidden_result:
                raise
            self.hidden_result, self.cursor.position = None, 0
            try:
                operands, extras = self._read()
            except Refusal:
                raise refusal from None
        entry_points = self.derive(self._request(operands))
        entry = entry_points[self.key == "reverse"]
        flat = [
            v
            for o in operands
            for v in (o.primal, *([self._join(o.shadows)] if o.activity is Activity.DUP else []))
        ]
        self.made = returned = self.b.call(entry.name, entry.result, *flat, *extras)
        returned.metadata = {kind: node for kind, node in self.call.metadata.items() if kind == "dbg"}
        return fit(self.b, self._result(returned, operands), self.call, may_drop=self.key != "augmentfwd")

    def _join(self, directions: list[Value]) -> Value:
        return (
            directions[0]
            if self.width == 1
            else self.b.pack(outer_type(directions[0].type, self.width), directions)
        )

    @property
    def _result_activity(self) -> Activity:
        result, forward = self.function.result, self.mode is Mode.FORWARD
        marked = [activity for marker, activity in markers.RESULTS.items() if marker in self.options]
        activity = marked[0] if marked else markers.default_activity(result, forward)
        has_floats = any(leaf.is_float for _, _, leaf in result.leaves())
        if result is VOID or activity is Activity.CONST:
            return Activity.CONST
        if forward or (self.mode is Mode.SPLIT and activity is Activity.DUP and not result.is_float):
            return Activity.DUP
        return Activity.OUT if has_floats else Activity.CONST

    def _read(self) -> tuple[list[Operand], list[Value]]:
        cursor, function = self.cursor, self.function
        operands = [self._result_operand(self.hidden_result)] if self.hidden_result else []
        operands += cursor.arguments(
            function.parameters[len(operands) :], function.name, self.mode is Mode.FORWARD
        )
        extras: list[Value] = []
        if self._result_activity is Activity.OUT and self.key in ("autodiff", "reverse"):
            given = self.key == "reverse" and not (cursor.exhausted and "enzyme_tape" in self.options)
            extras.append(
                self._take_seed() if given else self._join([self._ones(function.result)] * self.width)
            )
        if self.key == "reverse":
            place = self.options.get("enzyme_tape")
            extras += [self.b.load(PTR, place, 1) if place else cursor.take(PTR, "the tape")]
            extras += [number(I1, "enzyme_nofree" not in self.options)]
        cursor.expect_end(function.name)
        if "enzyme_primal_return" in self.options and (
            self.mode is Mode.SPLIT
            or (self.key == "fwddiff" and function.result is VOID and not self.hidden_result)
        ):
            raise cursor.error("`enzyme_primal_return` has no result to return here", "remove it")
        if "enzyme_allocated" in self.options and cursor.constant("enzyme_allocated") < TAPE_BYTES:
            raise cursor.error(
                f"the tape needs {TAPE_BYTES} bytes", "use the result of `__enzyme_augmentsize`"
            )
        return operands, extras

    def _take_seed(self) -> Value:
        """All directions come as one array, or as one operand each."""
        cursor, result = self.cursor, self.function.result
        start = cursor.position
        try:
            return cursor.take(outer_type(result, self.width), "the seed")
        except Refusal:
            cursor.position = start
            return self._join([cursor.take(result, "the seed") for _ in range(self.width)])

    def _ones(self, type_: Type) -> Value:
        seed: Value = zero(type_)
        for path, _, leaf in type_.leaves():
            seed = self.b.replace(seed, path, number(leaf, 1)) if leaf.is_float else seed
        return seed

    def _result_operand(self, type_: Type) -> Operand:
        if self.mode is not Mode.FORWARD:
            seeds = [self.cursor.take(PTR, "the address of the result's seeds") for _ in range(self.width)]
            return Operand(Activity.DUP, self._buffer(type_), seeds)
        shadows = [self._buffer(type_) for _ in range(self.width)]
        for shadow in shadows:
            self.b.clear(shadow, type_.size)
        return Operand(Activity.DUP, self._buffer(type_), shadows)

    def _buffer(self, type_: Type) -> Value:
        buffer = self.b.local(type_)
        buffer.suffix = ", align 64"  # The type does not show `alignas`.
        return buffer

    def _request(self, operands: list[Operand]) -> Request:
        module, switches = self.b.module, "enzyme_runtime_activity" in self.options
        whole = self.mode is not Mode.SPLIT  # The halves of split mode must come to the same request.
        for operand in operands if whole and (switches or self.mode is Mode.REVERSE) else ():
            if operand.primal.type.is_pointer and all(
                tracing.origins(s) == tracing.origins(operand.primal) for s in operand.shadows
            ):
                operand.activity = Activity.CONST
        objects = [tracing.object_of(module, o.primal) for o in operands if o.primal.type.is_pointer]
        return Request(
            self.function.name,
            self.mode,
            tuple(
                Argument(o.activity, tracing.pointee_of(module, o.primal) if whole else None)
                for o in operands
            ),
            self._result_activity,
            returns_primal="enzyme_primal_return" in self.options,
            width=self.width,
            separate=whole and None not in objects and len(set(objects)) == len(objects),
            may_switch_off=switches,
        )

    def _result(self, returned: Value, operands: list[Operand]) -> Value | None:
        b = self.b
        if self.key == "augmentfwd":
            assert isinstance(returned.type, types.StructType)
            parts = [
                b.extract(returned, n)
                for n in range(1 if "enzyme_noret" in self.options else returned.type.count)
            ]
            if place := self.options.get("enzyme_tape"):
                b.store(parts.pop(0), place, 1)
        elif self.key == "fwddiff" and self.hidden_result:
            parts = [self._join([b.load(self.hidden_result, shadow) for shadow in operands[0].shadows])]
            if "enzyme_primal_return" in self.options:
                parts.insert(0, b.load(self.hidden_result, operands[0].primal))
        else:
            return returned
        return (
            b.pack(types.struct(*(part.type for part in parts)), parts)
            if len(parts) > 1
            else next(iter(parts), None)
        )


def function_operand(call: Instruction) -> int:
    return 1 if "sret" in call.argument_attributes(0) else 0
