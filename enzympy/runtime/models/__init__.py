"""Bodies of our own for library functions, which are then differentiated like any other code.

Each library has a file with a table `MODELS` from name patterns to models. A model is given a
builder, the function that it stands in for and the parameters, and returns the result.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from enzympy.ir.builder import Builder, Operand, start_function
from enzympy.ir.module import Module
from enzympy.ir.values import Function, Instruction, Value

CAPACITY = "enzympy.capacity"

Model = Callable[..., Operand | None]

# By the start of a name. Importing on demand keeps the start-up short.
_LIBRARIES = {
    "llvm.x86.": ["x86"],
    "llvm.aarch64.": ["neon"],
    "llvm.": [],
    "_FortranA": ["fortran_storage", "fortran_intrinsics", "fortran_calls"],
    "__kmpc_": ["openmp"],
    "__nv_": ["libdevice"],
    "_R": ["rust"],
    "__rust_": ["rust"],
    "_ZTH": ["thread_locals"],
    "_ZSt": ["red_black_tree"],
    "_ZNSt8__detail": ["linked_list"],
    "": ["memory", "libm", "sorting", "libcxx"],
}


class Original(NamedTuple):
    """The function that a model stands in for."""

    declaration: Function
    user: Module

    @property
    def name(self) -> str:
        return self.declaration.name

    def call(self, b: Builder, *arguments: Value, suffix: str = "") -> Instruction:
        """Call the real one; by default with the model's own parameters."""
        arguments = arguments or tuple(b.block.function.parameters)
        return b.call(self.name, self.declaration.result, *arguments, suffix=f"nobuiltin {suffix}".strip())


def model_of(declaration: Function) -> Model | None:
    files = next(files for prefix, files in _LIBRARIES.items() if declaration.name.startswith(prefix))
    for file in files:
        for pattern, model in import_module(f"{__name__}.{file}").MODELS.items():
            if re.fullmatch(pattern, declaration.name) and _fits(model, declaration):
                return model  # type: ignore[no-any-return]
    return None


def _fits(model: Model, declaration: Function) -> bool:
    """A function of the same name may have another prototype, and an ABI may spread its parameters."""
    code, count = model.__code__, len(declaration.parameters) + 2
    takes_more = bool(code.co_flags & 4)  # CO_VARARGS
    counts = count == code.co_argcount or (takes_more and count > code.co_argcount)
    needs_copies = getattr(model, "by_value", False)
    return counts and not declaration.variadic and needs_copies == _takes_copies(declaration)


def _takes_copies(declaration: Function) -> bool:
    return bool(declaration.parameters) and all("byval" in each.attributes for each in declaration.parameters)


def by_value(model: Model) -> Model:
    """Marks a model that is only for an ABI which passes every argument as a copy in memory."""
    model.by_value = True  # type: ignore[attr-defined]
    return model


def define_model(module: Module, user: Module, declaration: Function) -> str:
    """Add a body for a function that `model_of` knows, under the name that is returned."""
    name, model = "model." + declaration.name, model_of(declaration)
    assert model
    parameters = [parameter.type for parameter in declaration.parameters]
    b, function = start_function(module, name, declaration.result, parameters, "alwaysinline")
    for own, declared in zip(function.parameters, declaration.parameters, strict=True):
        own.attributes = declared.attributes if "byval" in declared.attributes else ""
    result = model(b, Original(declaration, user), *function.parameters)
    b.ret(result if declaration.result.size else None)
    module.define(function)
    return name
