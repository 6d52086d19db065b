"""Draw a random program from a seed.

Each program uses about half of the allowed features, which makes a feature's rare interactions more
likely than using all of them would. Drafts that the oracle finds unfit are thrown away.
"""

import itertools
from dataclasses import replace
from random import Random

import expressions as e
import statements as s
from machine import Unfit
from program import INPUTS, LENGTH, Program
from scope import Array, Scope
from statements import VIEW

C_FEATURES = [
    *("branches", "switch", "loops", "open_loops", "jumps", "goto", "early_return"),
    *("libm", "kinks", "floats"),
    *("aliasing", "mixed_activity", "const_scratch", "globals", "structs", "unions"),
    *("stack_arrays", "variable_arrays", "heap", "realloc", "memory_functions"),
    *("calls", "function_pointers", "recursion"),
]
CPP_FEATURES = ["vectors", "lambdas", "virtual_calls", "exceptions"]
FEATURES = C_FEATURES + CPP_FEATURES
SIZES = (2, 2, 2, 2, 3, 3, 3, 6)  # Statements at the top level. Most faults need few, and those are quick.
USUAL_MODES = ["forward", "reverse"]
MODES = [*USUAL_MODES, "width", "split", "second_order", "checkpointed"]
DEEPEST = 3


def generate(seed, features=FEATURES, modes=USUAL_MODES, language=None):
    """Any mode beyond the usual ones is checked in half of the programs, if they have another."""
    random = Random(seed)
    language = language or random.choice(["c", "c", "cpp"])
    usable = C_FEATURES if language == "c" else FEATURES
    likely = ["loops", "libm", "branches", "calls"]
    drawn = {name for name in usable if random.random() < (0.85 if name in likely else 0.5)}
    chosen = frozenset(drawn & set(features) - ({"floats"} if random.random() < 0.5 else set()))
    flags = tuple(flag for flag in ("-g", "-fno-math-errno") if random.random() < 0.3)
    checked = tuple(mode for mode in modes if mode in USUAL_MODES or Random(f"{seed}{mode}").random() < 0.5)
    checked = (checked or tuple(modes)) + ("result",) * (random.random() < 0.5)
    size = random.choice(SIZES)
    while True:
        point = tuple(round(random.uniform(-1.5, 1.5), 3) for _ in range(INPUTS))
        functions, body = Writer(size).program(Scope(random, chosen))
        program = Program(language, flags, checked, point, functions, body)
        try:
            if sum(map(bool, program.answers().jacobian[0])) >= 3:
                return program
        except Unfit:
            continue


