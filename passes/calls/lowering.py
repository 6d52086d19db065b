"""Finds the `__enzyme_*` calls of a module, and replaces them, inner ones first."""

import re
import sys
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, PTR, VOID, Type
from enzympy.ir.values import Block, Function, Instruction, Value
from enzympy.options import Options
from enzympy.passes.calls import entry_calls, small_calls, tracing
from enzympy.passes.calls.call_sites import CallSite, Derive, ErrorSite, ForwardSite, ReverseSite
from enzympy.passes.calls.entry_calls import key_of
from enzympy.passes.calls.markers import BATCH_KINDS, MARKERS
from enzympy.passes.calls.split_sites import AugmentSite, RecordSite, ReplaySite, SecondHalfSite
from enzympy.passes.engine import Engine
from enzympy.passes.locations import frames_in_input
from enzympy.passes.registered import annotations, marks
from enzympy.passes.registered.registrations import RULE_KINDS, named_by
from enzympy.passes.request import Mode, Request
from enzympy.passes.sweeps.linear import PRODUCT_FLAGS, SUM_FLAGS
from enzympy.passes.typeanalysis import Types
from enzympy.runtime.helpers import fail_if
from enzympy.spelling.typed_pointers import NO_FLOATS

RECURSION_LIMIT = 200_000
"""Chains of values are followed recursively."""
SITES: dict[str, type[CallSite]] = {
    "autodiff": ReverseSite,
    "fwddiff": ForwardSite,
    "error_estimate": ErrorSite,
    "augmentfwd": AugmentSite,
    "reverse": SecondHalfSite,
    "fwdsplit": ReplaySite,
}


def lower(text: str, options: Options, keys: Collection[str] = tuple(SITES)) -> str:
    """Lower the entry points that `keys` names, and all that are nested with them."""
    if "__enzyme_" not in text:
        return text
    module = open_module(text, options)
    finished = _Lowering(module, options).run(keys)
    return str(module).replace(" " + NO_FLOATS, "") if finished else str(module)


