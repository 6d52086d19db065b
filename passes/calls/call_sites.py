"""Replaces a call such as `__enzyme_autodiff(f, ...)` by a call of the derivative."""

from collections.abc import Callable, Sequence
from itertools import product

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.calls import markers, tracing
from enzympy.passes.calls.entry_points import outer_type
from enzympy.passes.calls.markers import Operand, Operands
from enzympy.passes.calls.results import buffer_for, fit, sret_type
from enzympy.passes.calls.shadow_operands import SharedGlobal, check_descriptors, share_global
from enzympy.passes.calls.tracing import function_operand
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.request import Activity, Argument, Mode, Request, Variant
from enzympy.spelling.typed_pointers import NO_FLOATS

Derive = Callable[[Request], list[Function]]
"""Gives the declarations of a request's entry points."""


class CallSite:
    """One entry call, for one function that it may name. Code is emitted through `b`."""

    mode: Mode
    variant: Variant | None = None
    is_half = False
    """The halves of split mode must come to the same request, so they ignore what the operands are."""

    def __init__(self, b: Builder, call: Instruction, function: Function, derive: Derive) -> None:
        self.b, self.call, self.function, self.derive = b, call, function, derive
        self.cursor = Operands(b, call, function_operand(call) + 1)
        self.options, self.width = self.cursor.options, self.cursor.width
        self.operands: list[Operand] = []
        self.hidden_result: Type | None = None
        """The type that the function returns through memory, unless the call passes that memory itself."""
        self.made: list[Instruction] = []
        """The calls that stand for the entry call."""
        self._shared: list[SharedGlobal] = []

    def lower(self) -> Value:
        """The operands can be meant in a few ways, of which the first that fits is taken."""
        parameters, refusals = self.function.parameters, []
        buffer = sret_type(self.b, parameters[0].attributes) if parameters else None
        has_typed_pointers = any(NO_FLOATS in parameter.attributes for parameter in parameters)
        for self.hidden_result, typed in product((buffer, None), (False, has_typed_pointers)):
            try:
                self._read(typed)
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                return self.emit()
        raise refusals[1]

    # What each entry point adds

    def read_rest(self) -> None:
        """Take the operands that follow the arguments."""

    def emit(self) -> Value:
        raise NotImplementedError

    # Operands

    def _read(self, typed: bool) -> None:
        function, self.cursor.position = self.function, 0
        self.operands = [self._result_operand(self.hidden_result)] if self.hidden_result else []
        parameters = function.parameters[len(self.operands) :]
        self.operands += self.cursor.arguments(parameters, function.name, self.mode is Mode.FORWARD, typed)
        self.read_rest()
        self.cursor.expect_end(function.name)

    def _result_operand(self, type_: Type) -> Operand:
        b = self.b
        if self.mode is Mode.FORWARD:
            shadows = [buffer_for(b, type_) for _ in range(self.width)]
            for shadow in shadows:
                b.clear(shadow, type_.size)
        else:
            shadows = [self.cursor.take(PTR, "the address of the result's seeds") for _ in range(self.width)]
        return Operand(Activity.DUP, buffer_for(b, type_), shadows)

    def refuse_primal_return(self) -> None:
        if "enzyme_primal_return" in self.options:
            raise self.cursor.error("`enzyme_primal_return` has no result to return here", "remove it")

    def join(self, directions: list[Value]) -> Value:
        type_ = outer_type(directions[0].type, self.width)
        return directions[0] if self.width == 1 else self.b.pack(type_, directions)

    def unit_seed(self) -> Value:
        seed: Value = zero(self.function.result)
        for path, _, leaf in seed.type.leaves():
            seed = self.b.replace(seed, path, number(leaf, 1)) if leaf.is_float else seed
        return self.join([seed] * self.width)

    @property
    def arguments(self) -> list[Value]:
        """Each primal, followed by its shadow if it has one."""
        flat = []
        for operand in self.operands:
            flat += (
                [operand.primal, self.join(operand.shadows)] if operand.is_duplicated else [operand.primal]
            )
        return flat

    # The request

    @property
    def result_activity(self) -> Activity:
        result, forward = self.function.result, self.mode is Mode.FORWARD
        marked = [activity for marker, activity in markers.RESULTS.items() if marker in self.options]
        activity = marked[0] if marked else markers.default_activity(result, forward)
        if result is VOID or activity is Activity.CONST:
            return Activity.CONST
        if forward or (self.mode is Mode.SPLIT and activity is Activity.DUP and not result.is_float):
            return Activity.DUP
        if marked == [Activity.OUT] and result.is_integer:
            raise self.cursor.error("an integer result cannot be `enzyme_active_return`", "return a float")
        return Activity.OUT if any(leaf.is_float for _, _, leaf in result.leaves()) else Activity.CONST

    def request(self) -> Request:
        request = Request(
            self.function.name,
            self.mode,
            tuple(self._argument(operand) for operand in self.operands),
            self.result_activity,
            returns_primal="enzyme_primal_return" in self.options,
            width=self.width,
            may_switch_off="enzyme_runtime_activity" in self.options,
            variant=self.variant,
            budget=self.cursor.constant("enzyme_checkpoint") if "enzyme_checkpoint" in self.options else None,
        )
        return request if self.is_half else self._specialized(request)

    def _specialized(self, request: Request) -> Request:
        """Add what the caller's code shows about the operands."""
        module, pointers = self.b.module, [each for each in self.operands if each.primal.type.is_pointer]
        for operand in pointers if request.may_switch_off else ():
            origins = tracing.origins(operand.primal)  # Two choices among the same several may differ.
            if len(origins) == 1 and all(tracing.origins(shadow) == origins for shadow in operand.shadows):
                operand.activity = Activity.CONST
        objects = [tracing.object_of(module, operand.primal) for operand in pointers]
        for operand in (each for each in pointers if each.is_duplicated):
            check_descriptors(self.b, self.function.name, operand)
            if shared := share_global(self.b, self.call, self.function.name, operand):
                self._shared.append(shared)
        return request._replace(
            shadows=tuple((each.name, *(shadow.name for shadow in each.stand_ins)) for each in self._shared),
            function=self._with_known_callbacks(),
            arguments=tuple(self._argument(operand) for operand in self.operands),
            separate=None not in objects and len(set(objects)) == len(objects),
        )

    def _argument(self, operand: Operand) -> Argument:
        replays = self.is_half and self.mode is not Mode.SPLIT
        return Argument(operand.activity, None if replays else self._pointee(operand))

    def _pointee(self, operand: Operand) -> Type | None:
        """Tells the types of bytes that the function only copies."""
        module, host = self.b.module, self.b.block.function
        if (declared := tracing.pointee_of(module, operand.primal)) or operand.primal.type is not PTR:
            return declared
        pointers = (operand.primal, *operand.shadows) if operand.is_duplicated else ()
        element = next(filter(None, (tracing.element_of(module, each, host) for each in pointers)), None)
        return types.array(32, element) if element else None

    def _with_known_callbacks(self) -> str:
        """A function that is passed by name gets called directly, and not among all that have its type."""
        module, target = self.b.module, self.function
        known = [tracing.function_of(module, operand.primal) for operand in self.operands]
        if not any(known) or target.variadic:
            return target.name
        name = ".".join([target.name, "with", *(each or "_" for each in known)])
        if name not in module.symbols:
            parameters = [parameter.type for parameter in target.parameters]
            b, bound = start_function(module, name, target.result, parameters, attributes.lasting(target))
            arguments = [
                symbol(callback, own.type) if callback and own.type.is_pointer else own
                for callback, own in zip(known, bound.parameters, strict=True)
            ]
            call = b.call(symbol(target.name, PTR), target.result, *arguments, suffix="alwaysinline")
            call.flags = attributes.calling_convention(target)
            call.attributes = [parameter.attributes for parameter in target.parameters]
            b.ret(None if target.result is VOID else call)
            module.define(bound)
        return name

    # The result

    def call_entry(self, entry: Function, arguments: Sequence[Value]) -> Instruction:
        call = self.b.call(entry.name, entry.result, *arguments)
        call.metadata = {kind: node for kind, node in self.call.metadata.items() if kind == "dbg"}
        self.made.append(call)
        for shared in self._shared:
            shared.copy_back(self.b)
        return call

    def fitted(self, parts: Sequence[Value], may_drop: bool = True) -> Value:
        """The value of the entry call. A single part is not wrapped in a struct."""
        whole = self.b.pack(types.struct(*(part.type for part in parts)), parts) if parts[1:] else None
        return fit(self.b, whole or next(iter(parts), None), self.call, may_drop)


class ReverseSite(CallSite):
    mode = Mode.REVERSE

    def emit(self) -> Value:
        (entry,) = self.derive(self.request())
        seed = [self.unit_seed()] if self.result_activity is Activity.OUT else []
        return self.fitted([self.call_entry(entry, [*self.arguments, *seed])])


class ForwardSite(CallSite):
    mode = Mode.FORWARD

    def emit(self) -> Value:
        (entry,) = self.derive(self.request())
        return self.finish(self.call_entry(entry, self.arguments))

    def read_rest(self) -> None:
        if self.function.result is VOID and not self.hidden_result:
            self.refuse_primal_return()

    def finish(self, returned: Value) -> Value:
        if not self.hidden_result:
            return self.fitted([returned])
        buffers = self.operands[0]
        primal = (
            [self.b.load(self.hidden_result, buffers.primal)]
            if "enzyme_primal_return" in self.options
            else []
        )
        if "enzyme_const_return" in self.options:
            return self.fitted(primal)
        return self.fitted(
            [*primal, self.join([self.b.load(self.hidden_result, each) for each in buffers.shadows])]
        )


class ErrorSite(ForwardSite):
    variant = Variant.ERROR
