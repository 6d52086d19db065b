"""The inline elementary functions against the C library, over their whole range."""

import ctypes
import math
import random
import struct

import llvmlite.binding as llvm
import pytest

from enzympy.ir.builder import start_function
from enzympy.ir.module import Module
from enzympy.ir.types import DOUBLE, FLOAT
from enzympy.llvm.optimize import parse
from enzympy.runtime.elementary import inline_call

MOST_ULPS = 4
SPECIAL = [
    0.0,
    -0.0,
    math.inf,
    -math.inf,
    math.nan,
    1.0,
    -1.0,
    5e-324,
    1e-310,
    1e-42,
    709.7,
    710.0,
    -745.0,
    88.7,
]
LIBM = ctypes.CDLL(None)


def compiled(name, type_, c_type):
    module = Module()
    b, function = start_function(module, "tested", type_, [type_])
    function.prefix = ""
    b.ret(inline_call(b, name, function.parameters[0]))
    module.define(function)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(parse(str(module)), machine)
    return engine, ctypes.CFUNCTYPE(c_type, c_type)(engine.get_function_address("tested"))


def points(seed):
    draw = random.Random(seed)
    yield from SPECIAL
    for _ in range(3000):
        yield draw.uniform(-3, 3)
        yield draw.uniform(-760, 760)
        yield draw.choice([-1, 1]) * 10 ** draw.uniform(-320, 308)
        yield draw.randrange(60_000) * math.pi / 2


def ulps_apart(first, second, code):
    if math.isnan(first) or math.isnan(second):
        return 0 if math.isnan(first) and math.isnan(second) else math.inf
    one, other = (int.from_bytes(struct.pack(">" + code, each + 0.0)) for each in (first, second))
    return abs(one - other)


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "sin", "cos"])
@pytest.mark.parametrize(("type_", "c_type"), [(DOUBLE, ctypes.c_double), (FLOAT, ctypes.c_float)], ids=str)
def test_agrees_with_libm(name, type_, c_type):
    _engine, ours = compiled(name, type_, c_type)
    theirs = ctypes.CFUNCTYPE(c_type, c_type)((name + "f" * (type_ is FLOAT), LIBM))
    error, worst = max((ulps_apart(ours(x), theirs(x), c_type._type_), x) for x in points(name))
    assert error <= MOST_ULPS, f"{name}({worst!r}) = {ours(worst)!r}, not {theirs(worst)!r}"
