"""From a file of MLIR to LLVM IR.

Each `func.func` becomes an internal function on the parts of its values, and a wrapper that exports it
as MLIR's own lowering would. A request becomes a function that calls `__enzyme_*`, which the `enzyme`
pass then replaces like any other such call.
"""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from xdsl.dialects.builtin import FunctionType

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import MlirSettings
from enzympy.driver.report import warn
from enzympy.ir.constants import zero
from enzympy.ir.types import I32
from enzympy.ir.values import Function, Parameter
from enzympy.llvm.host import for_host_processor
from enzympy.llvm.isolate import LLVMError
from enzympy.llvm.jit import BFLOAT_ROUNDING
from enzympy.llvm.read import read_text
from enzympy.llvm.target import hide_foreign_features
from enzympy.mlir import abi, requests
from enzympy.mlir.arrays import Item
from enzympy.mlir.body import Body, require_kinds
from enzympy.mlir.constants import define_global
from enzympy.mlir.emitter import Emitter
from enzympy.mlir.kinds import Float, Integer, Scalar, kind_of, parts_of, split_all
from enzympy.mlir.operations import FORMATS, LOWERINGS
from enzympy.mlir.operations.control import print_number
from enzympy.mlir.source import Source
from enzympy.mlir.syntax.attributes import LLVMFunctionType
from enzympy.mlir.syntax.forall import serialize
from enzympy.mlir.syntax.older import modernize
from enzympy.mlir.syntax.parser import Op, ops_of, parse
from enzympy.mlir.unit import Callee, Unit, bundle_type, promise_no_alias
from enzympy.mlir.wrap import Wrap
from enzympy.rules import maths

ANY_PROCESSOR = '"target-cpu"="generic"'
"""What `for_host_processor` replaces."""

_FUNCTIONS, _GLOBALS = ("func.func", "llvm.func"), ("memref.global", "llvm.mlir.global")
_LIBRARY = ("malloc", "aligned_alloc", "free", "write", "exit", "strlen", "printf")
_LINKAGES = ("internal", "private", "weak", "weak_odr", "linkonce", "linkonce_odr")


def translate(file: str, text: str, settings: MlirSettings) -> str:
    """The module, as LLVM 22 prints it."""
    unit = exported(file, text, settings)
    for name, op in unit.definitions.items() if not settings.runs else ():
        is_private = "private" in (op.facts.get("linkage"), op.facts.get("sym_visibility"))
        if is_defined_in_func(op) and not is_private and _is_in_library(name):
            warn(
                f"@{name} is not exported, because the C library has that name; rename it, or make it private"
            )
    text = text_of(unit)
    return for_host_processor(text) if settings.processor == "native" else text


def exported(file: str, text: str, settings: MlirSettings) -> Unit:
    wishes = list(map(Wrap, settings.wraps))
    unit = _read(Source(file, text), _attributes_for(settings.processor))
    exports = {name: unit.callees[name] for name, op in unit.definitions.items() if is_defined_in_func(op)}
    for wrap in wishes:
        exports[wrap.name] = unit.callees[wrap.name] = _wrapped(unit, wrap)
    for name, callee in exports.items():
        op = unit.definitions[name if name in unit.definitions else callee.name]
        with unit.errors_at(op):
            if settings.runs and name == "main":
                _program(unit, callee)
            elif not _is_in_library(name):
                abi.export(unit, callee, name)
            if "llvm.emit_c_interface" in op.facts or any(wrap.name == name for wrap in wishes):
                abi.export(unit, callee, abi.C_INTERFACE + name, c_interface=True)
    return unit


def _attributes_for(processor: str) -> str:
    attribute = f'"target-cpu"="{processor}"'
    if processor not in ("", "native") and (
        set(processor) & set('"\\') or hide_foreign_features(attribute) != attribute
    ):
        raise EnzympyError(f"unknown processor `{processor}`", hint="use `native`, or a name that llc takes")
    return {"": "", "native": ANY_PROCESSOR}.get(processor, attribute)


def _read(source: Source, processor: str = "") -> Unit:
    """A unit that has every function of the file, and exports none of the `func` dialect."""
    top, unit = parse(source, FORMATS), Unit(source, processor)
    modernize(source, top)
    for step in (_name, _declare):  # Names of our own are chosen once all of the user's are known.
        for op in _flattened(top):
            with unit.errors_at(op):
                step(unit, op)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 200_000))  # Chains of formulas and of blocks are followed recursively.
    try:
        for name, op in unit.definitions.items():
            with unit.errors_at(op):
                if op.name in _GLOBALS:
                    define_global(unit, op)
                else:
                    _define(unit, op, unit.callees[name])
    finally:
        sys.setrecursionlimit(limit)
    return unit


def text_of(unit: Unit) -> str:
    """Without what nothing exported leads to, which might need symbols that nobody defines."""
    module = unit.module
    texts = {name: text for name, text in module.symbols.items() if text}
    roots = [name for name, text in texts.items() if not text.startswith(("define internal", "declare"))]
    used = module.reachable(roots, module.symbols.__getitem__)
    module.symbols = {name: text for name, text in texts.items() if name in used}
    text = str(module)
    try:
        return read_text(text + BFLOAT_ROUNDING.replace("define", "define weak") * ("bfloat" in text))
    except LLVMError as error:
        reason = f"{unit.source.name} is not valid: {' '.join(str(error).splitlines()[:3])}"
        raise EnzympyError(reason, hint="mlir-opt can say what is wrong with it") from None


def is_defined_in_func(op: Op) -> bool:
    return op.name == "func.func" and op.has_body


