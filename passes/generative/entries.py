"""Replaces the calls that run a model: to trace it, to step it, or to sample its posterior."""

import re
from collections.abc import Sequence

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, PTR, VOID, ArrayType, IntType
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.calls.markers import Operands
from enzympy.passes.calls.results import buffer_for, sret_type
from enzympy.passes.generative import density, interfaces, sites
from enzympy.passes.generative.tracers import Extra, Regenerator, Tracer
from enzympy.passes.generative.versions import Generative, define, marker, outline
from enzympy.passes.locations import Refusal, unescaped
from enzympy.rules.terms import Term
from enzympy.runtime.inference import chains, metropolis
from enzympy.runtime.inference.code import Code
from enzympy.runtime.inference.metropolis import Run

KEY = re.compile("__enzyme_(trace|condition|likelihood|simulate|generate|regenerate|mh|infer_density|infer)")
MARKERS = {
    **dict.fromkeys(["enzyme_trace", "enzyme_duptrace", "enzyme_observations", "enzyme_likelihood"], 1),
    "enzyme_duplikelihood": 2,
    "enzyme_interface": 1,
    "enzyme_active_rand_var": 1,
}
_LEADING = {
    "simulate": ["a random state", "a trace"],
    "generate": ["a random state", "a trace", "the constraints"],
    "regenerate": ["a random state", "a trace", "the old trace", "a selection"],
    "mh": ["a random state", "a trace", "a selection"],
    "infer": ["the settings"],
    "infer_density": ["the settings"],
}
"""The pointers between the function and its arguments."""


def lower_entry(generative: Generative, b: Builder, call: Instruction) -> Value:
    c, key, at = Code.continuing(b), KEY.findall(call.callee)[0], tracing.function_operand(call)
    function = entry_calls.function_of(b.module, call, at, "operand")
    if not b.module.has_body(function.name) or function.variadic:
        hint = "pass the file that defines it to enzympy too, and give it a fixed list of parameters"
        raise Refusal(f"@{function.name} has no body, or is variadic", at=call, hint=hint)
    if key not in _LEADING:
        if escaping := generative.escaping(function.name):
            generative.options.warn(f"calls of @{escaping} through a pointer are not traced")
        return _Tracing(c, generative, call, function, key).emit()
    check_model(generative, function)
    count = len(_LEADING[key])
    leading = call.arguments[1 : 1 + count]
    if [each.type for each in leading] != [PTR] * count:
        hint = f"pass the function, {', '.join(_LEADING[key])}, and then the function's arguments"
        raise Refusal(f"@{call.callee} lacks an operand", at=call, hint=hint)
    if key == "infer_density":
        function = density_as_model(c, generative, function)
    rest = range(1 + count, len(call.arguments))
    places = [place for place in rest if tracing.marker_of(call.operands[place]) != "enzyme_const"]
    arguments = sites.fit_operands(
        c, call, places, [each.type for each in function.parameters], function.name
    )
    if key.startswith("infer"):
        result: Value = chains.sample(
            c, density.new_model(c, generative, function, arguments), *leading
        ).value
    else:
        run = Run.on_stack(c)
        prepare_run(
            c, generative, function, run, c.term(buffer_for(c, density.arguments_type(function))), arguments
        )
        operation = metropolis.step if key == "mh" else metropolis.regenerate
        result = operation(c, run, *leading, *[None] * (len(operation.parameters) - 1 - count)).value
    return sites.as_declared(c, call, result)


def check_model(generative: Generative, function: Function) -> None:
    if escaping := generative.escaping(function.name):
        raise EnzympyError(
            f"@{function.name} may call @{escaping} through a pointer, and the sites in it would be missed",
            hint="call it by name",
            frames=[Frame(function.name)],
        )


def density_as_model(c: Code, generative: Generative, function: Function) -> Function:
    given = [parameter.type for parameter in function.parameters[:2]]
    if (
        len(given) < 2
        or given[0] is not PTR
        or not isinstance(given[1], IntType)
        or function.result is not DOUBLE
    ):
        raise EnzympyError(
            f"@{function.name} is not a log density",
            hint="write `double f(const double *x, int n)`; more parameters may follow",
            frames=[Frame(function.name)],
        )
    return density.model_of_density(c, generative, function)


def prepare_run(
    c: Code, generative: Generative, function: Function, run: Run, room: Term, arguments: Sequence[Value]
) -> None:
    def emit(c: Code, values: Sequence[Value]) -> None:
        run = Run(c, values[0])
        extra = Extra(run.address_of("weight").value, run.trace.value, run.old.value, run.value)
        copy = generative.version(Regenerator).copy(function.name)
        sites.call_function(c, copy, [*density.unpack_arguments(c, function, run.arguments), *extra])

    run.function, run.arguments = define(c, f"run.{function.name}", VOID, [PTR], emit), room
    density.pack_arguments(c, arguments, room)


