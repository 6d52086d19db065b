"""Statements. Each node spells itself as C or C++ with `str`, and gives its meaning with `run`."""

from contextlib import contextmanager
from textwrap import indent

from expressions import Address, Condition, Counter, Element, Integer, Real, Scalar, node
from machine import Frame, Jump, Pointer, Unfit, cell

VIEW = 4  # the elements that a pointer parameter or a record's array is sure to have


class Statement:
    pass


@contextmanager
def landing(target):
    """Let a jump to `target` end here."""
    try:
        yield
    except Jump as jump:
        if jump.target != target:
            raise


def value_returned(body, frame):
    try:
        body.run(frame)
    except Jump as jump:
        if jump.target != "return":
            raise
        return jump.value
    raise Unfit("a function ends without a result")


def braces(*lines):
    return "{\n" + indent("".join(f"{line}\n" for line in lines), "  ") + "}"


@node
class Block(Statement):
    statements: tuple[Statement, ...]

    def __str__(self):
        return braces(*self.statements)

    def run(self, frame):
        frame.machine.tick()
        for statement in self.statements:
            frame.machine.tick()
            statement.run(frame)


# Variables


@node
class Declare(Statement):
    type: str
    name: str
    value: Real | Integer

    def __str__(self):
        return f"{self.type} {self.name} = {self.value};"

    def run(self, frame):
        frame[self.name] = cell(self.value.evaluate(frame))


@node
class Assign(Statement):
    place: Scalar | Element | Counter
    symbol: str
    value: Real | Integer

    def __str__(self):
        return f"{self.place} {self.symbol} {self.value};"

    def run(self, frame):
        place, value = self.place.locate(frame), self.value.evaluate(frame)
        if self.symbol != "=":
            old = place.load()
            value = (
                old + value if self.symbol == "+=" else old - value if self.symbol == "-=" else old * value
            )
        place.store(value)


@node
class DeclareUnion(Statement):
    """To the oracle, a tagged union is a scalar that may hold an integer."""

    name: str
    value: Real

    def __str__(self):
        return f"Number {self.name} = {{1, {{{self.value}}}}};"

    def run(self, frame):
        frame[self.name] = cell(self.value.evaluate(frame))


@node
class SetUnion(Statement):
    name: str
    value: Real | Integer

    def __str__(self):
        return f"set_{'real' if isinstance(self.value, Real) else 'whole'}(&{self.name}, {self.value});"

    def run(self, frame):
        frame[self.name].store(self.value.evaluate(frame))


@node
class DeclareRecord(Statement):
    """The members of a record are separate names to the oracle."""

    name: str
    count: Integer
    mass: Real
    link: Address

    def __str__(self):
        return (
            f"Record {self.name} = {{{self.count}, 0.5f, {self.mass}, {{0.1, 0.2, 0.3, 0.4}}, {self.link}}};"
        )

    def run(self, frame):
        frame[f"{self.name}.count"] = cell(self.count.evaluate(frame))
        frame[f"{self.name}.charge"] = cell(0.5)
        frame[f"{self.name}.mass"] = cell(self.mass.evaluate(frame))
        frame[f"{self.name}.state"] = Pointer([0.1, 0.2, 0.3, 0.4])
        frame[f"{self.name}.link"] = self.link.evaluate(frame)


@node
class CopyRecord(Statement):
    TEMPLATES = ("{0} = {1};", "{0} = relay({1});", "memmove(&{0}, &{1}, sizeof(Record));")

    template: str
    target: str
    source: str

    def __str__(self):
        return self.template.format(self.target, self.source)

    def run(self, frame):
        for member in ("count", "charge", "mass", "state"):
            frame[f"{self.target}.{member}"].cells[:] = frame[f"{self.source}.{member}"].cells
        frame[f"{self.target}.link"] = frame[f"{self.source}.link"]


# Memory


@node
class Storage:
    """How an array is made, grown and released."""

    make: str
    grow: str = ""
    release: str = ""
    initial: float | None = None


REALLOC = "{name} = ({type} *)realloc({name}, {length} * sizeof({type}));"
STACK = Storage("{type} {name}[{length}];")
VARIABLE_LENGTH = Storage("{type} {name}[opaque({length})];")
MALLOC = Storage("{type} *{name} = ({type} *)malloc({length} * sizeof({type}));", REALLOC, "free({name});")
CALLOC = Storage(
    "{type} *{name} = ({type} *)calloc({length}, sizeof({type}));", REALLOC, "free({name});", 0.0
)
NEW = Storage("{type} *{name} = new {type}[{length}];", release="delete[] {name};")
VECTOR = Storage(
    "std::vector<{type}> {name}({length});",
    "while ({name}.size() < {length}) {name}.push_back({name}.front());",
    initial=0.0,
)


