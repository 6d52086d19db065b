"""The thirteen functions through which a model fills a trace: the program's, a table's, or ours."""

import math
import re
from collections.abc import Sequence

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import types
from enzympy.ir.builder import start_function
from enzympy.ir.constants import zero
from enzympy.ir.module import Module
from enzympy.ir.types import DOUBLE, I1, I64, PTR, VOID, NumberType, Type
from enzympy.ir.values import Value
from enzympy.passes.generative.sites import Site, as_number, call_function
from enzympy.passes.generative.versions import CallName
from enzympy.rules.terms import Term
from enzympy.runtime.inference import random, traces
from enzympy.runtime.inference.code import Argument, Code, Pointers, Routine, Variable
from enzympy.runtime.inference.traces import Entry, Kind

SLOTS: dict[str, tuple[Type, ...]] = {
    "get_trace": (PTR, PTR, PTR),
    "get_choice": (I64, PTR, PTR, PTR, I64),
    "insert_call": (VOID, PTR, PTR, PTR),
    "insert_choice": (VOID, PTR, PTR, DOUBLE, PTR, I64),
    "insert_argument": (VOID, PTR, PTR, PTR, I64),
    "insert_return": (VOID, PTR, PTR, I64),
    "insert_function": (VOID, PTR, PTR),
    "insert_gradient_choice": (VOID, PTR, PTR, PTR, I64),
    "insert_gradient_argument": (VOID, PTR, PTR, PTR, I64),
    "newtrace": (PTR,),
    "freetrace": (VOID, PTR),
    "has_call": (I1, PTR, PTR),
    "has_choice": (I1, PTR, PTR),
}
"""In the order of a table, each with its result and its parameters."""

_INSERTS = {
    Kind.ARGUMENT: "insert_argument",
    Kind.RESULT: "insert_return",
    Kind.CHOICE_GRADIENT: "insert_gradient_choice",
    Kind.ARGUMENT_GRADIENT: "insert_gradient_argument",
}

_EXPORTS: dict[str, Routine[Term] | Routine[None] | Routine[traces.Trace]] = {
    "enzympy_trace_new": traces.new,
    "enzympy_trace_free": traces.free,
    "enzympy_trace_has": traces.has,
    "enzympy_trace_get": traces.get,
    "enzympy_trace_set": traces.set_,
    "enzympy_trace_score": traces.score,
    "enzympy_trace_gradient": traces.gradient,
    "enzympy_trace_weight": traces.weight,
    "enzympy_trace_call": traces.subtrace,
    "enzympy_trace_add_call": traces.add_call,
    "enzympy_trace_print": traces.print_,
    "enzympy_random_seed": random.seed,
    "enzympy_random_split": random.split,
    "enzympy_random_uniform": random.next_uniform,
    "enzympy_random_normal": random.next_normal,
}
_DEFAULTS: dict[str, Routine[Term] | Routine[None] | Routine[traces.Trace]] = {
    "get_trace": traces.subtrace,
    "get_choice": traces.get_choice,
    "insert_call": traces.add_call,
    "insert_choice": traces.insert_choice,
    "newtrace": traces.new,
    "freetrace": traces.free,
    "has_call": traces.has_call,
    "has_choice": traces.has,
}
"""What a program can use of the default interface under the interface's names."""


def _packed(c: Code, value: Value) -> tuple[Value, int]:
    """A pointer goes as itself, what fits in one as its bits, and anything else by address."""
    if value.type is PTR:
        return value, 0
    if value.type.size <= 8 and not value.type.is_aggregate:
        bits = value if value.type.is_integer and isinstance(value.type, NumberType) else c.bits(value)
        return c.emit("inttoptr", PTR, c.resize(bits, I64)), value.type.size
    slot = c.local(types.struct(value.type, I64))
    c.clear(slot, value.type.size + 8)
    c.store(value, slot)
    return slot if value.type.size > 8 else c.load(PTR, slot), value.type.size


class Interface:
    """The program's own functions. `table` is the run-time operand of each method."""

    def __init__(self, names: dict[str, str] | None = None) -> None:
        self._names = names
        """None if they are in the table."""

    def call(self, c: Code, table: Value, slot: str, *arguments: Argument) -> Term:
        result = SLOTS[slot][0]
        if not self._names:
            return c.invoke(Pointers(c, table)[list(SLOTS).index(slot)], result, *arguments)
        values = [c.term(argument).value for argument in arguments]
        return c.term(call_function(c, c.module.declaration(self._names[slot]), values))

    def insert(self, c: Code, table: Value, kind: Kind, trace: Value, name: Argument, value: Value) -> None:
        self.call(c, table, _INSERTS[kind], trace, *[name] * (kind is not Kind.RESULT), *_packed(c, value))

    def insert_function(self, c: Code, table: Value, trace: Value, function: Value) -> None:
        self.call(c, table, "insert_function", trace, function)

    def insert_site(self, c: Code, table: Value, trace: Value, site: Site, value: Value, score: Term) -> None:
        self.call(c, table, "insert_choice", trace, site.address, score, *_packed(c, value))

    def replay(self, c: Code, table: Value, old: Value, site: Site, out: Value) -> Term:
        """Whether the site is in `old`. If so, its value is now at `out`."""
        found = self.call(c, table, "has_choice", old, site.address)
        with c.if_(found):
            self.call(c, table, "get_choice", old, site.address, out, site.type.size)
        return found

    def open_call(
        self, c: Code, table: Value, trace: Value, call: CallName, old: Value | None
    ) -> Sequence[Value]:
        """The address of a nested call, its new trace, and the part of `old` that it is to replay."""
        address = ".".join(call)
        inner, part = self.call(c, table, "newtrace"), Variable(c, None)
        if old:
            with c.if_(self.call(c, table, "has_call", old, address)):
                part.now = self.call(c, table, "get_trace", old, address)
        return c.term(address).value, inner.value, part.now.value

    def close_call(self, c: Code, table: Value, trace: Value, address: Value, inner: Value) -> None:
        self.call(c, table, "insert_call", trace, address, inner)