class _Tracing:
    """A call of `__enzyme_trace`, `__enzyme_condition` or `__enzyme_likelihood`."""

    def __init__(
        self, c: Code, generative: Generative, call: Instruction, function: Function, key: str
    ) -> None:
        self.c, self.generative, self.call, self.function, self.key = c, generative, call, function, key
        self.places, marked = sites.split_markers(call, MARKERS)
        self.options: dict[str, list[Value]] = {}
        for name, operands in marked:
            if any(operand.type is not PTR for operand in operands):
                raise Refusal(
                    f"`{name}` is not followed by a pointer", at=call, hint="put its operand after it"
                )
            if name in self.options and name != "enzyme_active_rand_var":
                raise Refusal(f"`{name}` is given twice", at=call, hint="keep one")
            self.options[name] = self.options.get(name, []) + operands

    def _option(self, *names: str, needed: bool) -> Value | None:
        found = next((self.options[name][0] for name in names if name in self.options), None)
        if needed and not found:
            raise Refusal(
                f"@{self.call.callee} needs `{names[0]}`", at=self.call, hint="add it, with its operand"
            )
        return found

    def _interface(self, table: Value | None) -> interfaces.Interface | None:
        if self.key == "likelihood" or not table:
            return None if self.key == "likelihood" else interfaces.of_module(self.c.module)
        declared = tracing.pointee_of(self.c.module, table)
        if (
            isinstance(declared, ArrayType)
            and declared.element is PTR
            and declared.count < len(interfaces.SLOTS)
        ):
            missing = ", ".join(f"__enzyme_{slot}" for slot in list(interfaces.SLOTS)[declared.count :])
            reason = f"the trace interface is incomplete: its table lacks {missing}"
            raise Refusal(reason, at=self.call, hint=f"a table has {len(interfaces.SLOTS)} functions")
        outline(
            self.c, "check.table", VOID, [table], lambda c, values: interfaces.check_table(c, values[0]), ""
        )
        return interfaces.TABLE

    def _active_addresses(self) -> tuple[str, ...]:
        operands = self.options.get("enzyme_active_rand_var", [])
        texts = [tracing.string_of(self.c.module, tracing.origins(each)[0]) for each in operands]
        if None in texts:
            raise Refusal(
                "`enzyme_active_rand_var` needs a constant string", at=self.call, hint="pass a literal"
            )
        return tuple(unescaped(text) for text in texts if text is not None)

    def emit(self) -> Value:
        c, null = self.c, zero(PTR)
        trace = self._option("enzyme_trace", "enzyme_duptrace", needed=self.key != "likelihood")
        old = self._option("enzyme_observations", needed=self.key == "condition")
        likelihood = self._option(
            "enzyme_likelihood", "enzyme_duplikelihood", needed=self.key == "likelihood"
        )
        table = self._option("enzyme_interface", needed=False)
        extra = Extra(likelihood or self._number(0), trace or null, old or null, table or null)
        differentiates = not self.options.keys().isdisjoint(["enzyme_duptrace", "enzyme_duplikelihood"])
        settings = self._interface(table), self.key == "condition", differentiates, self._active_addresses()
        copy = self.generative.version(Tracer, *settings).copy(self.function.name)
        if differentiates:
            return self._differentiate(copy, extra)
        result = sites.call_function(c, copy, [*self._arguments(), *extra])
        return poison(self.call.type) if result.type is VOID else sites.as_declared(c, self.call, result)

    def _number(self, value: float) -> Value:
        slot = self.c.local(DOUBLE)
        self.c.store(number(DOUBLE, value), slot)
        return slot

    def _without_options(self) -> Instruction:
        call = self.call.copy([*(self.call.operands[place] for place in self.places), self.call.operands[-1]])
        call.attributes = [self.call.argument_attributes(place) for place in self.places]
        return call

    def _arguments(self) -> list[Value]:
        """They may come with the markers and shadows of reverse mode, or with none."""
        c, call, parameters = self.c, self.call, self.function.parameters
        at = tracing.function_operand(call)
        buffer = sret_type(c, parameters[0].attributes) if parameters else None
        hidden = [call.operands[0] if at else buffer_for(c, buffer)] if buffer else []
        parameters, places = parameters[len(hidden) :], self.places[at + 1 :]
        if len(places) <= len(parameters) and not any(
            tracing.marker_of(call.operands[each]) for each in places
        ):
            return hidden + sites.fit_operands(
                c, call, places, [each.type for each in parameters], self.function.name
            )
        plain = self._without_options()
        cursor = Operands(c, plain, at + 1)
        operands = cursor.arguments(parameters, self.function.name, forward=False, typed=False)
        cursor.expect_end(self.function.name)
        plain.set_operands(())
        return hidden + [operand.primal for operand in operands]

    def _differentiate(self, copy: Function, extra: Extra) -> Value:
        c, call = self.c, self._without_options()
        seed = self.options.get("enzyme_duplikelihood", [])[1:] or [self._number(1)]
        constants = (each for value in extra[1:] for each in (marker(c, "enzyme_const"), value))
        added = [marker(c, "enzyme_dup"), extra.likelihood, *seed, *constants]
        name = c.module.fresh_name("__enzyme_autodiff.traced")
        declaration = c.module.header_copy(self.call.callee)
        declaration.name, declaration.variadic = name, True
        declaration.parameters = declaration.parameters[: tracing.function_operand(call) + 1]
        c.module.define(declaration)
        call.opcode, call.blocks, call.name = "call", [], ""
        call.signature = f"({', '.join([*(each.type.text for each in declaration.parameters), '...'])})"
        call.set_operands([*call.arguments, *added, symbol(name, PTR)])
        call.set_operand(tracing.function_operand(call), symbol(copy.name, PTR))
        self.generative.differentiates = True
        return c.insert(call)
