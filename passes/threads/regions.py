"""Turns each OpenMP parallel region into a call, so that the analyses and the sweeps can follow it.

    __kmpc_fork_call(loc, 2, @outlined, %x, %n)    =>    @region(%x, %n)

The region is never inlined, and stands for what each thread does. `forks.py` makes it fork again.
"""

import re

from enzympy.ir.builder import Builder, start_function
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, PTR, VOID
from enzympy.ir.values import Instruction, Symbol, Value
from enzympy.llvm.optimize import canonicalize, run_passes
from enzympy.passes.preparation import attributes
from enzympy.passes.threads import atomics
from enzympy.runtime.teams import FORK

REGION = '"parallel-region"'


def is_region(module: Module, name: str) -> bool:
    return module.has_body(name) and REGION in module.declaration(name).suffix


def expose(module: Module) -> None:
    # Without this flag, LLVM's own OpenMP pass leaves the calls alone. It would not know the regions.
    if flags := module.named_metadata.get("!llvm.module.flags"):
        kept = [node for node in re.findall(r"!\d+", flags) if '"openmp"' not in module.metadata[node]]
        module.named_metadata["!llvm.module.flags"] = "!{" + ", ".join(kept) + "}"
    for name in [name for name, text in module.symbols.items() if f"@{FORK}" in text]:
        if module.has_body(name):
            function = module.function(name)
            for call in function.instructions():
                if call.callee in (FORK, FORK + "_if") and module.has_body(call.operands[2].name):
                    _call_region(module, call)
            module.define(function)


def _call_region(module: Module, fork: Instruction) -> None:
    location, _, outlined, *shared = fork.arguments
    assert isinstance(outlined, Symbol)
    body = module.declaration(outlined.name)
    if fork.callee != FORK:
        b, condition = Builder(module, fork.block, fork), shared.pop(0)
        b.call(_alone_unless(module), VOID, location, condition)
    shared = shared[: len(body.parameters) - 2]
    name = module.fresh_name("omp.region")
    suffix = f"noinline {REGION} {attributes.lasting(body)}"
    b, region = start_function(module, name, VOID, [value.type for value in shared], suffix)
    b.call("llvm.sideeffect", VOID)  # Even an empty region uses up a `num_threads` clause.
    numbers = b.local(I32), b.local(I32)
    b.store(b.call("__kmpc_global_thread_num", I32, location), numbers[0])
    b.store(b.call("omp_get_thread_num", I32), numbers[1])
    call = b.call(outlined, VOID, *numbers, *region.parameters, suffix="alwaysinline")
    call.flags = attributes.calling_convention(body)
    for own, declared in zip(region.parameters, body.parameters[2:], strict=True):
        own.attributes = " ".join(each for each in declared.attributes.split() if "dereferenceable" in each)
    b.ret()
    module.define(region)
    fork.set_operands(
        [*(_pinned(Builder(module, fork.block, fork), each) for each in shared), symbol(name, PTR)]
    )
    fork.flags, fork.attributes, fork.signature = "", (), ""


def _pinned(b: Builder, value: Value) -> Value:
    """LLVM 15 takes the address of a thread's variable for a constant, which must not move into a region."""
    is_variable = isinstance(value, Symbol) and not b.module.is_function(value.name)
    if is_variable and "thread_local" in b.module.variable(value.name).prefix:
        return b.call("llvm.threadlocal.address.p0", PTR, value)
    return value


def _alone_unless(module: Module) -> str:
    """A function that asks for a team of one, for an `if` clause that is false."""
    name = module.fresh_name("model.if")
    b, function = start_function(module, name, VOID, [PTR, I32], "alwaysinline")
    location, condition = function.parameters
    with b.when(b.compare("eq", condition, 0)):
        thread = b.call("__kmpc_global_thread_num", I32, location)
        b.call("__kmpc_push_num_threads", VOID, location, thread, b.add(condition, 1))
    b.ret()
    module.define(function)
    return name


def settle(module: Module) -> Module:
    """Pass the shared variables that a region only reads by value. Each thread then sums their adjoints."""
    if not any(is_region(module, name) for name in module.symbols):
        return module
    module = Module(canonicalize(run_passes(str(module), ["argpromotion"])))
    atomics.order(module)
    return module
