"""Compiles functions of one module, one at a time, into this process.

Each gets a unit of its own, with private copies of what it calls, so that LLVM is free to inline. Only
what has an identity is shared between the units: variables, and functions whose address is taken.
"""

import os
import re
from collections.abc import Sequence

from enzympy.api import gates
from enzympy.diagnostics import EnzympyError
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.values import Symbol, quoted
from enzympy.llvm import jit
from enzympy.llvm.host import for_host_processor
from enzympy.llvm.optimize import optimize, optimize_derivatives
from enzympy.options import Options
from enzympy.passes.calls import small_calls
from enzympy.passes.preparation import attributes
from enzympy.passes.registered.registrations import Registrations
from enzympy.runtime.helpers import PREFIX

_CONSTRUCTORS = "llvm.global_ctors"
_PARKED = PREFIX + "tape.parked"
_parked: dict[str, int] = {}
"""The memory that a tape leaves for the next one is kept once for the process, not for each module."""
_units: list[object] = []
"""Like extension modules, units are never unloaded: anything may still point into them."""


class Linker:
    def __init__(self, module: Module, libraries: Sequence[str]) -> None:
        if isinstance(libraries, str):
            raise TypeError("libraries must be a list")
        jit.load_libraries([os.fspath(each) for each in libraries])
        variables = {name for name in module.symbols if not module.is_function(name)}
        self._shared = variables | set(Registrations(module).address_taken)
        self._addresses = dict[str, int]()
        self._is_started = False

    def compile(
        self, module: Module, name: str, order: Sequence[int], is_brief: bool, options: Options
    ) -> gates.Gate:
        aliases = _aliases(module)
        unit = Module(str(module))
        unit.symbols = {n: rename_symbols(text, aliases) for n, text in unit.symbols.items()}
        gates.define(unit, unit.declaration(aliases.get(name, name)), order, is_brief)
        self._addresses |= _parked
        for outside in (each for each in unit.symbols if each.startswith(PREFIX) or not unit.has_body(each)):
            if address := gates.stand_in(outside):
                self._addresses[outside] = address
        exports = self._reduce(unit, [gates.GATE, *([] if self._is_started else [_CONSTRUCTORS])])
        small_calls.lower_late(unit)
        text = for_host_processor(str(unit))
        if options.optimize_derivatives and not is_brief:
            text = optimize(optimize_derivatives(text), 3)
        try:
            linked = jit.link(jit.for_this_machine(text), [gates.GATE, *exports], self._addresses)
        except EnzympyError as error:
            error.hint = "pass the file that has it too, or its library in `libraries`"
            raise
        _units.append(linked)
        self._addresses |= {export: linked[export] for export in exports}
        _parked.update({_PARKED: linked[_PARKED]} if _PARKED in exports else {})
        self._is_started = True
        return gates.built_in(linked[gates.GATE])

    def _is_linked(self, name: str) -> bool:
        return not self._addresses.keys().isdisjoint(jit.spellings(name))

    def _reduce(self, unit: Module, roots: list[str]) -> list[str]:
        """Keep the definitions that the roots need. Returns those that later units are to share."""
        exports = []

        def text_of(name: str) -> str:
            text = unit.symbols[name]
            if name in roots:
                return text
            is_defined = unit.has_body(name) if unit.is_function(name) else unit.variable(name).content
            if not is_defined or (
                self._is_linked(name) and not (name in self._shared and unit.has_body(name))
            ):
                return attributes.declaration(unit, name)
            # Generated variables count too: the halves of a derivative must see the same shadow of a global.
            is_shared = name in self._shared or (text[0] == "@" and unit.variable(name).kind == "global")
            if not is_shared or "available_externally" in text.partition("\n")[0]:
                return _relinked(unit, name, "internal")
            if self._is_linked(name):
                return _relinked(unit, name, "available_externally")
            exports.append(jit.spellings(name)[bool(re.match(r"@\S+ = [^\"]*thread_local", text))])
            return _relinked(unit, name, "")

        needed = unit.reachable(roots, text_of)
        mentioned = references("\n".join(node for node in unit.metadata.values() if "@" in node))
        unit.symbols = needed | {
            name: attributes.declaration(unit, name, keep_constants=False)
            for name in mentioned
            if name not in needed
        }
        unit.comdats = []
        return exports


def _aliases(module: Module) -> dict[str, str]:
    variables = (
        module.variable(name) for name, text in module.symbols.items() if re.match("@.* alias ", text)
    )
    return {
        each.name: each.initializer.name
        for each in variables
        if each.kind == "alias" and isinstance(each.initializer, Symbol)
    }


def _relinked(unit: Module, name: str, linkage: str) -> str:
    if unit.is_function(name):
        function = unit.header_copy(name)
        function.prefix = attributes.relinked(function.prefix, linkage)
        function.suffix = attributes.without(
            function, "optnone|noinline" if "optnone" in function.suffix else ""
        )
        return attributes.with_header(unit, function)
    variable = unit.variable(name)
    align = "".join(re.findall(r", align \d+", variable.suffix))
    prefix = attributes.relinked(variable.prefix, linkage)
    return f"@{quoted(name)} = {prefix} {variable.kind} {variable.type} {variable.content}{align}"
