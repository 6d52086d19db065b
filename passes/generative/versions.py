"""Copies of the generative functions, which take more parameters and do something else at each site.

A function is generative if it has a site, or directly calls a generative function.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from enzympy.ir.builder import Builder, start_function
from enzympy.ir.module import Module, references
from enzympy.ir.parser import NAME, symbol
from enzympy.ir.types import I32, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.options import Options
from enzympy.passes import locations
from enzympy.passes.calls import entry_calls
from enzympy.passes.generative import sites
from enzympy.passes.generative.sites import Site
from enzympy.passes.preparation import attributes
from enzympy.runtime.inference.code import Code

_CALLED = re.compile(rf"@({NAME})\(")
_OUTDATED = "optnone|noinline|alwaysinline|no(free|sync|recurse)|willreturn"


class CallName(NamedTuple):
    label: str
    """Of the call in the IR, if it has one."""
    function: str


class Generative:
    """What is known about the models of a module."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options
        self.supports = sites.declared_supports(module)
        self.versions: dict[object, Version] = {}
        self.differentiates = False
        """Whether calls of `__enzyme_autodiff` have been added."""
        callers = defaultdict(list)
        for name in filter(module.has_body, module.symbols):
            for callee in set(_CALLED.findall(module.symbols[name].partition("\n")[2])):
                callers[callee.strip('"')].append(name)
        pending = [name for name in callers if self.is_site(name)]
        self.functions: set[str] = set()
        for name in pending:
            pending += [caller for caller in callers[name] if caller not in self.functions]
            self.functions.update(callers[name])

    def is_site(self, callee: str) -> bool:
        return bool(sites.KEY.search(callee)) and not self.module.has_body(callee)

    def version(self, kind: Callable[..., "Version"], *settings: object) -> "Version":
        if (kind, settings) not in self.versions:
            self.versions[kind, settings] = kind(self, *settings)
        return self.versions[kind, settings]

    def escaping(self, root: str) -> str | None:
        """A generative function whose address a model can reach, so that it might run untraced."""
        for text in self.module.reachable([root], self.module.symbols.__getitem__).values():
            lines = (line for line in text.split("\n") if "@" in line and "@__enzyme_" not in line)
            for name in references(_CALLED.sub("", "\n".join(lines))):
                if name in self.functions:
                    return name
        return None


