"""The syntax and the translation of each operation. Importing a module enters its operations in the table."""

from enzympy.mlir.operations import affine, complexes, control, enzyme, llvm, memrefs, scalars, tensors
from enzympy.mlir.operations.table import FORMATS, LOWERINGS

__all__ = [
    "FORMATS",
    "LOWERINGS",
    "affine",
    "complexes",
    "control",
    "enzyme",
    "llvm",
    "memrefs",
    "scalars",
    "tensors",
]