class DefaultInterface(Interface):
    """It also knows the types of values, which sites are observed, and how often a call has been made."""

    def insert(self, c: Code, table: Value, kind: Kind, trace: Value, name: Argument, value: Value) -> None:
        traces.add(c, trace, kind, name, *_packed(c, value), as_number(c, value))

    def insert_function(self, c: Code, table: Value, trace: Value, function: Value) -> None:
        pass

    def insert_site(self, c: Code, table: Value, trace: Value, site: Site, value: Value, score: Term) -> None:
        traces.add(c, trace, site.kind, site.address, *_packed(c, value), as_number(c, value)).score = score

    def replay(self, c: Code, table: Value, old: Value, site: Site, out: Value) -> Term:
        return self.read(c, traces.find(c, old, Kind.SAMPLE, site.address), site, out)

    def read(self, c: Code, entry: Entry, site: Site, out: Value) -> Term:
        with c.if_(~entry.is_null):
            is_number = entry.size.equals(traces.ANY_SIZE)
            if isinstance(site.type, NumberType):
                with c.if_(is_number):
                    value = c.convert(entry.number, site.type)
                    if site.type.is_integer:
                        whole = entry.number.apply("floor").equals(entry.number) & (
                            abs(entry.number) < math.inf
                        )
                        c.fail_if(
                            ~whole,
                            "the site `%s` is an integer, but is set to %g",
                            site.address,
                            entry.number,
                        )
                    c.store(value.value, out)
            with c.if_(~is_number | (not isinstance(site.type, NumberType))):
                traces.read(c, entry, out, site.type.size)
        return ~entry.is_null

    def open_call(
        self, c: Code, table: Value, trace: Value, call: CallName, old: Value | None
    ) -> Sequence[Value]:
        address = f".{call.function}"  # The label depends on the compiler's flags.
        name = traces.numbered(c, address, traces.find(c, trace, Kind.CALL, address))
        return name.value, traces.new(c).value, traces.subtrace(c, old, name).value if old else zero(PTR)

    def close_call(self, c: Code, table: Value, trace: Value, address: Value, inner: Value) -> None:
        traces.add_call(c, trace, address, inner)
        c.free(c.term(address))


TABLE, DEFAULT = Interface(), DefaultInterface()


def _named(module: Module) -> dict[str, str]:
    key = re.compile(f"__enzyme_({'|'.join(SLOTS)})")
    matches = (
        key.search(name) for name in module.symbols if "__enzyme_" in name and module.is_function(name)
    )
    return {match[1]: match.string for match in matches if match}


def _is_supplied(module: Module, named: dict[str, str]) -> bool:
    return len(named) == len(SLOTS) or any(
        module.has_body(name) or slot not in _DEFAULTS for slot, name in named.items()
    )


def of_module(module: Module) -> Interface:
    named = _named(module)
    if not _is_supplied(module, named):
        return DEFAULT
    if missing := [f"__enzyme_{slot}" for slot in SLOTS if slot not in named]:
        raise EnzympyError(
            f"the trace interface is incomplete: it lacks {', '.join(missing)}",
            hint="define all 13, and not as `static` or `inline`; or none, to get the default trace",
        )
    for slot, name in named.items():
        function, (result, *parameters) = module.declaration(name), SLOTS[slot]
        if [function.result, *(each.type for each in function.parameters)] != [result, *parameters]:
            hint = f"it should be {result} ({', '.join(map(str, parameters))})"
            raise EnzympyError(f"@{name} has the wrong type", hint=hint, frames=[Frame(name)])
    return Interface(named)


def check_table(c: Code, table: Value) -> None:
    """Stop if any of its functions is null."""
    c.fail_if(Pointers(c, table).is_null, "the table after `enzyme_interface` is null")
    gaps = [Pointers(c, table)[index].equals(0) for index in range(len(SLOTS))]
    names = [c.choose(gap, f" __enzyme_{slot}", "") for gap, slot in zip(gaps, SLOTS, strict=True)]
    any_gap = c.term(False, I1)
    for gap, slot in zip(gaps, SLOTS, strict=True):
        any_gap |= gap & (slot != "freetrace")
    c.fail_if(any_gap, "the trace interface is incomplete: its table lacks" + "%s" * len(SLOTS), *names)


def define_declared(module: Module) -> None:
    """Give bodies to the functions of our headers that the program calls."""
    named = _named(module)
    defaults = {} if _is_supplied(module, named) else {name: _DEFAULTS[slot] for slot, name in named.items()}
    for name, routine in (_EXPORTS | defaults).items():
        if not module.is_function(name) or module.has_body(name):
            continue
        declared = module.declaration(name)
        given = [parameter.type for parameter in declared.parameters]
        if [type_.is_pointer for type_ in given] != [type_.is_pointer for type_ in routine.parameters]:
            raise EnzympyError(f"@{name} is declared with the wrong parameters", hint="see <enzyme/trace.h>")
        b, function = start_function(module, name, declared.result, given)
        function.prefix = "linkonce_odr" + " zeroext" * (declared.result is I1)
        c = Code.continuing(b)
        pairs = zip(function.parameters, routine.parameters, strict=True)
        result = routine(c, *(c.convert(c.term(parameter), type_) for parameter, type_ in pairs))
        c.give(None if declared.result is VOID else c.convert(c.term(result), declared.result))
        module.define(function)