class Version:
    """One way to run models. Subclasses say what happens at the sites and the calls."""

    label: str
    extra: Sequence[Type]
    """The types of the parameters that are added."""
    attribute = ""

    def __init__(self, generative: Generative) -> None:
        self.generative, self.module = generative, generative.module
        self._copies: dict[tuple[str, bool], Function] = {}
        self._translate = self.module.importer(self.module, locations.lines_only)

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        raise NotImplementedError

    def at_call(
        self, c: Code, call: CallName, extra: Sequence[Value], run: Callable[[Sequence[Value]], Value]
    ) -> Value:
        return run(extra)

    def at_ends(self, c: Code, function: Function, own: Sequence[Parameter], extra: Sequence[Value]) -> None:
        """Add what happens on entry, where `c` is, and before each return."""

    def copy(self, name: str, is_part: bool = False) -> Function:
        """With `is_part`, the function counts as a part of its caller."""
        module = self.module
        if (name, is_part) in self._copies:
            return self._copies[name, is_part]
        fresh = module.fresh_name(f"{self.label}.{name}")
        module.symbols[fresh] = self._translate(locations.without_variables(module.symbols[name]))
        list_compile_units(module)
        self._copies[name, is_part] = function = module.function(fresh)
        own, extra = list(function.parameters), [Parameter(type_) for type_ in self.extra]
        function.name, function.prefix = fresh, attributes.relinked(function.prefix, "internal")
        function.suffix = entry_calls.without_memory_promises(
            f" {self.attribute} {attributes.without(function, _OUTDATED)}"
        ).strip()
        function.parameters += extra
        for parameter in own:  # A trace may keep a pointer.
            parameter.attributes = re.sub(
                r"\b(captures\([^)]*\)|returned\b|readnone\b)", "", parameter.attributes
            )
        module.define(function)
        for call in function.instructions():
            if self.generative.is_site(call.callee):
                entry_calls.replace(module, call, partial(self._replace_site, extra))
            elif call.callee in self.generative.functions:
                entry_calls.replace(module, call, partial(self._replace_call, extra))
        if not is_part:
            start = next(each for each in function.blocks[0] if each.opcode != "alloca")
            self.at_ends(Code(module, start.block, start), function, own, extra)
        module.define(function)
        return function

    def _replace_site(self, extra: list[Parameter], b: Builder, call: Instruction) -> Value:
        site = sites.read_site(b, call, self.generative.supports)

        def emit(c: Code, values: Sequence[Value]) -> Value:
            return self.at_site(c, site.with_operands(values[len(extra) :]), values[: len(extra)])

        return sites.as_declared(b, call, outline(b, "site", site.type, [*extra, *site.operands], emit))

    def _replace_call(self, extra: list[Parameter], b: Builder, call: Instruction) -> Value:
        callee = self.module.declaration(call.callee)
        if callee.variadic or [each.type for each in callee.parameters] != [
            each.type for each in call.arguments
        ]:
            hint = "give it a fixed list of parameters, and call it with those"
            raise locations.Refusal(
                f"@{callee.name} samples, but has a variable signature", at=call, hint=hint
            )
        is_part = "alwaysinline" in callee.suffix.split()
        copy = self.copy(callee.name, is_part)
        if is_part:
            return sites.call_function(b, copy, [*call.arguments, *extra])
        name = CallName("" if call.name.isdigit() else call.name, callee.name)

        def emit(c: Code, values: Sequence[Value]) -> Value:
            arguments = values[len(extra) :]
            return self.at_call(
                c,
                name,
                values[: len(extra)],
                lambda more: sites.call_function(c, copy, [*arguments, *more]),
            )

        return outline(b, "call", call.type, [*extra, *call.arguments], emit)


def list_compile_units(module: Module) -> None:
    """Copies keep their source positions for the sake of errors, and LLVM wants those accounted for."""
    if units := [node for node, body in module.metadata.items() if "!DICompileUnit" in body]:
        module.named_metadata["!llvm.dbg.cu"] = "!{" + ", ".join(units) + "}"


def target_of(function: Function) -> str:
    """The attributes that name its processor."""
    return " ".join(re.findall(r'"(?:target|tune)-\w+"="[^"]*"', function.suffix))


def outline(
    b: Builder,
    name: str,
    result: Type,
    operands: Sequence[Value],
    emit: Callable[[Code, Sequence[Value]], Value | None],
    attribute: str = "alwaysinline",
) -> Value:
    """Call a new function whose body `emit` makes, which can branch and leave its caller in one piece."""
    made = define(b, name, result, [operand.type for operand in operands], emit, attribute)
    return b.call(made, result, *operands)


def define(
    b: Builder,
    name: str,
    result: Type,
    parameters: Sequence[Type],
    emit: Callable[[Code, Sequence[Value]], Value | None],
    attribute: str = "",
) -> Value:
    """A function for the same processor as the one that `b` is in."""
    module, target = b.module, target_of(b.block.function)
    body, function = start_function(
        module, module.fresh_name(name), result, parameters, f"{attribute} {target}"
    )
    module.symbols[function.name] = ""
    c = Code.continuing(body)
    value = emit(c, function.parameters)
    c.give(None if result is VOID else value)
    module.define(function)
    return symbol(function.name, PTR)


def marker(b: Builder, name: str) -> Value:
    """An operand such as `enzyme_const`, for a generated call of `__enzyme_autodiff`."""
    b.module.symbols.setdefault(name, f"@{name} = external global i32")
    return b.load(I32, symbol(name, PTR))
