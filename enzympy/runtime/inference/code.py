"""Lets a run-time function be written as a Python function, whose annotations give its type.

    @routine
    def halve(c: Code, point: Point) -> None:
        with c.if_(point.x > 1):
            point.x /= 2

`halve(c, point)` then emits a call, and the definition if the module lacks it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar, cast, get_args

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Function, Parameter, Value
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import PREFIX, helper, text

Int = Annotated[Term, I64]
Real = Annotated[Term, DOUBLE]
Flag = Annotated[Term, I1]
Pointer = Annotated[Term, PTR]
Argument = Term | Value | float | str | None
"""A string stands for a constant C string, and None for null."""

LINE = 64
"""Bytes in a line of the processor's cache."""

T = TypeVar("T", bound=Term)
R = TypeVar("R", bound=Term | None)


class Code(Builder):
    @classmethod
    def continuing(cls, b: Builder) -> "Code":
        return cls(b.module, b.block, b.before)

    def term(self, argument: Argument, type_: Type | None = None) -> Term:
        if isinstance(argument, Term | Value):
            return Term(self, argument.value if isinstance(argument, Term) else argument)
        if isinstance(argument, str):
            return Term(self, text(self.module, argument))
        natural = PTR if argument is None else DOUBLE if isinstance(argument, float) else I64
        return Term(self, number(type_ or natural, argument or 0))

    def convert(self, term: Term, type_: Type) -> Term:
        """A number as another type, as C would convert it."""
        given = term.value.type
        if given is type_:
            return term
        if given.is_float == type_.is_float:
            return self.term(self.resize(term.value, type_, signed=given is not I1))
        opcode = "fptosi" if given.is_float else "uitofp" if given is I1 else "sitofp"
        return self.term(self.cast(opcode, term.value, type_))

    def apply(self, opcode: str, left: Term, right: Term | int) -> Term:
        return self.term(self.binary(opcode, left.value, left.lift(right)))

    def choose(self, condition: Term, yes: Argument, no: Argument) -> Term:
        return self.term(self.select(condition.value, self.term(yes).value, self.term(no).value))

    def invoke(self, callee: str | Term, result: Type, *arguments: Argument, fixed: int = 0) -> Term:
        """Call a library function or a pointer. A variadic function has `fixed` parameters."""
        values = [self.term(argument).value for argument in arguments]
        if isinstance(callee, str) and fixed and callee not in self.module.symbols:
            declaration = Function(callee, result, [Parameter(value.type) for value in values[:fixed]])
            declaration.variadic = True
            self.module.define(declaration)
        call = self.call(callee if isinstance(callee, str) else callee.value, result, *values)
        call.signature = f"({', '.join(value.type.text for value in values[:fixed])}, ...)" if fixed else ""
        return self.term(call)

    def allocate(self, size: Term | int) -> Term:
        """Bytes that are zero."""
        return _allocate(self, size)

    def aligned(self, block: Term) -> Term:
        """The first address in it that starts a line."""
        return self.term(self.index(block.value, ((0 - self.term(self.bits(block.value))) & LINE - 1).value))

    def free(self, *blocks: Term) -> None:
        for block in blocks:
            self.invoke("free", VOID, block)

    def same_text(self, first: Argument, second: Argument) -> Term:
        return self.invoke("strcmp", I32, first, second).equals(0)

    def fail(self, format_: str, *arguments: Argument) -> None:
        """Stop the program. What follows "; " in the message is the remedy."""
        self.invoke("dprintf", I32, self.term(2, I32), f"enzympy: {format_}\n", *arguments, fixed=2)
        self.call("exit", VOID, number(I32, 1), suffix="noreturn")
        self.emit("unreachable", VOID)

    def fail_if(self, condition: Term, format_: str, *arguments: Argument) -> None:
        with self.when(condition.value, unlikely=True):
            self.fail(format_, *arguments)

    def if_(self, condition: Term) -> AbstractContextManager[None]:
        return self.when(condition.value)

    def return_if(self, condition: Term, result: Argument = None) -> None:
        with self.if_(condition):
            self.give(result)

    def give(self, result: Argument = None) -> None:
        type_ = self.block.function.result
        if not (self.block.last and self.block.last.opcode == "unreachable"):
            self.ret(None if type_ is VOID else self.term(result, type_).value)

    @contextmanager
    def each(self, count: Term | int) -> Iterator[Term]:
        with self.repeat(self.term(count).value) as index:
            yield self.term(index)

    @contextmanager
    def while_(self, condition: Callable[[], Term]) -> Iterator[None]:
        with self.forever() as done:
            self.leave_if((~condition()).value, done)
            yield


