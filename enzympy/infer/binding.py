"""Gives a model its data: the variables that it leaves undefined, and its parameters, each by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.infer.data import as_array
from enzympy.infer.trial import Extent, Trial
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, PTR, VOID, ArrayType, Type
from enzympy.ir.values import Constant, Instruction, Parameter, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.generative.flattening import consumers
from enzympy.passes.generative.versions import outline
from enzympy.passes.locations import Refusal
from enzympy.passes.source_names import demangled
from enzympy.passes.trace import SHAPE
from enzympy.runtime.inference.code import Code

_DTYPES: dict[Type, np.dtype[Any]] = {
    type_: np.dtype(code)
    for type_, code in {
        DOUBLE: "f8",
        FLOAT: "f4",
        I1: "i1",
        I8: "i1",
        I16: "i2",
        I32: "i4",
        I64: "i8",
    }.items()
}


class _Shaped(NamedTuple):
    element: Type
    values: NDArray[Any]


class Binder:
    def __init__(self, module: Module, data: Mapping[str, Any]) -> None:
        self.module, self._data = module, data
        self.arrays: dict[str, NDArray[Any]] = {}
        """The memory of the symbols that the module now imports."""
        self.extents: dict[str, Extent] = {}
        self._unshaped: dict[str, str] = {}
        """By symbol, the names of the arrays whose extents the model does not state."""
        self._blank: dict[str, str] = {}
        """The same for variables without a value, which the data lacks and the model may fill."""
        self.unused = dict.fromkeys(data)
        self._shaped: dict[str, _Shaped] = {}
        entry_calls.replace_all(module, SHAPE, self._check_shape)
        for name in [name for name in module.symbols if not module.is_function(name)]:
            self._bind_variable(name)

    def finish(self, trial: Trial) -> None:
        """Bind what only the uses in the whole model can explain."""
        initialisers = self.module.reachable(["llvm.global_ctors"], self.module.symbols.__getitem__)
        for symbol_name, name in self._blank.items():
            if trial.only_reads(symbol_name) and symbol_name not in initialisers:
                self._require(name)
        for symbol_name, name in self._unshaped.items():
            known = self.extents.get(symbol_name)
            element = known.element if known else trial.element_of(symbol_name)
            if not (element in _DTYPES and trial.sees_all_of(symbol_name)):
                raise EnzympyError(
                    f"the model does not show the length and the type of `{name}`",
                    hint=f"start it with SHAPE({name}, N), or SHAPE({name}, rows, columns)",
                )
            if not known:
                self._provide(symbol_name, name, self._take(name, element), element, "global")

    def _require(self, name: str) -> None:
        if name not in self._data:
            hint = did_you_mean(name, self._data) or (
                "add it" if self._data else "give it in a JSON file, with --data"
            )
            raise EnzympyError(f"the model needs `{name}`, which the data lacks", hint=hint)

    def _take(self, name: str, element: Type, is_unsigned: bool = False) -> NDArray[Any]:
        self._require(name)
        if element not in _DTYPES:
            raise EnzympyError(
                f"`{name}` has the type {element}", hint="data are integers, floats and doubles"
            )
        self.unused.pop(name, None)
        return as_array(
            name, self._data[name], np.dtype(f"u{element.size}") if is_unsigned else _DTYPES[element]
        )

    def _check_shape(self, b: Builder, call: Instruction) -> Value:
        """The extents may be computed, so they are compared when the model runs."""
        label, *facts = call.arguments
        name = (tracing.string_of(self.module, tracing.origins(label)[0]) or "").lstrip("*")
        size, kind = [*(tracing.constant_of(self.module, each) for each in facts[:2]), None, None][:2]
        if not (name and size and facts[2:] and all(each.type.is_integer for each in facts)):
            raise Refusal(
                "SHAPE needs an array and then integers", at=call, hint="write it as in SHAPE(x, N, K)"
            )
        element = types.integer(8 * size) if kind else {4: FLOAT, 8: DOUBLE}.get(size, types.FP80)
        values = self._take(name, element, is_unsigned=kind == 2)
        self._shaped[name] = _Shaped(element, values)
        # An empty array does not show its inner extents.
        shown = facts[2:][: values.ndim] if values.size == 0 else facts[2:]
        if values.ndim != len(shown):
            raise _misfit(name, values, f"needs {len(shown)} dimension" + "s" * (len(shown) > 1))

        def compare(c: Code, extents: list[Value]) -> None:
            wanted = [c.convert(c.term(each), I64) for each in extents]
            for extent, given in zip(wanted, values.shape, strict=True):
                message = f"`%s` has {_described(values.shape)} in the data, but the model needs "
                c.fail_if(
                    ~extent.equals(given), f"{message}[{', '.join(['%ld'] * len(wanted))}]", name, *wanted
                )

        outline(b, "check.shape", VOID, shown, lambda c, extents: compare(c, list(extents)))
        return poison(call.type)

    def _scalar(self, name: str, type_: Type) -> Constant:
        value = self._take(name, type_)
        if value.shape:
            raise _misfit(name, value, "needs a single number")
        return number(type_, value.item())

    def _new_symbol(self, name: str, is_shaped: bool) -> str:
        imported = self.module.fresh_name("enzympy.data")
        self.module.symbols[imported] = f"@{imported} = external global [0 x i8]"
        if not is_shaped:
            self._require(name)
            self._unshaped[imported] = name
        return imported

    def _provide(
        self, imported: str, name: str, values: NDArray[Any], element: Type, kind: str, room: int = 0
    ) -> None:
        count = max(values.size, room)
        self.extents[imported] = Extent(name, element, count, imported in self._unshaped)
        self.arrays[imported] = array = np.zeros(max(count, 1), values.dtype)
        array[: values.size] = values.ravel()
        self.module.symbols[imported] = f"@{imported} = external {kind} {types.array(array.size, element)}"

    def _bind_variable(self, symbol_name: str) -> None:
        module, variable = self.module, self.module.variable(symbol_name)
        name, extents, element = demangled(symbol_name).rpartition("::")[2], list[int](), variable.type
        while isinstance(element, ArrayType):
            extents, element = [*extents, element.count], element.element
        if name not in self._data and name not in self._shaped:
            is_ours = name.startswith(("_", ".", "enzym", "llvm.")) or "private" in variable.prefix
            if is_ours or element not in _DTYPES:
                return
            if variable.content:
                if variable.kind != "constant" and _is_zero(variable.content):
                    if self._is_only_read(symbol_name):
                        self._require(name)
                    self._blank[symbol_name] = name
                return
        if variable.content and variable.kind == "constant":
            hint = "declare it `extern` without a value, or take it out of the data"
            raise EnzympyError(f"`{name}` is in the data, but is a constant of the model", hint=hint)
        kind = "constant" if variable.kind == "constant" or self._is_only_read(symbol_name) else "global"
        if not extents:
            value = self.argument(Parameter(element, name))
            module.symbols[symbol_name] = f"{symbol(symbol_name, PTR).text} = internal {kind} {value!r}"
            return
        room = int(np.prod(extents))
        values = self._shaped[name].values if name in self._shaped else self._take(name, element)
        if name in self._shaped and (0 < room < values.size or values.shape[1:] != tuple(extents[1:]) != ()):
            raise _misfit(name, values, f"has room for {extents}")
        wanted = (extents[0] or len(np.atleast_1d(values)), *extents[1:])
        if name not in self._shaped and values.shape != wanted and (room or extents[1:]):
            raise _misfit(name, values, f"needs {list(wanted)}")
        imported = self._new_symbol(name, is_shaped=bool(room) or name in self._shaped)
        self._provide(imported, name, values, element, kind, room)
        renames = {symbol_name: imported}
        del module.symbols[symbol_name]
        for user, text in module.symbols.items():
            module.symbols[user] = rename_symbols(text, renames) if symbol_name in text else text
        module.metadata = {node: rename_symbols(body, renames) for node, body in module.metadata.items()}

    def _is_only_read(self, name: str) -> bool:
        module, spelled = self.module, symbol(name, PTR).text
        for user, text in module.symbols.items():
            if user == name or spelled not in text or name not in references(text):
                continue
            if not module.has_body(user):
                return False
            for each in module.function(user).instructions():
                if any(
                    isinstance(operand, Constant) and name in references(operand.text)
                    for operand in each.operands
                ):
                    uses = [use for use, _ in consumers(each)] if each.opcode == "getelementptr" else [each]
                    if any(use.opcode != "load" for use in uses):
                        return False
        return True

    def argument(self, parameter: Parameter) -> Value:
        if not parameter.name or parameter.name.isdigit():
            raise EnzympyError(
                "the model has parameters, but the IR does not name them",
                hint="compile with -fno-discard-value-names, or pass the source file itself",
            )
        if parameter.type is not PTR:
            return self._scalar(parameter.name, parameter.type)
        shaped = self._shaped.get(parameter.name)
        imported = self._new_symbol(parameter.name, is_shaped=bool(shaped))
        if shaped:
            self._provide(imported, parameter.name, shaped.values, shaped.element, "global")
        return symbol(imported, PTR)


def _described(shape: tuple[int, ...]) -> str:
    return f"the shape {list(shape)}" if shape else "a single number"


def _misfit(name: str, values: NDArray[Any], need: str) -> EnzympyError:
    return EnzympyError(f"`{name}` has {_described(values.shape)} in the data, but the model {need}")


def _is_zero(initializer: str) -> bool:
    return initializer in ("zeroinitializer", "0", "0.000000e+00")