@node
class WithArray(Statement):
    storage: Storage
    type: str
    name: str
    length: int
    body: Block

    def __str__(self):
        lines = (self.storage.make.format(**vars(self)), self.storage.release.format(**vars(self)))
        return braces(lines[0], self.body, *filter(None, lines[1:]))

    def run(self, frame):
        frame[self.name] = Pointer([self.storage.initial] * self.length)
        self.body.run(frame)


@node
class Grow(Statement):
    storage: Storage
    type: str
    name: str
    length: int

    def __str__(self):
        return self.storage.grow.format(**vars(self))

    def run(self, frame):
        old = frame[self.name].cells
        added = [old[0] if self.storage == VECTOR else None] * (self.length - len(old))
        frame[self.name] = Pointer(old + added)
        old.clear()  # so that a stale pointer is out of bounds


@node
class Point(Statement):
    """Declare a pointer, or with no type aim an old one elsewhere."""

    type: str
    name: str
    address: Address

    def __str__(self):
        return f"{self.type}{self.name} = {self.address};"

    def run(self, frame):
        frame[self.name] = self.address.evaluate(frame)


@node
class CopyMemory(Statement):
    function: str
    target: Address
    source: Address
    count: Integer

    def __str__(self):
        return f"{self.function}({self.target}, {self.source}, {self.count} * sizeof(double));"

    def run(self, frame):
        target, source, count = (each.evaluate(frame) for each in (self.target, self.source, self.count))
        overlap = target.cells is source.cells and abs(target.offset - source.offset) < count
        if overlap and self.function == "memcpy":
            raise Unfit("memcpy between overlapping ranges")
        for i, value in enumerate([(source + i).load() for i in range(count)]):
            (target + i).store(value)


@node
class ClearMemory(Statement):
    target: Address
    count: Integer

    def __str__(self):
        return f"memset({self.target}, 0, {self.count} * sizeof(double));"

    def run(self, frame):
        target = self.target.evaluate(frame)
        for i in range(self.count.evaluate(frame)):
            (target + i).store(0.0)


# Control flow


@node
class If(Statement):
    condition: Condition
    then: Block
    otherwise: Block = Block(())

    def __str__(self):
        return f"if {self.condition} {self.then}" + (
            f" else {self.otherwise}" * bool(self.otherwise.statements)
        )

    def run(self, frame):
        (self.then if self.condition.evaluate(frame) else self.otherwise).run(frame)


@node
class Switch(Statement):
    """The last case is the default. A case falls through unless it ends with a break."""

    selector: Integer
    cases: tuple[Block, ...]

    def __str__(self):
        labels = [*(f"case {i}" for i in range(len(self.cases) - 1)), "default"]
        cases = (f"{label}: {case}" for label, case in zip(labels, self.cases, strict=True))
        return f"switch ({self.selector}) {braces(*cases)}"

    def run(self, frame):
        with landing("break"):
            for case in self.cases[min(self.selector.evaluate(frame), len(self.cases) - 1) :]:
                case.run(frame)


@node
class For(Statement):
    """Count through `start`, `start + step`, ... below `stop`, or down from `stop - 1` to `start`."""

    name: str
    start: int
    stop: Integer
    step: int
    body: Block

    def __str__(self):
        i = self.name
        if self.step < 0:
            return f"for (int {i} = {self.stop} - 1; {i} >= {self.start}; {i} -= {-self.step}) {self.body}"
        return f"for (int {i} = {self.start}; {i} < {self.stop}; {i} += {self.step}) {self.body}"

    def run(self, frame):
        i = self.stop.evaluate(frame) - 1 if self.step < 0 else self.start
        with landing("break"):
            while i >= self.start if self.step < 0 else i < self.stop.evaluate(frame):
                frame[self.name] = cell(i)
                with landing("continue"):
                    self.body.run(frame)
                i += self.step