class Writer:
    """Each method that takes a scope returns statements, or nothing where its construct has no place."""

    def __init__(self, size):
        self.size = size
        self.serial = itertools.count(1)
        self.functions = []
        self.throwing = set()

    def name(self, prefix):
        return f"{prefix}{next(self.serial)}"

    def program(self, scope):
        if "globals" in scope.features:
            scope = scope.plus(doubles="level", integers="ticks", arrays=Array("table", LENGTH))
        for _ in range(scope.random.randint(1, self.size // 2) if "calls" in scope.features else 0):
            self.functions.append(self.function(scope))
        scope = scope.plus(arrays=Array("c", LENGTH, writable=False, constant=True))
        if "const_scratch" in scope.features:
            scope = scope.plus(arrays=Array("scratch", LENGTH, constant=True))
        scope = scope.plus(arrays=Array("y", LENGTH)).plus(arrays=Array("x", LENGTH, writable=False))
        return tuple(self.functions), self.function_body(scope.plus(indices=("n", LENGTH)), "s", self.size)

    def function(self, scope):
        name = self.name("f")
        scope = replace(scope, function=name, depth=1).plus(indices=("n", VIEW - 1))
        scope = scope.plus(arrays=Array("p", VIEW)).plus(arrays=Array("q", VIEW, writable=False))
        if scope.chance(0.4, "exceptions"):
            self.throwing.add(name)
            scope = scope.plus(exits="throw")
        qualifiers = scope.pick(["", "static ", "__attribute__((noinline)) "])
        return s.Function(qualifiers, name, self.function_body(scope, "s", 2 * self.size // 3))

    def function_body(self, scope, parameter, size):
        total = self.name("total")
        scope = replace(scope, lasting=scope.lasting or tuple(scope.pointable(writable=True)))
        scope = scope.plus(doubles=parameter)
        start = s.Declare("double", total, scope.real(1))
        scope = scope.plus(doubles=total)
        if "early_return" in scope.features:
            scope = scope.plus(exits="return")
        result = s.Leave("return", e.Formula("({0} + {1})", (e.Scalar(total), scope.real(1))))
        return s.Block((start, *self.sequence(scope, scope.random.randint((size + 1) // 2, size)), result))

    def block(self, scope):
        inner = replace(scope, depth=scope.depth + 1)
        return s.Block(tuple(self.sequence(inner, scope.random.randint(1, 3))))

    def sequence(self, scope, count):
        return [statement for _ in range(count) for statement in self.statement(scope)]

    def statement(self, scope):
        simple = [(None, self.assignment)] * 4 + [
            ("memory_functions", self.memory_function),
            ("aliasing", self.repoint),
            ("structs", self.copy_record),
            *[("unions", self.set_union), ("lambdas", self.call_lambda)] * 2,
            *[(None, self.exit), ("calls", self.call)] * 2,
            ("recursion", self.recurse),
        ]
        nested = [("loops", self.for_loop)] * 4 + [
            (None, self.with_scalar),
            ("branches", self.branch),
            ("switch", self.switch),
            ("open_loops", self.do_while),
            ("goto", self.labelled),
            ("goto", self.two_entry_loop),
            *[(None, self.with_array)] * 2,
            ("aliasing", self.with_pointer),
            ("structs", self.with_records),
            ("unions", self.with_union),
            ("lambdas", self.with_lambda),
            ("exceptions", self.try_block),
        ]
        choices = simple + nested * (scope.depth < DEEPEST) + nested * (scope.depth == 0)
        while True:
            feature, write = scope.pick(choices)
            if (feature is None or feature in scope.features) and (statements := write(scope)):
                return statements

    # Straight-line code

    def assignment(self, scope):
        if scope.integers and scope.chance(0.15):
            return [s.Assign(e.Counter(scope.pick(scope.integers)), "=", scope.below(7))]
        symbol = scope.pick(["=", "=", "+=", "+=", "-=", "*="])
        value = scope.tame(scope.real()) if symbol == "*=" or scope.chance(0.5) else scope.real()
        if scope.floats and scope.chance(0.3):
            return [s.Assign(e.Scalar(scope.pick(scope.floats)), symbol, e.Single(value))]
        if scope.chance(0.4):
            name = scope.recent(scope.doubles)
            return [s.Assign(e.Scalar(name), "+=" if name.startswith("total") else symbol, value)]
        array = scope.recent([array for array in scope.arrays if array.writable])
        value = e.Single(value) if array.type == "float" else value
        return [s.Assign(e.Element(array.name, scope.index(array.length)), symbol, value)]

    def total(self, scope):
        return next(name for name in reversed(scope.doubles) if name.startswith("total"))

    def use(self, scope, real):
        """Add to the result, so that what led to `real` is not dead code."""
        product = e.Formula("({0} * {1})", (real, scope.leaf()))
        return s.Assign(e.Scalar(self.total(scope)), "+=", scope.tame(product))

    def memory_function(self, scope):
        target = scope.address(scope.pointable(writable=True))
        count = scope.below(VIEW + 1) if scope.chance(0.5) else e.Whole(scope.random.randint(1, VIEW))
        if scope.chance(0.25):
            return [s.ClearMemory(target, count)]
        source = scope.address(scope.pointable(writable=False))
        return [s.CopyMemory(scope.pick(["memcpy", "memmove"]), target, source, count)]

    def repoint(self, scope):
        if pointers := [array for array in scope.arrays if array.is_pointer]:
            pointer = scope.pick(pointers)
            older = replace(scope, arrays=scope.arrays[: scope.arrays.index(pointer)])
            return [s.Point("", pointer.name, scope.address(older.pointable(pointer.writable)))]
        return []

    def copy_record(self, scope):
        if scope.records:
            return [s.CopyRecord(scope.pick(s.CopyRecord.TEMPLATES), *scope.random.sample(scope.records, 2))]
        return []

    def set_union(self, scope):
        if scope.unions:
            return [
                s.SetUnion(scope.pick(scope.unions), scope.real() if scope.chance(0.6) else scope.below(3))
            ]
        return []

    # Declarations, each with code that uses it

    def with_scalar(self, scope):
        kind = "float" if scope.chance(0.5, "floats") else scope.pick(["double", "int"])
        name = self.name(kind[0])
        value = {"float": e.Single(scope.real()), "double": scope.real(), "int": scope.below(7)}[kind]
        inner = scope.plus(**{{"float": "floats", "double": "doubles", "int": "integers"}[kind]: name})
        final = e.Converted(e.Counter(name)) if kind == "int" else e.Scalar(name)
        return [s.Declare(kind, name, value), *self.block(inner).statements, self.use(scope, final)]

    def with_array(self, scope):
        storages = {
            "stack_arrays": [s.STACK],
            "variable_arrays": [s.VARIABLE_LENGTH],
            "heap": [s.MALLOC, s.CALLOC, *([s.NEW] if "vectors" in scope.features else [])],
            "vectors": [s.VECTOR] * 2,
        }
        usable = [
            storage for feature in storages if feature in scope.features for storage in storages[feature]
        ]
        if not usable:
            return []
        storage, kind = scope.pick(usable), "float" if scope.chance(0.4, "floats") else "double"
        array = first = Array(self.name("a"), scope.random.randint(VIEW, 9), type=kind)
        if storage.release:
            scope = replace(scope, exits=())  # leaving early would leak
        body = [self.fill(scope, array, 0), self.block(scope.plus(arrays=array))]
        if storage.grow and scope.chance(0.6, "vectors" if storage == s.VECTOR else "realloc"):
            array = replace(array, length=first.length + scope.random.randint(1, 12))
            body += [
                s.Grow(storage, kind, array.name, array.length),
                self.fill(scope, array, first.length),
            ]
            body += [self.block(scope.plus(arrays=array))]
        body += [self.use_each(scope, array)]
        return [s.WithArray(storage, kind, first.name, first.length, s.Block(tuple(body)))]

    def fill(self, scope, array, start):
        i = self.name("i")
        value = scope.plus(indices=(i, array.length - 1)).real(1)
        store = s.Assign(e.Element(array.name, e.Counter(i)), "=", value)
        return s.For(i, start, e.Whole(array.length), 1, s.Block((store,)))

    def use_each(self, scope, array):
        i = self.name("i")
        without_total = replace(scope, doubles=scope.doubles[:1])
        product = e.Formula("({0} * {1})", (e.Element(array.name, e.Counter(i)), without_total.leaf()))
        add = s.Assign(e.Scalar(self.total(scope)), "+=", scope.tame(product))
        return s.For(i, 0, e.Whole(array.length), 1, s.Block((add,)))

    def with_pointer(self, scope):
        pointer = Array(self.name("p"), VIEW, writable=scope.chance(0.6), is_pointer=True)
        kind = "double *" if pointer.writable else "const double *"
        declaration = s.Point(kind, pointer.name, scope.address(scope.pointable(pointer.writable)))
        return [declaration, self.block(scope.plus(arrays=pointer)), self.use_each(scope, pointer)]

    def with_records(self, scope):
        """Two at once, so that there is one to copy from. A link must outlive every record."""
        declarations, inner = [], scope
        for name in (self.name("r"), self.name("r")):
            declarations.append(
                s.DeclareRecord(name, scope.below(7), scope.real(), scope.address(scope.lasting))
            )
            inner = inner.plus(records=name, doubles=f"{name}.mass", integers=f"{name}.count")
            inner = inner.plus(arrays=Array(f"{name}.link", VIEW)).plus(arrays=Array(f"{name}.state", VIEW))
            if "floats" in scope.features:
                inner = inner.plus(floats=f"{name}.charge")
        return [*declarations, self.block(inner), *self.copy_record(inner), self.use(inner, inner.real())]

    def with_union(self, scope):
        name = self.name("u")
        inner = scope.plus(unions=name)
        declaration = s.DeclareUnion(name, scope.real())
        return [declaration, self.block(inner), self.use(scope, e.Scalar(name, "value_of(&{})"))]

    def with_lambda(self, scope):
        name, parameter = self.name("lambda"), self.name("t")
        body = self.function_body(
            replace(scope, exits=(), function=None, depth=DEEPEST - 1), parameter, size=2
        )
        closure = s.Lambda(scope.pick(["auto", "std::function<double(double)>"]), name, parameter, body)
        inner = scope.plus(lambdas=name)
        return [closure, self.block(inner), *self.call_lambda(inner)]

    # Control flow

    def branch(self, scope):
        otherwise = self.block(scope) if scope.chance(0.6) else s.Block(())
        return [s.If(scope.condition(), self.block(scope), otherwise)]

    def switch(self, scope):
        cases = [self.block(scope).statements for _ in range(scope.random.randint(2, 3))]
        ended = [s.Block((*case, s.Leave("break")) if scope.chance(0.7) else case) for case in cases]
        return [s.Switch(scope.below(4), tuple(ended))]

    def loop_body(self, scope, counter, largest):
        scope = scope.plus(indices=(counter, largest))
        return self.block(
            scope.plus(exits="break").plus(exits="continue") if "jumps" in scope.features else scope
        )

    def for_loop(self, scope):
        if scope.chance(0.5):
            name, trips = scope.recent(scope.indices)
            stop = e.Counter(name)
        else:
            trips = scope.pick([2, 3, 3, 4, 4, 6, 19 if scope.depth == 0 else 5])
            stop = scope.below(trips + 1) if scope.chance(0.3, "open_loops") else e.Whole(trips)
        i, start, step = self.name("i"), scope.pick([0, 0, 0, 1]), scope.pick([1, 1, 1, 1, -1, 2])
        return [s.For(i, start, stop, step, self.loop_body(scope, i, max(trips - 1, 0)))]

    def do_while(self, scope):
        i, limit = self.name("i"), scope.random.randint(2, 6)
        condition = scope.plus(indices=(i, limit - 1)).condition()
        return [s.DoWhile(i, limit, condition, self.loop_body(scope, i, limit - 1))]

    def two_entry_loop(self, scope):
        i, trips = self.name("i"), scope.random.randint(2, 4)
        inner = scope.plus(indices=(i, trips - 1))
        return [s.TwoEntryLoop(i, trips, scope.condition(), self.block(inner), self.block(inner))]

    def labelled(self, scope):
        label = self.name("done")
        inner = scope.plus(exits=label)
        return [s.Labelled(label, s.Block((self.block(inner), *self.exit(inner), self.block(inner))))]

    def try_block(self, scope):
        name, inner = self.name("e"), scope.plus(exits="throw")
        body = s.Block((self.block(inner), *self.exit(inner), *self.call(inner)))
        return [s.Try(body, name, self.block(scope.plus(doubles=f"{name}.value")))]

    def exit(self, scope):
        if not scope.exits or (scope.depth == 0 and scope.exits == ("return",)):
            return []
        target = scope.recent(scope.exits)
        carried = e.Formula("({0} + {1})", (e.Scalar(self.total(scope)), scope.real(1)))
        leave = s.Leave(target, carried if target in ("return", "throw") else None)
        return [s.If(scope.condition(), s.Block((leave,))), *self.assignment(scope)]  # something to skip

    # Calls

    def call(self, scope):
        may_throw = "throw" in scope.exits
        callees = [f.name for f in self.functions if may_throw or f.name not in self.throwing]
        if not callees:
            return []
        templates = [s.Call.DIRECT]
        if "function_pointers" in scope.features:
            templates += [s.Call.SELECTED, s.Call.THROUGH_MEMORY]
        if "virtual_calls" in scope.features:
            templates += [s.Call.VIRTUAL] * 2
        first, second = scope.pick(callees), scope.pick(callees)
        return [self.call_of(scope, scope.pick(templates), first, second, scope.below(VIEW))]

    def recurse(self, scope):
        if scope.function is None or (scope.function in self.throwing and "throw" not in scope.exits):
            return []
        fewer = e.Calculation(e.Counter("n"), "-", e.Whole(1))
        call = self.call_of(scope, s.Call.DIRECT, scope.function, scope.function, fewer)
        return [s.If(e.Comparison(e.Whole(0), "<", e.Counter("n")), s.Block((call,)))]

    def call_of(self, scope, template, first, second, n):
        p, q = (scope.address(scope.pointable(writable)) for writable in (True, False))
        argument = scope.tame(scope.real(1))
        return s.Call(template, self.total(scope), scope.condition(0), first, second, p, q, argument, n)

    def call_lambda(self, scope):
        if scope.lambdas:
            return [s.CallLambda(self.total(scope), scope.pick(scope.lambdas), scope.tame(scope.real(1)))]
        return []
