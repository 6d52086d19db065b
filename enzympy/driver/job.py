"""One run of the command: read, run the passes, then write or run the result."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.driver.enzyme_flags import apply_flags
from enzympy.driver.inputs import Input, MlirSettings, link_inputs, read_input
from enzympy.driver.output import write_output
from enzympy.driver.progress import show_progress
from enzympy.driver.report import report, warn
from enzympy.llvm.codegen import compile_module
from enzympy.llvm.optimize import forbid_scalable_vectors, parse
from enzympy.options import Options
from enzympy.pipeline import Pipeline, parse_pipeline
from enzympy.spelling.producer import NEWEST, OLDEST

# Older versions lack intrinsics that the vectoriser needs to shuffle scalable vectors.
_FIRST_FOR_SCALABLE_VECTORS = 17


class Job(NamedTuple):
    """The command line, a field for each option."""

    paths: tuple[str, ...]
    passes: tuple[str, ...]
    output: str | None
    text: bool
    filetype: str | None
    llvm_version: int | None
    run: bool
    dlopen: tuple[str, ...]
    enzyme_wrap: tuple[str, ...]
    mcpu: str | None
    disable_output: bool
    print_after_all: bool
    time_passes: bool
    level: int
    flag: tuple[tuple[str, str], ...]
    argument: tuple[str, ...]

    @property
    def writes(self) -> bool:
        return not self.disable_output and (self.output is not None or not self.run)


def execute(job: Job) -> int:
    """Returns the exit status."""
    names = [name for description in job.passes for name in parse_pipeline(description)]
    if job.enzyme_wrap and "enzyme" not in names:
        names.insert(0, "enzyme")
    options = apply_flags(Options(optimize_derivatives=job.level > 0, warn=cache(warn)), job.flag)
    explainer = None
    if options.explain or options.explain_html:
        from enzympy.explain.explainer import Explainer

        options = (explainer := Explainer()).attach(options)
    pipeline = Pipeline(options, job.print_after_all)
    inputs: list[Input] = []
    try:
        with show_progress(enabled=not job.print_after_all) as progress:
            pipeline.options = replace(options, progress=progress)
            with pipeline.stage("read"):
                inputs = _read(job)
                module = link_inputs(inputs)
            version = _output_version(job, inputs)
            if version < _FIRST_FOR_SCALABLE_VECTORS:
                forbid_scalable_vectors()
            module = pipeline.run(module, names)
            with pipeline.stage("write"):
                content = _render(job, module, version) if job.writes else b""
    except EnzympyError as error:
        report(error, inputs, pipeline.current)
        return 1
    if job.writes:
        write_output(job.output or "-", content)
    if explainer:
        explainer.publish()
    if job.time_passes:
        _print_timings(pipeline.timings)
    if job.run:
        from enzympy.llvm.jit import run_main

        run_main(module, [inputs[0].name, *job.argument], job.dlopen)
    return 0


def _read(job: Job) -> list[Input]:
    if (job.output or "").endswith(".mlir"):
        raise EnzympyError("the output is LLVM IR, never MLIR", hint="give -o a name that ends in .ll")
    first, *others = job.paths or ["-"]
    mlir = MlirSettings(job.enzyme_wrap, job.mcpu or ("" if job.writes else "native"), job.run)
    inputs = [read_input(first, mlir), *(read_input(path, mlir._replace(wraps=())) for path in others)]
    if job.enzyme_wrap and not inputs[0].is_mlir:
        raise EnzympyError(f"--enzyme-wrap needs MLIR as the first input, and {inputs[0].name} is LLVM IR")
    if job.mcpu and not any(each.is_mlir for each in inputs):
        raise EnzympyError("-mcpu is for MLIR input", hint="LLVM IR names its processor; give clang -march")
    for each in inputs:
        if each.lost_its_end():
            warn(f"{each.name} seems to be cut short: it lacks the attributes that its functions refer to")
    return inputs


def _output_version(job: Job, inputs: Sequence[Input]) -> int:
    if job.filetype or not job.writes:
        return NEWEST
    oldest = min(inputs, key=lambda each: each.version or NEWEST)
    version = job.llvm_version or oldest.version or NEWEST
    if version < OLDEST:
        warn(
            f"{oldest.name} comes from LLVM {version}, but the output needs LLVM {OLDEST} or newer; "
            "use -filetype=obj, or name your version with -llvm-version"
        )
    return max(version, OLDEST)


def _render(job: Job, module: str, version: int) -> bytes:
    if job.filetype:
        return compile_module(module, job.level, assembly=job.filetype == "asm")
    if version < NEWEST:
        from enzympy.spelling.respell import respell

        # Older LLVM cannot read llvmlite's bitcode, but its tools take text under any file name.
        return respell(module, version).encode()
    output = job.output or "-"
    if job.text or output.endswith(".ll") or (output == "-" and sys.stdout.isatty()):
        return module.encode()
    return bytes(parse(module).as_bitcode())


def _print_timings(timings: Sequence[tuple[str, float]]) -> None:
    total = sum(seconds for _, seconds in timings)
    for name, seconds in [*timings, ("total", total)]:
        print(f"{seconds:8.3f} s {seconds / total:5.0%}  {name}", file=sys.stderr)
