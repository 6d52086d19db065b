"""The functions that a request's call site uses, with Enzyme's signatures.

Each primal parameter is followed by its shadow if it is duplicated, as an array if the width is
more than one. The reverse sweep then takes the seed of an active result, and in split mode the tape.
"""

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, PTR, VOID, Type
from enzympy.ir.values import Function, Value
from enzympy.passes.preparation import attributes, simplify
from enzympy.passes.preparation.program import personality_of
from enzympy.passes.request import Activity, Mode
from enzympy.passes.reverse.adjoints import reverse_name, reverse_result
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.runtime import tape
from enzympy.runtime.helpers import fail_if, is_set


def outer_type(primal: Type, width: int) -> Type:
    return primal if width == 1 else types.array(width, primal)


class EntryPoints:
    def __init__(self, derivation: Derivation, record_size: int = 0) -> None:
        self.derivation, self.record_size = derivation, record_size
        self.request, self.module, self.width = derivation.request, derivation.module, derivation.width
        self.activities, self.root = derivation.activities, derivation.program.root
        self.interface = derivation.interfaces[self.root]
        self.pairs = list(
            zip(self.interface.parameters, (a.activity for a in self.request.arguments), strict=True)
        )
        self.result = outer_type(self.interface.result, self.width.count)
        self.b: Builder

    def make(self) -> list[Function]:
        seed = [self.result] * (self.request.result is Activity.OUT)
        if self.request.mode is Mode.FORWARD:
            return [self._forward()]
        if self.request.mode is Mode.REVERSE:
            return [self._combined(seed)]
        return [self._first_half(), self._second_half(seed)]

    def _start(self, prefix: str, extra: list[Type]) -> tuple[Function, list[Value]]:
        """Returns the function, and the operands for the derivative of the root."""
        count, listed = self.width.count, []
        for parameter, activity in self.pairs:
            listed += [parameter.type] + [outer_type(parameter.type, count)] * (activity is Activity.DUP)
        name = self.module.fresh_name(f"{prefix}{count if count > 1 else ''}{self.request.function}")
        self.b, function = start_function(
            self.module, name, VOID, listed + extra, attributes.lasting(self.root)
        )
        self.module.symbols[name] = ""
        incoming, operands = iter(function.parameters), list[Value]()
        for parameter, activity in self.pairs:
            operands.append(primal := next(incoming))
            primal.name = parameter.name if not parameter.name.isdigit() else ""
            if activity is Activity.DUP:
                shadow = next(incoming)
                shadow.name = primal.name and primal.name + "'"
                shadows = self._directions(shadow)
                operands += shadows * self.activities.has_twin(parameter)
                for each in shadows if self._needs_own_shadow(parameter) else ():
                    self._stop_if_same(primal, each)
                if self.derivation.is_forward and self.activities.is_active(parameter):
                    operands.append(self.width.join(self.b, shadows))
        return function, operands

    def _needs_own_shadow(self, parameter: Value) -> bool:
        """Forward mode can take an input as its own direction, unless that would read as "no shadow"."""
        unclear = not self.derivation.is_forward or self.derivation.guards
        checked = parameter.type is PTR and not self.request.may_switch_off
        return bool(checked and unclear and self.activities.leads_to_active_floats(parameter))

    def _stop_if_same(self, primal: Value, shadow: Value) -> None:
        b = self.b
        remedy = "pass a separate shadow, or add `enzyme_runtime_activity` to make it constant"
        same = b.binary("and", b.compare("eq", primal, shadow), is_set(b, primal))
        fail_if(b, same, f"an argument of {self.request.function} is its own shadow; {remedy}")

    def _directions(self, outer: Value) -> list[Value]:
        return self.width.split(self.b, outer)

    def _outer(self, directions: list[Value]) -> Value:
        return (
            directions[0]
            if len(directions) == 1
            else self.b.pack(types.array(len(directions), directions[0].type), directions)
        )

    def _finish(self, function: Function, values: list[Value], unwrap: bool) -> Function:
        if values:
            single = unwrap and len(values) == 1
            function.result = values[0].type if single else types.struct(*(value.type for value in values))
            values = values if single else [self.b.pack(function.result, values)]
        self.b.ret(*values)
        return function

    def _clear_global_shadows(self) -> None:
        """Each request starts afresh: what the globals hold by then is constant to it."""
        for variable, shadows in self.derivation.global_shadows.items():
            for shadow in (
                shadows if variable.name not in self.derivation.program.registrations.shadows else ()
            ):
                self.derivation.threads.clear(self.b, shadow, self.module.variable(variable.name).type.size)

    def _run(self, function: Function, header: Value | None, operands: list[Value]) -> Value:
        """Call the derivative of the root. With no `header`, the tape lasts for just this call."""
        b, uses_tape = self.b, bool(self.root.parameters[0].users)
        own = header or (b.local(tape.TYPE, "tape") if uses_tape else zero(PTR))
        if header or uses_tape:
            tape.open_tape(b, own)
        self._clear_global_shadows()
        call = b.call(symbol(self.root.name, PTR), self.root.result, own, *operands, suffix="alwaysinline")
        if not header and not uses_tape:
            return call
        # Our alias scopes only hold within one call.
        function.suffix = "noinline " + function.suffix
        personality = personality_of(self.derivation.program.registrations.module)
        if personality and "nounwind" not in function.suffix.split():
            end = b.emit("unreachable", VOID)
            tape.close_tape(b.at(simplify.catch_everything(b, call, personality)), own)
            if header:
                b.call("free", VOID, header)
            b.at_end(end.block)
            end.erase()
        if not header:
            tape.close_tape(b, own)
        return call

    def _primal_and_shadow(self, returned: Value) -> tuple[list[Value], list[Value]]:
        b, interface, count = self.b, self.interface, self.width.count
        if interface.result is VOID:
            return [], []
        primal = returned if returned.type is interface.result else b.extract(returned, 0)
        if self.request.result is not Activity.DUP:
            return [primal], []
        twins = [b.extract(returned, 1 + n) if interface.returns_twin else None for n in range(count)]
        active = interface.returns_active and self.derivation.is_forward
        tangents = (
            b.extract(returned, 1 + count * interface.returns_twin)
            if active
            else self.width.zero(primal.type)
        )
        shadows = []
        for twin, shadow in zip(twins, self._directions(tangents), strict=True):
            for path, _, leaf in primal.type.leaves():
                if leaf.is_pointer:
                    shadow = b.replace(shadow, path, b.extract(twin or primal, *path))
                elif twin and leaf is types.I64:
                    word = b.extract(twin, *path)
                    shadow = b.replace(
                        shadow, path, b.select(b.compare("eq", word, 0), b.extract(shadow, *path), word)
                    )
            shadows.append(shadow)
        return [primal], [self._outer(shadows)]

    def _forward(self) -> Function:
        function, operands = self._start("fwddiffe", [])
        primal, tangent = self._primal_and_shadow(self._run(function, None, operands))
        return self._finish(function, primal * self.request.returns_primal + tangent, unwrap=True)

    def _seed(self, parameters: list[Value]) -> list[Value]:
        if not self.interface.returns_active:
            return []
        if self.request.result is not Activity.OUT:
            return [self.width.zero(self.interface.result)]
        parameters[0].name = "differeturn"
        return [self.width.join(self.b, self._directions(parameters[0]))]

    def _adjoints(self, of_active: Value) -> list[Value]:
        active = [parameter for parameter, _ in self.pairs if self.activities.is_active(parameter)]
        return [
            self._outer(
                self._directions(
                    self.b.extract(of_active, active.index(p)) if p in active else self.width.zero(p.type)
                )
            )
            for p, activity in self.pairs
            if activity is Activity.OUT
        ]

    def _combined(self, seed: list[Type]) -> Function:
        function, operands = self._start("diffe", seed)
        both = self._run(function, None, [*operands, zero(PTR), *self._seed([*function.parameters[-1:]])])
        assert isinstance(both.type, types.StructType)
        parts = [self.b.extract(both, n) for n in range(both.type.count)]
        primal = self._primal_and_shadow(parts[0])[0] if self.request.returns_primal and parts else []
        return self._finish(function, primal + self._adjoints(parts[-1] if parts else both), unwrap=False)

    def _first_half(self) -> Function:
        function, operands = self._start("augmented_", [])
        header = self.b.call("malloc", PTR, tape.TYPE.size + self.record_size)
        primal, shadow = self._primal_and_shadow(
            self._run(function, header, [*operands, self.b.index(header, tape.TYPE.size)])
        )
        return self._finish(function, [header, *primal, *shadow], unwrap=False)

    def _second_half(self, seed: list[Type]) -> Function:
        """Its last parameter says whether to free the tape."""
        function, _ = self._start("diffe", [*seed, PTR, I1])
        b, (header, frees) = self.b, function.parameters[-2:]
        header.name = "tapeArg"
        function.suffix = "noinline " + function.suffix
        self._clear_global_shadows()
        callee, result = (
            symbol(reverse_name(self.interface), PTR),
            reverse_result(self.derivation, self.interface),
        )
        adjoints = b.call(
            callee, result, header, b.index(header, tape.TYPE.size), *self._seed([*function.parameters[-3:]])
        )
        with b.when(frees):
            tape.close_tape(b, header)
            b.call("free", VOID, header)
        return self._finish(function, self._adjoints(adjoints), unwrap=False)