class Variable:
    """A local that can be assigned to."""

    def __init__(self, c: Code, initial: Argument) -> None:
        first = c.term(initial).value
        self._code, self._type, self._slot = c, first.type, c.local(first.type)
        c.store(first, self._slot)

    @property
    def now(self) -> Term:
        return self._code.term(self._code.load(self._type, self._slot))

    @now.setter
    def now(self, value: Argument) -> None:
        self._code.store(self._code.term(value, self._type).value, self._slot)


class Reference(Term):
    """A pointer that knows what it points to."""

    builder: Code

    @classmethod
    def at(cls, pointer: Term) -> Self:
        return cls(pointer.builder, pointer.value)

    @property
    def is_null(self) -> Term:
        return self.equals(0)


class Array(Reference):
    element: ClassVar[Type]

    def after(self, count: Term | int) -> Self:
        c = self.builder
        return type(self)(c, c.index(self.value, c.term(count).value, self.element, "inbounds"))

    def __getitem__(self, index: Term | int) -> Term:
        return self.builder.term(self.builder.load(self.element, self.after(index).value))

    def __setitem__(self, index: Term | int, value: Argument) -> None:
        self.builder.store(self.builder.term(value, self.element).value, self.after(index).value)


class Reals(Array):
    element = DOUBLE


class Pointers(Array):
    element = PTR


class Text(Array):
    element = types.I8


class Record(Reference):
    """A struct of `Field`s, each eight bytes long, in the order of their declaration."""

    bytes: ClassVar[int] = 0

    @classmethod
    def new(cls, c: Code) -> Self:
        return cls.at(c.allocate(cls.bytes))

    @classmethod
    def on_stack(cls, c: Code) -> Self:
        slot = c.local(types.array(cls.bytes // 8, I64))
        c.clear(slot, cls.bytes)
        return cls(c, slot)

    def address_of(self, name: str) -> Term:
        described: Field[Term] = vars(type(self))[name]
        return described.address(self)


class Field(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self.kind = kind

    def __set_name__(self, owner: type[Record], name: str) -> None:
        self.offset = owner.bytes
        owner.bytes += 8

    def address(self, record: Record) -> Term:
        return record.builder.term(record.builder.index(record.value, self.offset))

    def __get__(self, record: Record, owner: type) -> T:
        c = record.builder
        return cast(T, _wrap(self.kind, c, c.load(_type_of(self.kind), self.address(record).value)))

    def __set__(self, record: Record, value: Argument) -> None:
        c = record.builder
        c.store(c.term(value, _type_of(self.kind)).value, self.address(record).value)


def field(kind: Any) -> Field[Term]:
    """A field of one of the kinds `Int`, `Real`, `Flag` and `Pointer`."""
    return Field(kind)


def _type_of(kind: Any) -> Type:
    return VOID if kind is None else PTR if isinstance(kind, type) else cast(Type, get_args(kind)[1])


def _wrap(kind: Any, c: Code, value: Value) -> Term:
    return cast(Term, (kind if isinstance(kind, type) else Term)(c, value))


class Routine(Generic[R]):
    def __init__(self, body: Callable[..., R]) -> None:
        self.body = body
        self.name = f"{body.__module__.rpartition('.')[2]}.{body.__name__.lstrip('_')}"
        _, *self.kinds, self.result = body.__annotations__.values()
        self.parameters = [_type_of(kind) for kind in self.kinds]

    def __call__(self, c: Code, *arguments: Argument) -> R:
        values = [c.term(each, type_).value for each, type_ in zip(arguments, self.parameters, strict=True)]
        assert [value.type for value in values] == self.parameters, self.name
        name = PREFIX + self.name if c.block.function.name == PREFIX + self.name else self._define(c)
        return cast(R, _wrap(self.result, c, c.call(symbol(name, PTR), _type_of(self.result), *values)))

    def _define(self, outer: Code) -> str:
        with helper(outer.module, self.name, _type_of(self.result), self.parameters, "") as made:
            if made.builder:
                c = Code.continuing(made.builder)
                arguments = (
                    _wrap(kind, c, each) for kind, each in zip(self.kinds, made.parameters, strict=True)
                )
                c.give(self.body(c, *arguments))
        return made.name

    def address(self, c: Code) -> Term:
        return c.term(symbol(self._define(c), PTR))


routine = Routine


@routine
def _allocate(c: Code, size: Int) -> Pointer:
    block = c.invoke("calloc", PTR, size + 1, 1)
    c.fail_if(block.equals(0), "out of memory")
    return block
