"""Builds programs that use the inference headers."""

from toolchain import NEWEST, ROOT, run

from enzympy.driver.inputs import read_input
from enzympy.options import Options
from enzympy.pipeline import Pipeline

INCLUDE = f"-I{ROOT}/enzympy/include"


def compile_to_ir(source, folder, *flags, clang=NEWEST):
    ir = folder / "input.ll"
    run(
        *(clang.cc if source.suffix == ".c" else clang.cxx),
        INCLUDE,
        *flags,
        "-S",
        "-emit-llvm",
        source,
        "-o",
        ir,
    )
    return ir


def trace_pass(folder, code, *flags):
    """The IR of some C after the `trace` pass."""
    (source := folder / "model.c").write_text("#include <enzyme/inference.h>\n" + code)
    return Pipeline(Options()).run(read_input(str(compile_to_ir(source, folder, *flags))).module, ["trace"])
