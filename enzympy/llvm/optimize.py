"""LLVM's optimisation pipelines, from text to text."""

from functools import cache

import llvmlite.binding as llvm


@cache
def target_machine(triple: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    return llvm.Target.from_triple(triple or llvm.get_process_triple()).create_target_machine(opt=3)


def parse(text: str) -> llvm.ModuleRef:
    # A context of its own keeps LLVM from renaming struct types that it has seen before.
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return module


def optimize(text: str, level: int, *, vectorize: bool = True, unroll: bool = True) -> str:
    """Run `default<O{level}>`."""
    module = parse(text)
    tuning = llvm.create_pipeline_tuning_options(level)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = vectorize
    tuning.loop_unrolling = unroll
    builder = llvm.create_pass_builder(target_machine(module.triple), tuning)
    builder.getModulePassManager().run(module, builder)
    return str(module)