def _is_in_library(name: str) -> bool:
    """To export such a name would change what our own calls of the C library do."""
    is_maths = maths.canonical_name(name) in maths.FUNCTIONS | maths.COMPLEX_FUNCTIONS | maths.PAIRS
    return name in _LIBRARY or (is_maths and hasattr(ctypes.CDLL(None), name))


def _flattened(ops: Sequence[Op]) -> Iterator[Op]:
    for op in ops:
        if op.name == "builtin.module":
            yield from _flattened(
                [each for region in op.regions for block in region.blocks for each in ops_of(block)]
            )
        elif op.name != "llvm.module_flags":
            yield op


def _check_name(name: str) -> None:
    if not name.isprintable() or name.isdigit() or not name or set(name) & set('"\\'):
        raise EnzympyError(f"the name {name!r} is not supported")


def _name(unit: Unit, op: Op) -> None:
    if op.name not in _FUNCTIONS + _GLOBALS:
        raise EnzympyError(f"`{op.name}` must stand inside a function")
    _check_name(name := op.fact("sym_name", str))
    if name in unit.definitions:
        line = unit.source.line_and_column(unit.definitions[name].position)[0]
        hint = "put each part between `// -----` in a file of its own" * ("// -----" in unit.source.text)
        raise EnzympyError(f"@{name} is already defined in line {line}", hint=hint)
    unit.definitions[name] = op
    if op.name != "func.func" or (op.has_body and not _is_in_library(name)):
        unit.module.symbols[name] = ""


def _declare(unit: Unit, op: Op) -> None:
    if op.name in _FUNCTIONS:
        name, is_llvm = op.fact("sym_name", str), op.name == "llvm.func"
        signature = (
            op.fact("function_type", LLVMFunctionType).data[0]
            if is_llvm
            else op.fact("function_type", FunctionType)
        )
        inputs, outputs = (tuple(map(kind_of, side)) for side in (signature.inputs, signature.outputs))
        if is_llvm and not all(isinstance(kind, Scalar) for kind in (*inputs, *outputs)):
            raise EnzympyError("an `llvm.func` cannot take or return tensors or memrefs")
        symbol = name if is_llvm else unit.reserve(f"{name}.body")
        arguments = op.regions[0].blocks[0].args if op.has_body else [None] * len(inputs)
        names = tuple((each and each.name_hint) or f"arg{n}" for n, each in enumerate(arguments))
        unit.callees[name] = Callee(name, symbol, inputs, outputs, names)


def _define(unit: Unit, op: Op, callee: Callee) -> None:
    attributes = op.facts.get("arg_attrs") or [{}] * len(callee.inputs)
    if passed := {"llvm.byval", "llvm.sret"} & {key for each in attributes for key in each}:
        raise EnzympyError(f"`{min(passed)}` is not supported", hint="pass a plain pointer")
    marks = '"enzyme_inactive"' * op.is_inactive

    def fill(b: Emitter, arguments: list[Item]) -> list[Item]:
        for kind, argument, own in zip(callee.inputs, arguments, attributes, strict=True):
            if "llvm.noalias" in own:
                promise_no_alias(kind, argument)
        serialize(op)
        body, exit = Body(unit, b, op, LOWERINGS), op.name.replace(".func", ".return")
        return body.run(op.regions[0], callee.inputs, arguments, exit, callee.outputs, borrows=True)

    if op.name == "func.func":
        unit.define(
            callee, fill if op.has_body else partial(abi.call_declared, op, callee), "internal", marks
        )
    elif op.has_body:
        linkage = str(op.facts.get("linkage"))
        unit.define(
            callee, fill, linkage.replace("private", "internal") if linkage in _LINKAGES else "", marks
        )
    else:
        declared = Function(
            callee.name, bundle_type(parts_of(callee.outputs)), map(Parameter, parts_of(callee.inputs))
        )
        for parameter, own in zip(declared.parameters, attributes, strict=True):
            parameter.attributes = " ".join(each for each in ("signext", "zeroext") if f"llvm.{each}" in own)
        declared.suffix = marks
        declared.variadic = op.fact("function_type", LLVMFunctionType).data[1]
        unit.module.define(declared)


def _wrapped(unit: Unit, wrap: Wrap) -> Callee:
    op, declared = unit.definitions[unit.callee(wrap.function).name], unit.definitions.get(wrap.name)
    with unit.errors_at(op):
        _check_name(wrap.name)
        derivative = requests.derivative(unit, wrap.request(unit))
    if declared and (declared.name != "func.func" or wrap.name != wrap.function):
        with unit.errors_at(declared):
            if declared.name != "func.func" or declared.has_body:
                raise EnzympyError(
                    f"@{wrap.name} is already defined", hint="give --enzyme-wrap another `outfn`"
                )
            expected = unit.callees[wrap.name]
            require_kinds(f"the arguments of @{wrap.name}", expected.inputs, derivative.inputs)
            require_kinds(f"the results of @{wrap.name}", expected.outputs, derivative.outputs)
    return derivative


def _program(unit: Unit, main: Callee) -> None:
    """A result of the type i32 is the exit status. Other numbers are printed."""
    if main.inputs or not all(isinstance(kind, Float | Integer) for kind in main.outputs):
        raise EnzympyError("to be run, @main must take nothing, and return nothing or numbers")
    with unit.function("main", "main", I32, [], "") as b:
        results = split_all(main.outputs, main.call(b, []))
        is_status = [each.type for each in results] == [I32]
        for each in [] if is_status else results:
            print_number(b, each, "%e")
        b.ret(results[0] if is_status else zero(I32))
