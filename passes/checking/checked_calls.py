"""Puts a check in front of the derivative that a request calls."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I8, I32, I64, PTR, VOID, StructType, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.checking import ledger, trials
from enzympy.passes.checking.ledger import Head, Region, head
from enzympy.passes.checking.probes import probe
from enzympy.passes.engine import Engine
from enzympy.passes.preparation import attributes, simplify
from enzympy.passes.preparation.program import personality_of
from enzympy.passes.registered.registrations import IGNORE, RULE_KINDS, is_marked, named_by
from enzympy.passes.request import Activity, Mode, Request
from enzympy.passes.source_names import function_name, parameter_names, source_path
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import is_set, text

FIRST_CALLS = 16
"""These are all checked, and after them each whose number is a power of two."""
_LEAVES_THE_PROCESS = re.compile(r"P?MPI_|mpi_|__kmpc_fork|pthread_create|_ZNSt6thread|cuda|llvm\.nvvm")
_SHARED_SCRATCH = {"linux": 0x1 | 0x20 | 0x4000, "apple": 0x1 | 0x1000}
"""MAP_SHARED, MAP_ANONYMOUS and, where it matters, MAP_NORESERVE."""


def with_check(engine: Engine, request: Request, entry: str, frames: Sequence[Frame]) -> str:
    """The name of a function that stands in for the entry point `entry`."""
    module, outermost = engine.module, frames[-1]
    position = f"{source_path(module, outermost.file)}:{outermost.line}" if outermost.file else "enzympy"
    title = f"{position}: the gradient check of {function_name(module, request.function)}"
    try:
        return _CheckedCall(engine, request, title).wrap(module.declaration(entry))
    except _Uncheckable as obstacle:
        engine.options.warn(f"{title} is left out: {obstacle}")
        return entry


class _Uncheckable(Exception):
    pass


def _has_floats(type_: Type) -> bool:
    return any(leaf.is_float for _, _, leaf in type_.leaves())


class _CheckedCall:
    """Each argument and the result get a variable and a shadow, so that every element is in memory."""

    def __init__(self, engine: Engine, request: Request, title: str) -> None:
        self.engine, self.module, self.request, self.title = engine, engine.module, request, title
        self.function = function = self.module.declaration(request.function)
        self.reached = self.module.reachable([function.name], self.module.symbols.__getitem__)
        if outside := next(filter(_LEAVES_THE_PROCESS.match, self.reached), None):
            raise _Uncheckable(f"@{outside} cannot be run in a copy of the process")
        self.types = [*(parameter.type for parameter in function.parameters), function.result]
        self.is_active = [each.activity is not Activity.CONST for each in request.arguments]
        self.is_active.append(request.result is not Activity.CONST and _has_floats(function.result))
        for type_, is_active in zip(self.types, self.is_active, strict=True):
            if is_active and _has_floats(type_) and any(leaf.is_pointer for _, _, leaf in type_.leaves()):
                raise _Uncheckable("it passes floats and pointers in one value")
        self.entries = {mode: found for mode in (Mode.FORWARD, Mode.REVERSE) if (found := self._derive(mode))}
        if not self.entries:
            raise _Uncheckable("it has no derivative in either mode")
        self.name = self.module.fresh_name("checked." + function.name)
        self.module.symbols[self.name] = ""

    def _sibling(self, mode: Mode) -> Request:
        request, by_value = self.request, Activity.DUP if mode is Mode.FORWARD else Activity.OUT
        arguments = tuple(
            each._replace(activity=by_value)
            if each.activity is not Activity.CONST and _has_floats(type_)
            else each
            for each, type_ in zip(request.arguments, self.types, strict=False)
        )
        return request._replace(
            mode=mode,
            arguments=arguments,
            result=by_value if self.is_active[-1] else Activity.CONST,
            returns_primal=request.returns_primal or (mode is Mode.FORWARD and self.is_active[-1]),
            width=1,
            shadows=tuple(each[:2] for each in request.shadows),
        )

    def _derive(self, mode: Mode) -> Function | None:
        registrations = self.engine.registrations
        options = registrations.options  # The report is about the derivatives that the user asked for.
        registrations.options = replace(options, explain=False, explain_html="")
        try:
            return self.module.declaration(self.engine.differentiate(self._sibling(mode))[0])
        except EnzympyError as error:
            self.engine.options.warn(f"{self.title} goes without {mode.name.lower()} mode: {error.reason}")
            return None
        finally:
            registrations.options = options

    def _variable(self, role: str, type_: Type) -> Value:
        place = symbol(f"{self.name}.{role}", PTR)
        self.module.symbols[place.name] = f"{place.text} = internal global {type_} zeroinitializer, align 64"
        return place

    def _slots(self, index: int) -> tuple[Value, Value]:
        """The variable of an argument, or with -1 that of the result, and its shadow."""
        index %= len(self.types)
        return self._variable(f"{index}", self.types[index]), self._variable(f"d{index}", self.types[index])

    def _roots(self) -> list[tuple[Value, Value, str]]:
        """The first regions, in order: a primal, its shadow and its name."""
        names = [*parameter_names(self.module, self.function.name), "the result"]
        roots = [(*self._slots(n), names[n]) for n, is_active in enumerate(self.is_active) if is_active]
        registered = self.engine.registrations.for_request(self.request).shadows
        shadowed = ((name, shadows[0]) for name, shadows in registered.items() if name in self.reached)
        return roots + [(symbol(name, PTR), symbol(shadow, PTR), name) for name, shadow in shadowed]

    # Functions that make the call from the variables

    @contextmanager
    def _thunk(self, role: str) -> Iterator[Builder]:
        b, thunk = start_function(
            self.module, f"{self.name}.{role}", VOID, [], attributes.lasting(self.function)
        )
        yield b
        calls = [each for each in thunk.instructions() if each.is_call]
        b.ret()
        if personality := personality_of(self.module):  # A child must not get to the program's handlers.
            ledger.leave(b.at(simplify.catch_everything(b, calls[0], personality)))
        self.module.define(thunk)

    def _primal(self) -> str:
        with self._thunk("primal") as b:
            arguments = [b.load(type_, self._slots(n)[0]) for n, type_ in enumerate(self.types[:-1])]
            call = b.call(self.function.name, self.function.result, *arguments)
            call.flags = attributes.calling_convention(self.function)
            call.attributes = [parameter.attributes for parameter in self.function.parameters]
            if self.is_active[-1]:
                b.store(call, self._slots(-1)[0])
        return b.block.function.name

    def _derivative(self, mode: Mode) -> str:
        request, entry, arguments, outputs = self._sibling(mode), self.entries[mode], [], []
        with self._thunk(mode.name.lower()) as b:
            for n, (argument, type_) in enumerate(zip(request.arguments, self.types, strict=False)):
                primal, shadow = self._slots(n)
                arguments += [
                    b.load(type_, each)
                    for each in (primal, shadow)[: 1 + (argument.activity is Activity.DUP)]
                ]
                outputs += [shadow] * (argument.activity is Activity.OUT)
            if request.result is Activity.OUT:
                arguments.append(b.load(self.types[-1], self._slots(-1)[1]))
                b.store(zero(self.types[-1]), self._slots(-1)[1])
            returned = b.call(entry.name, entry.result, *arguments)
            outputs += self._slots(-1) if request.result is Activity.DUP else ()
            for n, output in enumerate(outputs):  # Any primal result that is not wanted comes first.
                assert isinstance(entry.result, StructType)
                b.store(b.extract(returned, entry.result.count - len(outputs) + n), output)
        return b.block.function.name

    # The function that the program calls

    def wrap(self, entry: Function) -> str:
        parameters, suffix = [each.type for each in entry.parameters], attributes.lasting(entry)
        b, wrapper = start_function(self.module, self.name, entry.result, parameters, "noinline " + suffix)
        counter = self._variable("calls", I64)
        increment = Instruction("atomicrmw", I64, [counter, number(I64, 1)], flags="add", suffix=" monotonic")
        earlier = Term(b, b.insert(increment))
        with b.when(((earlier < FIRST_CALLS) | (earlier & (earlier + 1)).equals(0)).value):
            self._check(b, wrapper.parameters, earlier + 1)
        result = b.call(entry.name, entry.result, *wrapper.parameters)
        b.ret(None if entry.result is VOID else result)
        self.module.define(wrapper)
        return self.name

    def _check(self, b: Builder, parameters: Sequence[Value], call: Term) -> None:
        flags = number(I32, _SHARED_SCRATCH["apple" if "apple" in self.module.triple else "linux"])
        memory = b.call("mmap", PTR, zero(PTR), ledger.BYTES, number(I32, 3), flags, number(I32, -1), 0)
        own, title = ledger.Record(b, memory), text(self.module, self.title)
        with b.when(b.compare("eq", b.bits(memory), -1)):
            trials.say(b, "%s is left out: there is no memory for it\n", title)
        with b.when(b.compare("ne", b.bits(memory), -1)):
            with trials.in_child(b):
                b.store(memory, ledger.variable(b, "ledger", PTR))
                own[Head.TITLE], own[Head.CALL] = title, call
                self._supervise(b, iter(parameters))
            self._conclude(b, own, title, call)
            b.call("munmap", I32, memory, ledger.BYTES)

    def _supervise(self, b: Builder, incoming: Iterator[Value]) -> None:
        def first_direction() -> Value:
            return next(incoming) if self.request.width == 1 else b.extract(next(incoming), 0)

        for n, argument in enumerate(self.request.arguments):
            b.store(next(incoming), self._slots(n)[0])
            if argument.activity is Activity.DUP:
                b.store(first_direction(), self._slots(n)[1])
        has_seeds = self.request.mode is Mode.REVERSE
        if self.is_active[-1]:  # Any result differs from this, and so counts as written.
            b.call(
                "llvm.memset.p0.i64", VOID, self._slots(-1)[0], number(I8, -1), self.types[-1].size, zero(I1)
            )
            if has_seeds:
                b.store(first_direction(), self._slots(-1)[1])
        tags: dict[str, int] = {}
        for n, (primal, shadow, name) in enumerate(self._roots(), 1):
            index = Term(b, ledger.add_region(b, b.bits(primal), b.bits(shadow), 0, 0))
            ledger.region(b, index)[Region.NAME] = text(self.module, name)
            tags |= {primal.name: 2 * n, shadow.name: 2 * n + 1}
        head(b)[Head.EPSILON] = 2.0 ** (
            -23 if re.search(r"\bfloat\b", "".join(self.reached.values())) else -52
        )
        head(b)[Head.PRIMAL] = symbol(self._primal(), PTR)
        trials.silence(b)
        for mode in self.entries:
            head(b)[Head[mode.name]] = symbol(thunk := self._derivative(mode), PTR)
            trials.survey(b, symbol(probe(self.module, thunk, tags), PTR))
        is_empty = head(b)[Head.ELEMENTS].equals(self._floats_in_result())
        ledger.give_up_if(b, is_empty, "it reads no float that has a shadow")
        trials.compare(b, number(I1, has_seeds))

    def _conclude(self, b: Builder, own: ledger.Record, title: Value, call: Term) -> None:
        with b.when((own[Head.FAILURES] > 0).value):
            trials.say(b, "  hint: %s\n", text(self.module, self._hint()))
            b.call("exit", VOID, number(I32, 1))
        # Each outcome is told once.
        told, obstacle = self._variable("told", I64), own.pointer(Head.OBSTACLE)
        outcome = own[Head.IS_FINISHED] + 1
        with b.when((outcome & Term(b, b.load(I64, told))).equals(0).value):
            b.store((outcome | Term(b, b.load(I64, told))).value, told)
            with b.when(own[Head.IS_FINISHED].equals(0).value):
                why = b.select(is_set(b, obstacle), obstacle, text(self.module, "a shadow cannot be read"))
                trials.say(b, "%s is left out in call %ld: %s\n", title, call, why)
            with b.when((own[Head.IS_FINISHED] > 0).value):
                count = own[Head.ELEMENTS] - self._floats_in_result()
                plural = b.resize((~count.equals(1)).value, I32)
                trials.say(
                    b,
                    "%s passed in call %ld, for %ld element%.*s\n",
                    title,
                    call,
                    count,
                    plural,
                    text(self.module, "s"),
                )

    def _floats_in_result(self) -> int:
        leaves = (leaf for _, _, leaf in self.types[-1].leaves() if leaf.is_float and self.is_active[-1])
        return sum(leaf.size // leaf.scalar.size for leaf in leaves)

    def _hint(self) -> str:
        module, suspects = self.module, []
        for name in filter(module.is_function, self.reached):
            function = module.declaration(name)
            if named_by(module, name, RULE_KINDS):
                suspects.append(f"the custom rules of {function_name(module, name)}")
            elif any(is_marked(function, kind) for kind in ("enzyme_inactive", "enzyme_math")):
                suspects.append(f"what is declared about {function_name(module, name)}")
            elif IGNORE in name:
                suspects.append(f"the uses of {IGNORE}")
        suspects = suspects or ["numbers that pass through integers, text or constant arguments"]
        return "look at " + ", and at ".join(dict.fromkeys(suspects))
