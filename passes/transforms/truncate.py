"""Truncation: runs a function's arithmetic in a narrower float format, through a runtime that the user links.

    %y = fadd double %a, %b    =>    %y = call double @__enzyme_fprt_64_52_binop_fadd(%a, %b, 8, 23, 2)

Functions are copied as they were written, since the optimiser would fold and reorder in full precision.
"""

import re

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder
from enzympy.ir.constants import poison
from enzympy.ir.module import Module, rename_symbols
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Constant, Function, Instruction, Symbol, Value
from enzympy.options import Options
from enzympy.passes import linking
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.registered.registrations import Registrations
from enzympy.passes.transforms.truncated_arithmetic import TruncatedArithmetic
from enzympy.runtime.fprt import Format, Scope, Truncation, is_runtime
from enzympy.runtime.helpers import fail_if

_FUNCTION = re.compile("__enzyme_truncate_(op|mem)_func")
_VALUE = re.compile("__enzyme_(truncate|expand)_mem_value")
_PAIR = re.compile(r"(\d{1,9}(?:-\d{1,9})?)to(\d{1,9}(?:-\d{1,9})?)", re.ASCII)


def lower(text: str, options: Options, insist: bool) -> str:
    if not _FUNCTION.search(text) and not _VALUE.search(text):
        return text
    module = Module(text)
    hosts = entry_calls.replace_all(module, _VALUE, _convert_value)
    copies: dict[Truncation, _Copies] = {}

    def lower_call(b: Builder, call: Instruction) -> Value:
        function = entry_calls.function_to_transform(module, call, 0)
        truncation = _truncation_of(
            module, call, Scope.MEMORY if "_mem_func" in call.callee else Scope.OPERATIONS
        )
        if call.type not in (PTR, VOID):
            hint = "declare it to return a pointer"
            raise Refusal(f"@{call.callee} is declared to return {call.type}", at=call, hint=hint)
        options.progress(f"truncating @{function.name}")
        return copies.setdefault(truncation, _Copies(module, truncation)).make(function.name)

    hosts += entry_calls.replace_all(module, _FUNCTION, lower_call, insist)
    return str(module) if hosts else text


def _truncation_of(module: Module, call: Instruction, scope: Scope) -> Truncation:
    given = [tracing.constant_of(module, operand) for operand in call.arguments[1:]]
    numbers = [number for number in given if number is not None]
    if len(given) not in (2, 3) or numbers != given:
        hint = "after the first operand, pass two widths, or a width, an exponent size and a significand size"
        raise Refusal(f"the formats of @{call.callee} are not two or three constants", at=call, hint=hint)
    return Truncation.between(Format.of(numbers[0]), Format.of(*numbers[1:]), scope)


def _convert_value(b: Builder, call: Instruction) -> Value:
    truncation = _truncation_of(b.module, call, Scope.MEMORY)
    value, type_ = call.operands[0], truncation.type
    if value.type is not type_ or call.type not in (type_, VOID):
        hint = f"declare it to take and to return {type_}"
        raise Refusal(f"@{call.callee} converts {type_}, but is not declared so", at=call, hint=hint)
    result = truncation.convert(b, "get" if "expand_mem_value" in call.callee else "new", value)
    return poison(VOID) if call.type is VOID else result


