"""What to tell the user about an operation that we do not translate."""

from collections.abc import Collection
from difflib import get_close_matches

from enzympy.diagnostics import EnzympyError

_BUFFERIZE = '--one-shot-bufferize="bufferize-function-boundaries allow-unknown-ops"'
_LINALG = f"{_BUFFERIZE} --convert-linalg-to-loops"

# By operation or by dialect, the passes of `mlir-opt` that lead to operations that we know.
LOWERINGS = {
    "linalg": _LINALG,
    "tosa": "--pass-pipeline='builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,"
    f"tosa-to-tensor,tosa-to-scf))', and then with {_LINALG}",
    "sparse_tensor": f"--sparse-reinterpret-map --sparsification --sparse-tensor-codegen {_LINALG}",
    "shape": "--remove-shape-constraints --shape-to-shape-lowering --convert-shape-to-std",
    "tensor": _BUFFERIZE,
    "bufferization": f"{_BUFFERIZE} --bufferization-lower-deallocations --convert-bufferization-to-memref",
    "affine": "--affine-expand-index-ops --lower-affine",
    "index": "--convert-index-to-llvm",
    "arith": "--arith-expand",
    "math": "--math-expand-ops",
    "memref": "--memref-expand --expand-strided-metadata",
    "scf": "--convert-scf-to-cf",
}


def unsupported(name: str, supported: Collection[str]) -> EnzympyError:
    dialect = name.partition(".")[0]
    if dialect in LOWERINGS:
        hint = f"lower it first: mlir-opt --allow-unregistered-dialect {LOWERINGS[dialect]}"
    elif dialect == "stablehlo":
        hint = f"lower it first: stablehlo-opt --stablehlo-legalize-to-linalg, and then mlir-opt {_LINALG}"
    elif dialect in ("enzyme", name):
        hint = ""
    else:
        hint = "lower the file to LLVM IR with mlir-opt --convert-to-llvm and mlir-translate --mlir-to-llvmir"
    siblings = {
        each.rpartition(".")[2]: each
        for each in supported
        if each.startswith(f"{dialect}.") or dialect == name
    }
    for nearest in get_close_matches(name.rpartition(".")[2], siblings, 1, 0.75):
        hint = f"did you mean `{siblings[nearest]}`?" + f" If not, {hint}" * bool(hint)
    return EnzympyError(f"the operation `{name}` is not supported", hint=hint)
