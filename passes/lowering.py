"""Finds the `__enzyme_*` calls of a module, and replaces them, inner ones first."""

import re
import sys
from collections.abc import Collection

from enzympy.diagnostics import EnzympyError
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, PTR, VOID
from enzympy.ir.values import Block, Function, Instruction, Value
from enzympy.options import Options
from enzympy.passes import tracing
from enzympy.passes.call_sites import MODES, CallSite, function_operand
from enzympy.passes.engine import Engine
from enzympy.passes.locations import frames_in_input
from enzympy.passes.request import Request
from enzympy.runtime.helpers import fail_if

_ENTRY_POINT = re.compile("__enzyme_(" + "|".join(MODES) + ")")


def key_of(name: str) -> str | None:
    found = _ENTRY_POINT.search(name)
    return found[1] if found else None


def lower(text: str, options: Options, keys: Collection[str] = tuple(MODES)) -> str:
    """Lower the entry points that `keys` names, and all that are nested with them."""
    if "__enzyme_" not in text:
        return text
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 200_000))  # Chains of values are followed recursively.
    module = Module(text)
    if numbered := {name: f"unnamed.{name}" for name in module.symbols if name.isdigit()}:
        module = Module(rename_symbols(text, numbered))  # Numbers would not survive a move to another module.
    _Lowering(module, options).run(keys)
    return str(module)


class _Lowering:
    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.engine = module, Engine(module, options)
        self.hosts: dict[str, Function] = {}
        self.targets: dict[Instruction, list[str]] = {}
        for name, text in module.symbols.items():
            if module.has_body(name) and _ENTRY_POINT.search(text, text.index("\n")):
                self._add_host(module.function(name))
        self.inner = {name: self._hosts_within(host) for name, host in self.hosts.items()}
        self.done: list[str] = []

    def _calls(self, host: Function) -> list[Instruction]:
        return [
            call
            for call in host.instructions()
            if key_of(call.callee) and not self.module.has_body(call.callee)
        ]

    def _add_host(self, host: Function) -> None:
        for call in self._calls(host):
            self.hosts[host.name] = host
            operands = call.arguments[function_operand(call) :]
            self.targets[call] = (operands and tracing.functions_of(self.module, operands[0], host)) or []
            if not self.targets[call]:
                raise EnzympyError(
                    f"the function that @{call.callee} is to differentiate is not known at compile time",
                    hint="name it as the first operand; to choose at run time, differentiate a function that makes the choice",
                    frames=frames_in_input(self.module, call),
                )

    def _hosts_within(self, host: Function) -> list[str]:
        if len(self.hosts) == 1:
            return []
        roots = [name for call in self._calls(host) for name in self.targets[call]]
        return [
            name
            for name in self.module.reachable(roots, self.module.symbols.__getitem__)
            if name in self.hosts
        ]

    def run(self, keys: Collection[str]) -> None:
        for name, host in self.hosts.items():
            if any(
                key_of(call.callee) in keys
                for each in (name, *self.inner[name])
                for call in self._calls(self.hosts[each])
            ):
                self._lower_host(host, keys if not self.inner[name] else MODES)
        self._define_markers()
        self.engine.finish(self.done)

    def _lower_host(self, host: Function, keys: Collection[str]) -> None:
        if host.name in self.done:
            return
        self.done.append(host.name)
        for name in self.inner[host.name]:
            self._lower_host(self.hosts[name], MODES)
        nested = any(host.name in inner for inner in self.inner.values())
        calls = [call for call in self._calls(host) if nested or key_of(call.callee) in keys]
        frames = {call: frames_in_input(self.module, call) for call in calls}
        for call in calls:
            try:
                self._lower_call(call, nested)
            except EnzympyError as error:
                raise EnzympyError(
                    error.reason, hint=error.hint, frames=error.frames + frames[call]
                ) from None
        host.suffix = re.sub(r"\bmemory\([^)]*\)", "", host.suffix)
        self.module.define(host)

    def _lower_call(self, call: Instruction, nested: bool) -> None:
        module, key, operands = self.module, key_of(call.callee) or "", call.operands

        def derive(request: Request) -> list[Function]:
            return [
                module.declaration(name)
                for name in self.engine.differentiate(request._replace(differentiable=nested))
            ]

        b = Builder(module, call.block)
        pad = call.blocks[1] if call.opcode == "invoke" else None
        head, after = (
            call.block,
            edit.split_edge(call.block, call.blocks[0]) if pad else edit.split_before(call),
        )
        call.unlink()
        b.at_end(head)
        results: list[tuple[Value, Block]] = []
        for name in self.targets[call]:
            other = None
            if len(self.targets[call]) > 1:
                chosen, other = b.new_block(), b.new_block()
                pointer = b.reinterpret(operands[function_operand(call)], PTR)
                b.branch(b.compare("eq", pointer, symbol(name, PTR)), chosen, other)
                b.at_end(chosen)
            site = CallSite(b, call, key, module.declaration(name), derive)
            result = site.lower()
            b.jump(after)
            if pad:
                _unwind_to(site.made, pad, head)
            results.append(
                (
                    result,
                    next(
                        block
                        for block in (b.block, *reversed(b.block.function.blocks))
                        if after in block.successors
                    ),
                )
            )
            if other:
                b.at_end(other)
        if len(results) > 1:
            fail_if(b, number(I1, 1), f"@{call.callee} was given a function that it was not compiled for")
            b.emit("unreachable", VOID)
        for phi in pad.phis if pad else ():
            phi.set_incoming(dict.fromkeys(edge for edge in phi.edges() if pad in edge[1].successors))
        if call.type is not VOID:
            merged = b.phi(after, call.type, results)
            merged.name = call.name  # Debug records refer to it by name.
            call.replace_with(merged)
        call.set_operands(())
        _erase_marker_loads(operands)

    def _define_markers(self) -> None:
        """Markers are often declared and never defined, yet unoptimised code may still copy them."""
        for name in {name for host in self.done for name in references(self.module.symbols[host])}:
            if name.startswith("enzyme_") and re.match(r"@\S+ = external ", self.module.symbols[name]):
                self.module.symbols[name] = (
                    f"@{name} = weak global {self.module.variable(name).type} zeroinitializer"
                )


def _unwind_to(call: Instruction, pad: Block, original: Block) -> None:
    """Let an exception from the derivative take the way that one from the entry point would have."""
    assert call.next
    call.blocks = [edit.split_before(call.next), pad]
    call.opcode = "invoke"
    for phi in pad.phis:
        phi.set_incoming([*phi.edges(), (phi.incoming(original), call.block)])


def _erase_marker_loads(operands: list[Value]) -> None:
    for operand in dict.fromkeys(operands):
        if (
            isinstance(operand, Instruction)
            and operand.opcode == "load"
            and not operand.users
            and tracing.marker_of(operand)
        ):
            records = (
                each.suffix for each in operand.block.function.instructions() if each.opcode == "#record"
            )
            if not any(re.search(rf"%{re.escape(operand.name)}\b", record) for record in records):
                operand.erase()
