"""What to tell the user about an operation that we do not translate."""

from collections.abc import Collection
from difflib import get_close_matches

from enzympy.diagnostics import EnzympyError

_BUFFERIZE = '--one-shot-bufferize="bufferize-function-boundaries allow-unknown-ops"'
_LINALG = f"{_BUFFERIZE} --convert-linalg-to-loops"

# By dialect, the passes of `mlir-opt` that lead to operations that we know.
LOWERINGS = {
    "linalg": _LINALG,
    "tosa": "--pass-pipeline='builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,"
    f"tosa-to-tensor,tosa-to-scf))', and then with {_LINALG}",
    "bufferization": f"{_BUFFERIZE} --convert-bufferization-to-memref",
    "affine": "--lower-affine",
}
_APART = (
    "declare its function here, lower the definition with mlir-opt --convert-scf-to-cf --convert-to-llvm "
    "--reconcile-unrealized-casts and mlir-translate --mlir-to-llvmir, and pass enzympy both files"
)


def unsupported(name: str, supported: Collection[str]) -> EnzympyError:
    dialect = name.partition(".")[0]
    if dialect in LOWERINGS:
        hint = f"lower it first: mlir-opt --allow-unregistered-dialect {LOWERINGS[dialect]}"
    elif dialect == "stablehlo":
        hint = f"lower it first: stablehlo-opt --stablehlo-legalize-to-linalg, and then mlir-opt {_LINALG}"
    elif dialect in ("enzyme", name):
        hint = ""
    else:
        hint = _APART
    siblings = {
        each.rpartition(".")[2]: each
        for each in supported
        if each.startswith(f"{dialect}.") or dialect == name
    }
    for nearest in get_close_matches(name.rpartition(".")[2], siblings, 1, 0.75):
        hint = f"did you mean `{siblings[nearest]}`?" + f" If not, {hint}" * bool(hint)
    return EnzympyError(f"the operation `{name}` is not supported", hint=hint)