class _Copies:
    """The truncated copies of functions. They call each other."""

    def __init__(self, module: Module, truncation: Truncation) -> None:
        self.module, self.truncation = module, truncation
        self.registrations = Registrations(module)
        self.names: dict[str, str] = {}
        self.pending: list[str] = []

    def make(self, name: str) -> Value:
        copy = self._copy_of(name)
        while self.pending:
            function = self.module.function(self.pending.pop())
            for call in function.instructions():
                if call.is_call:
                    self._redirect(call)
            TruncatedArithmetic(self.module, self.truncation).rewrite(function)
            _define_copy(self.module, function, self.names[function.name])
        return copy

    def _copy_of(self, name: str) -> Value:
        if name not in self.names:
            self.names[name] = self.module.fresh_name(f"{name}.{self.truncation.label}")
            # Stands in until the copy is made, so that it counts as having a body.
            self.module.symbols[self.names[name]] = self.module.symbols[name]
            self.pending.append(name)
        return symbol(self.names[name], PTR)

    def _truncated(self, value: Value, inside: Function) -> Value:
        """The copy of the function that a constant names, also through an alias. Else the value itself."""
        names = tracing.functions_of(self.module, value, inside) if isinstance(value, Symbol) else None
        return self._copy_of(names[0]) if names and _is_users(self.module, names[0]) else value

    def _redirect(self, call: Instruction) -> None:
        callee, function = call.operands[-1], call.block.function
        if isinstance(callee, Constant) and not self.module.has_body(call.callee):
            # Outside code calls back, as `qsort` and OpenMP do.
            call.set_operands(self._truncated(operand, function) for operand in call.operands)
        elif isinstance(callee, Constant):
            call.set_operand(-1, self._truncated(callee, function))
        else:
            self._dispatch(Builder(self.module, call.block, call), call, callee)

    def _dispatch(self, b: Builder, call: Instruction, pointer: Value) -> None:
        """Function pointers keep their values, and an indirect call looks up the copy."""
        signature = [value.type for value in (call, *call.arguments)]
        failure = (
            f"in {call.block.function.name}: an indirect call leads to a function that cannot be truncated"
        )
        for name in self.registrations.address_taken:
            target = self.module.declaration(name)
            fits = [target.result, *(p.type for p in target.parameters)] == signature or target.variadic
            if fits and _is_users(self.module, name) and name not in self.names.values():
                chosen = b.compare("eq", pointer, symbol(name, PTR))
                if entry_calls.pending_request(self.module, name):
                    fail_if(b, chosen, failure)
                else:
                    call.set_operand(-1, b.select(chosen, self._copy_of(name), call.operands[-1]))
        if self.truncation.scope is Scope.MEMORY and any(map(self.truncation.applies_to, signature)):
            fail_if(b, b.compare("eq", call.operands[-1], pointer), failure)  # It would be given handles.


def _is_users(module: Module, name: str) -> bool:
    return module.has_body(name) and not is_runtime(name)


def _define_copy(module: Module, function: Function, name: str) -> None:
    """A copy loses its debug information, which cannot be shared, and keeps what it was registered as."""
    holders: list[Function | Instruction] = [function, *function.instructions()]
    marks = {each: each.metadata.copy() for each in holders}
    linking.strip_metadata(function)
    for each, metadata in marks.items():
        each.metadata |= {kind: node for kind, node in metadata.items() if kind.startswith("enzyme_")}
    function.name, function.prefix = name, attributes.relinked(function.prefix, "internal")
    function.suffix = attributes.without(function, "")
    module.define(function)
    module.symbols[name] = entry_calls.without_memory_promises(module.symbols[name])


def parse_truncations(pairs: str) -> list[Truncation]:
    """The value of `-enzyme-truncate-all`."""
    truncations = []
    for pair in filter(None, map(str.strip, pairs.split(";"))):
        if not (found := _PAIR.fullmatch(pair)):
            raise EnzympyError(
                f"cannot read `{pair}` in -enzyme-truncate-all", hint='write it like "64to32;32to5-10"'
            )
        source, target = (Format.of(*map(int, side.split("-"))) for side in found.groups())
        truncations.append(Truncation.between(source, target, Scope.MODULE))
    return truncations


def truncate_module(text: str, truncations: list[Truncation]) -> str:
    if not truncations:
        return text
    module = Module(text)
    names = [name for name in module.symbols if _is_users(module, name)]
    _keep_runtime_exact(module)
    for name in names:
        function = module.function(name)
        for truncation in truncations:
            TruncatedArithmetic(module, truncation).rewrite(function)
        module.define(function)
    entry_calls.forget_memory_promises(module)
    return str(module)


def _keep_runtime_exact(module: Module) -> None:
    """The runtime gets copies of the functions that it calls, or it would call itself without end."""
    runtime = [name for name in module.symbols if module.has_body(name) and is_runtime(name)]
    reached = module.reachable(runtime, lambda name: module.symbols[name] * module.has_body(name))
    copies = {
        name: module.fresh_name("enzympy.fprt.exact." + name) for name in reached if _is_users(module, name)
    }
    for name, copy in copies.items():
        _define_copy(module, module.function(name), copy)
    for name in (*runtime, *copies.values()):
        module.symbols[name] = rename_symbols(module.symbols[name], copies)