@node
class DoWhile(Statement):
    name: str
    limit: int
    condition: Condition
    body: Block

    def __str__(self):
        loop = f"do {self.body} while (++{self.name} < {self.limit} && {self.condition});"
        return braces(f"int {self.name} = 0;", loop)

    def run(self, frame):
        with landing("break"):
            for trip in range(self.limit):
                frame[self.name] = cell(trip)
                if trip and not self.condition.evaluate(frame):
                    break
                with landing("continue"):
                    self.body.run(frame)


@node
class TwoEntryLoop(Statement):
    """Irreducible control flow: a goto may enter the loop at its middle."""

    name: str
    trips: int
    skip_first: Condition
    first: Block
    second: Block

    def __str__(self):
        return braces(
            f"int {self.name} = 0;",
            f"if {self.skip_first} goto {self.name}_middle;",
            f"{self.name}_top: {self.first}",
            f"{self.name}_middle: {self.second}",
            f"if (++{self.name} < {self.trips}) goto {self.name}_top;",
        )

    def run(self, frame):
        for trip in range(self.trips):
            frame[self.name] = cell(trip)
            if trip or not self.skip_first.evaluate(frame):
                self.first.run(frame)
            self.second.run(frame)


@node
class Labelled(Statement):
    """A block that a goto may leave."""

    label: str
    body: Block

    def __str__(self):
        return f"{self.body}\n{self.label}:;"

    def run(self, frame):
        with landing(self.label):
            self.body.run(frame)


@node
class Leave(Statement):
    """A break, continue or goto; or, with a value, a return or throw."""

    target: str
    value: Real | None = None

    def __str__(self):
        if self.value:
            return f"throw Thrown{{{self.value}}};" if self.target == "throw" else f"return {self.value};"
        return f"{self.target};" if self.target in ("break", "continue") else f"goto {self.target};"

    def run(self, frame):
        raise Jump(self.target, self.value and self.value.evaluate(frame))


@node
class Try(Statement):
    body: Block
    name: str
    handler: Block

    def __str__(self):
        return f"try {self.body} catch (Thrown {self.name}) {self.handler}"

    def run(self, frame):
        try:
            self.body.run(frame)
        except Jump as jump:
            if jump.target != "throw":
                raise
            frame[f"{self.name}.value"] = cell(jump.value)
            self.handler.run(frame)


# Calls


@node
class Function:
    """Every function but the differentiated one has this signature, so any can stand in for another."""

    qualifiers: str
    name: str
    body: Block

    def __str__(self):
        return f"{self.qualifiers}double {self.name}(double *p, const double *q, double s, int n) {self.body}"


@node
class Call(Statement):
    """Call the first function if the condition holds, or else the second."""

    DIRECT = "{first}({p}, {q}, {s}, {n})"
    SELECTED = "({condition} ? {first} : {second})({p}, {q}, {s}, {n})"
    THROUGH_MEMORY = "choose({condition}, {first}, {second})({p}, {q}, {s}, {n})"
    VIRTUAL = "make_stage<{first}, {second}>({condition}, {s})->apply({p}, {q}, {n})"

    template: str
    result: str
    condition: Condition
    first: str
    second: str
    p: Address
    q: Address
    s: Real
    n: Integer

    def __str__(self):
        return f"{self.result} += {self.template.format(**vars(self))};"

    def run(self, frame):
        name = self.first if self.template == self.DIRECT or self.condition.evaluate(frame) else self.second
        if name not in frame.machine.functions:
            raise Unfit(f"{name} is not defined")
        p, q, s, n = (argument.evaluate(frame) for argument in (self.p, self.q, self.s, self.n))
        callee = Frame(frame.machine, {"p": p, "q": q, "s": cell(s), "n": cell(n)})
        value = value_returned(frame.machine.functions[name].body, callee)
        frame[self.result].store(frame[self.result].load() + value)


@node
class Lambda(Statement):
    """It captures by reference, and names are unique, so its body runs in the frame that made it."""

    type: str
    name: str
    parameter: str
    body: Block

    def __str__(self):
        return f"{self.type} {self.name} = [&](double {self.parameter}) -> double {self.body};"

    def run(self, frame):
        frame[self.name] = self


@node
class CallLambda(Statement):
    result: str
    name: str
    argument: Real

    def __str__(self):
        return f"{self.result} += {self.name}({self.argument});"

    def run(self, frame):
        closure = frame[self.name]
        frame[closure.parameter] = cell(self.argument.evaluate(frame))
        value = value_returned(closure.body, frame)
        frame[self.result].store(frame[self.result].load() + value)
