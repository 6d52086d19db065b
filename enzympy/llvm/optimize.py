"""LLVM's optimisation passes, from text to text."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import llvmlite.binding as llvm

from enzympy.llvm.target import hide_foreign_features, restore_foreign_features, target_machine

__all__ = ["SINGLE_PASSES", "forbid_scalable_vectors", "optimize", "parse", "run_passes", "target_machine"]

_CANONICAL = {
    "unroll-runtime": ("false", "true"),
    "unroll-allow-partial": ("false", "true"),
    "unroll-threshold-default": ("600", "150"),
    "inline-cost-full": ("true", "false"),  # Or LLVM gives up before it reads a function's own threshold.
}
"""Options that can only be set for the whole process: before differentiation, and otherwise."""
KEEPS_LOADS = '"enzympy-keeps-loads"'
"""Marks code that is so free of aliases that LLVM would hand loaded values from one iteration to the next.
Those would have to go on the tape, where a load can be repeated."""
_SIMPLIFY = "function simplification"

# `opt`'s name for a pass, and llvmlite's. llvmlite lacks some; a pass or a pipeline that includes
# their work stands in for them.
SINGLE_PASSES = {
    "adce": "aggressive_dce",
    "aggressive-instcombine": "aggressive_instcombine",
    "always-inline": "always_inliner",
    "argpromotion": "argument_promotion",
    "break-crit-edges": "break_critical_edges",
    "constmerge": "constant_merge",
    "correlated-propagation": _SIMPLIFY,
    "dce": "dead_code_elimination",
    "deadargelim": "dead_arg_elimination",
    "dse": "dead_store_elimination",
    "early-cse": _SIMPLIFY,
    "function-attrs": "post_order_function_attributes",
    "globaldce": "global_dead_code_eliminate",
    "globalopt": "global_opt",
    "gvn": _SIMPLIFY,
    "indvars": _SIMPLIFY,
    "instcombine": "instruction_combine",
    "instnamer": "instruction_namer",
    "instsimplify": "instruction_combine",
    "ipsccp": "ipsccp",
    "jl-inst-simplify": "instruction_combine",
    "jump-threading": "jump_threading",
    "lcssa": "lcssa",
    "licm": _SIMPLIFY,
    "loop-deletion": "loop_deletion",
    "loop-rotate": "loop_rotate",
    "loop-simplify": "loop_simplify",
    "loop-unroll": "loop_unroll",
    "lower-atomic": "lower_atomic",
    "lower-invoke": "lower_invoke",
    "lower-switch": "lower_switch",
    "mem2reg": "sroa",
    "memcpyopt": "mem_copy_opt",
    "mergefunc": "merge_functions",
    "mergereturn": "unify_function_exit_nodes",
    "newgvn": "new_gvn",
    "reassociate": "reassociate",
    "reg2mem": "register_to_memory",
    "rpo-function-attrs": "rpo_function_attrs",
    "sccp": "sccp",
    "simplifycfg": "simplify_cfg",
    "sink": "sinking",
    "sroa": "sroa",
    "strip": "strip_symbols",
    "strip-dead-debug-info": "strip_dead_debug_info",
    "strip-dead-prototypes": "strip_dead_prototype",
    "tailcallelim": "tail_call_elimination",
}


def parse(text: str) -> llvm.ModuleRef:
    # A context of its own keeps LLVM from renaming struct types that it has seen before.
    module = llvm.parse_assembly(text, context := llvm.create_context())
    # In a cycle, as through a traceback, the collector would otherwise dispose of the context first.
    weakref.finalize(module, id, context).atexit = False
    module.verify()
    return module


def optimize(text: str, level: int, *, vectorize: bool = True, unroll: bool = True) -> str:
    """Run `default<O{level}>`."""
    module = parse(hide_foreign_features(text))
    with _pass_builder(module, level, vectorize=vectorize, unroll=unroll) as builder:
        builder.getModulePassManager().run(module, builder)
    return restore_foreign_features(str(module))


@lru_cache(maxsize=8)  # Several requests often name the same function.
def canonicalize(text: str) -> str:
    """-O2 that leaves loops as they were written, except that short ones are unrolled completely."""
    # LLVM would obey `omp simd` here, or print a warning that the user's compiler prints too.
    text = text.replace('.vectorize.enable", i1 true', '.vectorize.asked", i1 true')
    # -fno-unroll-loops is meant to spare us long unrolled loops, and not the short ones.
    text = text.replace('.unroll.disable"', '.unroll.runtime.disable"')
    options = _CANONICAL | ({"enable-load-in-loop-pre": ("false", "true")} if KEEPS_LOADS in text else {})
    for option, (ours, _) in options.items():
        llvm.set_option("enzympy", f"-{option}={ours}")
    try:
        return optimize(text, 2, vectorize=False)
    finally:
        for option, (_, usual) in options.items():
            llvm.set_option("enzympy", f"-{option}={usual}")


def optimize_derivatives(text: str) -> str:
    """-O3, except that unrolling is left to the compiler that gets our output, which would do it again."""
    # A test for overlap that covers a whole loop nest always fails for the rows of a stencil.
    llvm.set_option("enzympy", "-hoist-runtime-checks=false")
    return optimize(text, 3, unroll=False)


def forbid_scalable_vectors() -> None:
    """Keep the vectoriser to vectors of fixed width for the rest of this process."""
    llvm.set_option("enzympy", "-scalable-vectorization=off")


def run_passes(text: str, names: Sequence[str]) -> str:
    """Run passes of `SINGLE_PASSES` in order."""
    module = parse(hide_foreign_features(text))
    for name in names:
        if SINGLE_PASSES[name] == _SIMPLIFY:
            _simplify_functions(module)
            continue
        manager = llvm.create_new_module_pass_manager()
        getattr(manager, f"add_{SINGLE_PASSES[name]}_pass")()
        with _pass_builder(module) as builder:
            manager.run(module, builder)
    return restore_foreign_features(str(module))


def _simplify_functions(module: llvm.ModuleRef) -> None:
    for function in module.functions:
        if not function.is_declaration:
            with _pass_builder(module, unroll=False) as builder:
                builder.getFunctionPassManager().run(function, builder)


@contextmanager
def _pass_builder(
    module: llvm.ModuleRef, level: int = 2, *, vectorize: bool = True, unroll: bool = True
) -> Iterator[llvm.PassBuilder]:
    """A builder for one run: llvmlite leaves dangling callbacks in one that has been used."""
    tuning = llvm.create_pipeline_tuning_options(level)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = vectorize
    tuning.loop_unrolling = unroll
    with llvm.create_pass_builder(target_machine(module.triple), tuning) as builder:
        yield builder