def open_module(text: str, options: Options) -> Module:
    """Parse a module, and put what it registers and marks into the form that the analyses read."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    module = Module(text)
    if numbered := {name: f"unnamed.{name}" for name in module.symbols if name.isdigit()}:
        module = Module(rename_symbols(text, numbered))  # Numbers would not survive a move to another module.
    annotations.apply(module)
    marks.apply(module)
    small_calls.lower_early(module)
    return module


def settle(module: Module, known: Collection[str], options: Options) -> None:
    """Last changes to the symbols that a request has added to those `known`."""
    generated = [name for name in module.symbols if name not in known]
    small_calls.count_level(module, generated)
    for name in () if options.fast_math else generated:
        module.symbols[name] = re.sub(rf" ({SUM_FLAGS}|{PRODUCT_FLAGS})\b", "", module.symbols[name])


class _Lowering:
    """A host is a function that holds entry calls."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options, self.engine = module, options, Engine(module, options)
        self.hosts: dict[str, Function] = {}
        self.targets: dict[Instruction, list[str]] = {}
        """The functions that each entry call may differentiate."""
        for name, text in module.symbols.items():
            if module.has_body(name) and entry_calls.DIFFERENTIATES.search(text, text.index("\n")):
                self._add_host(module.function(name))
        self.inner = {name: self._hosts_within(host) for name, host in self.hosts.items()}
        self.replayed, self.reversed = self._targets_of("fwdsplit"), self._targets_of("reverse")
        self.nested = {name for inner in self.inner.values() for name in inner}
        self.nested.update(self.hosts if options.differentiable else ())
        self._pointees: dict[str, list[Type | None]] = {}
        self.halves: dict[str | None, dict[Request, list[Frame]]] = defaultdict(dict)
        """By key, the requests of split reverse mode, each with the position of a call."""
        self.done: list[str] = []

    def run(self, keys: Collection[str]) -> bool:
        """Returns whether no entry call is left."""
        for name, host in self.hosts.items():
            nest = [self.hosts[each] for each in (name, *self.inner[name])]
            if any(key_of(call.callee) in keys for each in nest for call in self._calls(each)):
                self._lower_host(host, SITES if self.inner[name] else keys)
        self._check_halves()
        self._define_markers()
        if finished := not self.options.differentiable and not any(map(self._calls, self.hosts.values())):
            annotations.remove_globals(self.module)
            small_calls.lower_late(self.module)
        self.engine.finish(self.done)
        return finished

    # Finding

    def _calls(self, host: Function) -> list[Instruction]:
        return [
            call
            for call in host.instructions()
            if key_of(call.callee) and not self.module.has_body(call.callee)
        ]

    def _add_host(self, host: Function) -> None:
        for call in self._calls(host):
            self.hosts[host.name] = host
            operands = call.arguments[tracing.function_operand(call) :]
            self.targets[call] = (operands and tracing.functions_of(self.module, operands[0], host)) or []
            if not self.targets[call]:
                raise EnzympyError(
                    f"the function that @{call.callee} is to differentiate is not known at compile time",
                    hint="name it as the first operand; to choose at run time, differentiate a function that "
                    "makes the choice",
                    frames=frames_in_input(self.module, call),
                )

    def _targets_of(self, key: str) -> set[str]:
        return {name for call, names in self.targets.items() if key_of(call.callee) == key for name in names}

    def _hosts_within(self, host: Function) -> list[str]:
        """Those that its derivatives reach: as callees, as callbacks or as custom rules."""
        if len(self.hosts) == 1:
            return []
        module, calls = self.module, self._calls(host)

        def mentions(name: str) -> str:
            return module.symbols[name] + " ".join(
                symbol(rule).text for rule in named_by(module, name, RULE_KINDS)
            )

        roots = [name for call in calls for name in self.targets[call]]
        for operand in (each for call in calls for each in call.arguments if each.type.is_pointer):
            roots += tracing.functions_of(module, operand, host) or ()
        return [name for name in module.reachable(roots, mentions) if name in self.hosts]

    # Replacing

    def _lower_host(self, host: Function, keys: Collection[str]) -> None:
        if host.name in self.done:
            return
        self.done.append(host.name)
        for name in self.inner[host.name]:
            self._lower_host(self.hosts[name], SITES)
        nested = host.name in self.nested
        calls = [call for call in self._calls(host) if nested or key_of(call.callee) in keys]
        frames = {call: frames_in_input(self.module, call) for call in calls}
        for call in calls:
            with entry_calls.errors_at(frames[call].copy):
                self._lower_call(call, partial(self._derive, call, frames[call]))
        host.suffix = re.sub(r"\bmemory\([^)]*\)", "", host.suffix)
        self.module.define(host)

    def _lower_call(self, call: Instruction, derive: Derive) -> None:
        """Try each function that the call may name in turn. The blocks of all lead to `after`."""
        b, head = Builder(self.module, call.block), call.block
        pad = call.blocks[1] if call.opcode == "invoke" else None
        after = edit.split_edge(head, call.blocks[0]) if pad else edit.split_before(call)
        call.unlink()
        b.at_end(head)
        pointer, results = call.operands[tracing.function_operand(call)], list[tuple[Value, Block]]()
        is_certain = tracing.function_of(self.module, pointer) is not None
        for name in self.targets[call]:
            if not is_certain:
                chosen, other = b.new_block(), b.new_block()
                address = b.reinterpret(pointer, PTR)
                b.branch(b.compare("eq", address, symbol(name, PTR)), chosen, other)
                b.at_end(chosen)
            site = self._site(call, name)(b, call, self.module.declaration(name), derive)
            result = site.lower()
            end = b.insert(Instruction("br", blocks=[after]))
            if pad:
                entry_calls.unwind_to(pad, site.made, head)
            results.append((result, end.block))
            if not is_certain:
                b.at_end(other)
        if not is_certain:
            fail_if(
                b,
                number(I1, 1),
                f"{head.function.name} is to differentiate a function that it was not built for",
            )
            b.emit("unreachable", VOID)
        if pad:
            entry_calls.forget_edge(pad, head)
        if call.type is not VOID:
            merged = b.phi(after, call.type, results)
            merged.name = call.name  # Debug records refer to it by name.
            call.replace_with(merged)
        tracing.release_operands(call)

    def _site(self, call: Instruction, function: str) -> type[CallSite]:
        site = SITES[key_of(call.callee) or ""]
        if site is not AugmentSite or function not in self.replayed:
            return site
        if function in self.reversed:
            raise EnzympyError(
                f"the tapes of @{function} go to both `__enzyme_reverse` and `__enzyme_fwdsplit`, which need "
                "different ones",
                hint=f"use a function that only calls @{function} for one of the two",
            )
        return RecordSite

    def _with_agreed_pointees(self, request: Request) -> Request:
        """The halves of split mode must come to the same request, so the first call speaks for all."""
        first = self._pointees.setdefault(request.function, [each.pointee for each in request.arguments])
        pairs = list(zip(request.arguments, first, strict=True))
        for argument, pointee in pairs:
            ours, theirs = (_floats_in(each) for each in (argument.pointee, pointee))
            if ours and theirs and ours.isdisjoint(theirs):
                reason = f"@{request.function} is split for arrays of different float types"
                raise EnzympyError(reason, hint="give each type a function that only calls it")
        return request._replace(arguments=tuple(each._replace(pointee=pointee) for each, pointee in pairs))

    def _derive(self, call: Instruction, frames: list[Frame], request: Request) -> list[Function]:
        module, known, sharing = self.module, set(self.module.symbols), [call]
        if request.mode is Mode.SPLIT:
            request = self._with_agreed_pointees(request)
            self.halves[key_of(call.callee)][request] = frames
            sharing = [each for each, names in self.targets.items() if request.function in names]
        nested = any(each.block.function.name in self.nested for each in sharing)
        names = self.engine.differentiate(request._replace(differentiable=nested))
        if self.options.check and not nested and not request.variant and key_of(call.callee) != "reverse":
            from enzympy.passes.checking.checked_calls import with_check

            names = [with_check(self.engine, request, names[0], frames), *names[1:]]
        settle(module, known, self.options)
        return [module.declaration(name) for name in names]

    def _check_halves(self) -> None:
        """A tape can only be read by the second half of the very request that wrote it."""
        firsts = self.halves["augmentfwd"]
        for request, frames in self.halves["reverse"].items():
            if request not in firsts and any(first.function == request.function for first in firsts):
                raise EnzympyError(
                    f"no `__enzyme_augmentfwd` of @{request.function} makes the tape that this call needs",
                    hint="give both halves the same activities, width and `enzyme_runtime_activity`",
                    frames=frames,
                )

    def _define_markers(self) -> None:
        """Markers are often declared and never defined, yet unoptimised code may still copy them."""
        module = self.module
        declared = [n for n, text in module.symbols.items() if re.match(r"@enzyme_\w+ = external ", text)]
        used = references("".join(filter(lambda text: "@enzyme_" in text[1:], module.symbols.values())))
        for name in (name for name in declared if name in used and name in MARKERS + BATCH_KINDS):
            module.symbols[name] = f"@{name} = weak global {module.variable(name).type} zeroinitializer"


def _floats_in(pointee: Type | None) -> set[Type]:
    return (
        {leaf.scalar for _, _, leaf in Types.sample(pointee).leaves() if leaf.is_float} if pointee else set()
    )
