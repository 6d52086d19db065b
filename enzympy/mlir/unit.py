"""The module that is being built, and the functions in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.ir import types
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.llvm.optimize import KEEPS_LOADS
from enzympy.mlir.arrays import Item
from enzympy.mlir.emitter import Emitter
from enzympy.mlir.kinds import Kind, Tensor, join_all, parts_of, split_all
from enzympy.mlir.source import Source
from enzympy.mlir.syntax.parser import Op


def escaped(data: bytes) -> str:
    return "".join(chr(n) if 32 <= n < 127 and n not in b'"\\' else f"\\{n:02X}" for n in data)


def bundle_type(parts: Sequence[Type]) -> Type:
    """What a function with these results returns."""
    return parts[0] if len(parts) == 1 else types.struct(*parts) if parts else VOID


def bundle(b: Emitter, parts: Sequence[Value]) -> Value | None:
    return b.pack(bundle_type([part.type for part in parts]), parts) if parts[1:] else next(iter(parts), None)


def unbundle(b: Emitter, whole: Value, count: int) -> list[Value]:
    return [whole] if count == 1 else [b.extract(whole, number) for number in range(count)]


@dataclass(frozen=True)
class Callee:
    """A function that takes and returns the parts of its values.

    It only reads the tensors that it is given, and its caller owns those that it returns.
    """

    name: str
    """As the user knows it."""
    symbol: str
    inputs: tuple[Kind, ...]
    outputs: tuple[Kind, ...]
    names: tuple[str, ...] = ()
    """Of the first inputs, for reports."""
    passed_on: dict[int, int] = field(default_factory=dict)
    """The parts of the results that are parts of the arguments, as sizes usually are."""

    def call(self, b: Emitter, arguments: Sequence[Item]) -> list[Item]:
        result = bundle_type(parts_of(self.outputs))
        call = b.call(symbol(self.symbol, PTR), result, *split_all(self.inputs, arguments))
        return join_all(b, self.outputs, self.parts_in(b, call, arguments))

    def parts_in(self, b: Emitter, returned: Value, arguments: Sequence[Item]) -> list[Value]:
        given, parts = split_all(self.inputs, arguments), unbundle(b, returned, len(parts_of(self.outputs)))
        return [given[self.passed_on[n]] if n in self.passed_on else part for n, part in enumerate(parts)]


Fill = Callable[[Emitter, list[Item]], Sequence[Item]]
"""Emits a body, from its arguments to its results."""


class Unit:
    def __init__(self, source: Source, processor: str = "") -> None:
        """`processor` holds the attributes that say what to compile for."""
        self.source, self.processor, self.module = source, processor, Module()
        self.callees: dict[str, Callee] = {}
        self.definitions: dict[str, Op] = {}
        self.place = (1, 1)
        """Of the operation at hand."""
        node = self.module.node
        path = escaped(source.name.encode(errors="surrogateescape"))
        self._file = node(f'!DIFile(filename: "{path}", directory: "")')
        self._unit = node(
            f"distinct !DICompileUnit(language: DW_LANG_C, file: {self._file}, emissionKind: LineTablesOnly)"
        )
        version = node('!{i32 2, !"Debug Info Version", i32 3}')
        self.module.named_metadata |= {
            "!llvm.dbg.cu": f"!{{{self._unit}}}",
            "!llvm.module.flags": f"!{{{version}}}",
        }

    @contextmanager
    def errors_at(self, op: Op) -> Iterator[None]:
        outer, self.place = self.place, self.source.line_and_column(op.position)
        try:
            yield
        except EnzympyError as error:
            raise self.source.located(error, op.position) from None
        except (LookupError, TypeError, ValueError) as error:  # The generic syntax allows any attributes.
            malformed = EnzympyError(
                f"`{op.name}` is malformed", hint="mlir-opt can say what is wrong with it"
            )
            raise self.source.located(malformed, op.position) from error
        self.place = outer

    def callee(self, name: str) -> Callee:
        if name not in self.callees:
            raise EnzympyError(f"there is no function @{name}", hint=did_you_mean(name, self.callees))
        return self.callees[name]

    def reserve(self, wish: str) -> str:
        name = self.module.fresh_name(wish)
        self.module.symbols[name] = ""
        return name

    @contextmanager
    def function(
        self, symbol: str, name: str, result: Type, parameters: Sequence[Type], linkage: str = "internal"
    ) -> Iterator[Emitter]:
        """Errors will call it `name`."""
        function = Function(symbol, result, map(Parameter, parameters), linkage)
        function.suffix = f"nounwind {KEEPS_LOADS} {self.processor}".strip()
        function.metadata["dbg"] = self.module.node(
            f'distinct !DISubprogram(name: "{name}", linkageName: "{symbol}", file: {self._file}, '
            f"line: {self.place[0]}, unit: {self._unit}, type: !DISubroutineType(types: !{{}}), "
            "spFlags: DISPFlagDefinition)"
        )
        yield Emitter(self.module, function, self.source.name, self.place)
        self.module.define(function)

    def define(self, callee: Callee, fill: Fill, linkage: str = "internal", marks: str = "") -> Callee:
        result = bundle_type(parts_of(callee.outputs))
        with self.function(callee.symbol, callee.name, result, parts_of(callee.inputs), linkage) as b:
            b.function.suffix += marks and f" {marks}"
            arguments = join_all(b, callee.inputs, b.function.parameters)
            for kind, argument in zip(callee.inputs, arguments, strict=True):
                if isinstance(kind, Tensor):
                    promise_no_alias(kind, argument)
            for kind, argument, name in zip(callee.inputs, arguments, callee.names, strict=False):
                for number, part in enumerate(kind.split(argument)):
                    part.name = f"{name}.{number}" if number else name
            parts = split_all(callee.outputs, fill(b, arguments))
            for position, part in enumerate(parts if linkage == "internal" else ()):
                if part.type is I64 and isinstance(source := _only_source(part), Parameter):
                    callee.passed_on[position] = b.function.parameters.index(source)
            b.ret(bundle(b, parts))
        return callee

    def derive(
        self,
        base: Callee,
        role: str,
        inputs: Sequence[Kind],
        outputs: Sequence[Kind],
        fill: Fill,
        names: tuple[str, ...] = (),
    ) -> Callee:
        """Define a function that is made from `base`."""
        callee = Callee(base.name, self.reserve(f"{base.name}.{role}"), tuple(inputs), tuple(outputs), names)
        return self.define(callee, fill)


def _only_source(value: Value) -> Value | None:
    """What a value is on every path."""
    seen, pending, sources = {value}, [value], []
    for each in pending:
        if isinstance(each, Instruction) and each.opcode == "phi":
            pending += [operand for operand in dict.fromkeys(each.operands) if operand not in seen]
            seen.update(each.operands)
        else:
            sources.append(each)
    return sources[0] if len(sources) == 1 else None


def promise_no_alias(kind: Kind, argument: Item) -> None:
    if isinstance(parameter := kind.split(argument)[0], Parameter) and parameter.type is PTR:
        parameter.attributes = "noalias"
