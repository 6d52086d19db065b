"""Builds MLIR into shared libraries, by enzympy and by MLIR's own tools, and calls their C interface."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from toolchain import ENZYMPY, NEWEST, run

from enzympy.llvm.jit import BFLOAT_ROUNDING

HERE = Path(__file__).parent
LLVM = Path("/usr/lib/llvm-22")
OPT, TRANSLATE = LLVM / "bin/mlir-opt", LLVM / "bin/mlir-translate"
needs_mlir = pytest.mark.skipif(
    not OPT.exists() or NEWEST.version < 22, reason="needs mlir-22-tools and clang-22"
)

LOWERING = [
    *("--convert-elementwise-to-linalg", "--convert-tensor-to-linalg", "--empty-tensor-to-alloc-tensor"),
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops allow-unknown-ops",
    *("--convert-linalg-to-loops", "--convert-complex-to-standard"),
    *("--math-expand-ops=ops=clampf", "--math-extend-to-supported-types", "--convert-math-to-funcs"),
    *(
        "--convert-math-to-llvm",
        "--convert-math-to-libm",
        "--arith-expand",
        "--expand-realloc",
        "--memref-expand",
    ),
    *("--expand-strided-metadata", "--scf-forall-to-for", "--lower-affine", "--convert-scf-to-cf"),
    *("--convert-to-llvm", "--reconcile-unrealized-casts"),
]
DTYPES = {
    "f16": "f2",
    "bf16": "u2",
    "f32": "f4",
    "f64": "f8",
    "i1": "?",
    "i32": "i4",
    "i64": "i8",
    "index": "i8",
}


@dataclass(frozen=True)
class Type:
    """Values are arrays of doubles or integers. A complex number is a last dimension of two."""

    text: str

    @property
    def element(self):
        return re.search(r"b?f\d+|i\d+|index", self.text)[0]

    @property
    def is_float(self):
        return "f" in self.element

    @property
    def is_memref(self):
        return self.text.startswith("memref")

    @property
    def is_shaped(self):
        return self.text.startswith(("memref", "tensor"))

    @property
    def dimensions(self):
        return re.findall(r"(\d+|\?)x", self.text)

    @property
    def pair(self):
        return (2,) * ("complex" in self.text)

    def encode(self, values):
        if self.element == "bf16":
            return (np.array(values, "f4").view("u4") >> 16).astype("u2")
        return np.array(values, DTYPES[self.element])

    def decode(self, stored):
        stored = (stored.astype("u4") << 16).view("f4") if self.element == "bf16" else stored
        return stored.astype("f8" if self.is_float else "i8")

    @property
    def outer(self):
        if self.is_shaped:
            return np.dtype(("i8", (3 + 2 * len(self.dimensions),)))
        return np.dtype((DTYPES[self.element], self.pair))


def types_in(text):
    return [
        Type(each) for each in re.findall(r"(?:memref|tensor|complex)<\S*?>+|\b(?:b?f\d+|i\d+|index)\b", text)
    ]


def signatures(printed):
    """Those of the public functions in the output of `mlir-opt`."""
    found = re.findall(
        r"func\.func @(\w+)\((.*?)\)(?: -> (.*?))? attributes", re.sub(r"\n +->", " ->", printed)
    )
    return {name: (types_in(inputs), types_in(outputs)) for name, inputs, outputs in found}


def with_c_interface(text, *options):
    passes = "--pass-pipeline=builtin.module(func.func(llvm-request-c-wrappers))"
    return run(OPT, "--allow-unregistered-dialect", passes, *options, input=text)


def _link(ir, *inputs):
    run(*NEWEST.cc, "-w", "-shared", "-fPIC", ir, *inputs, "-lm", "-o", ir.with_suffix(".so"))
    return ctypes.CDLL(str(ir.with_suffix(".so")))


def by_mlir(text, path, *others):
    ir = run(
        TRANSLATE, "--allow-unregistered-dialect", "--mlir-to-llvmir", input=run(OPT, *LOWERING, input=text)
    )
    path.with_suffix(".ll").write_text(ir + BFLOAT_ROUNDING)
    return Library(
        _link(
            path.with_suffix(".ll"),
            *others,
            LLVM / "lib/libmlir_c_runner_utils.so.22.1",
            f"-Wl,-rpath,{LLVM}/lib",
        )
    )


def by_enzympy(text, path, *options):
    path.with_suffix(".mlir").write_text(text)
    run(*ENZYMPY, "-enzyme", path.with_suffix(".mlir"), *options, "-o", path.with_suffix(".ll"))
    return counted(path.with_suffix(".ll"))


def counted(ir):
    wraps = "-Wl," + ",".join(f"--wrap={name}" for name in ("malloc", "calloc", "aligned_alloc", "free"))
    return Library(_link(ir, HERE / "counting.c", wraps), counts=True)


class Library:
    def __init__(self, library, counts=False):
        self.library, self.counts = library, counts

    def call(self, name, inputs, outputs, arguments):
        """The results. Memrefs among the arguments are updated. No other memory may be changed or lost."""
        live = ctypes.c_long.in_dll(self.library, "live") if self.counts else ctypes.c_long()
        stored = [type_.encode(argument) for type_, argument in zip(inputs, arguments, strict=True)]
        operands = [
            each for type_, array in zip(inputs, stored, strict=True) for each in _operands(type_, array)
        ]
        function, before = self.library[f"_mlir_ciface_{name}"], live.value
        record = np.zeros((), np.dtype([("", type_.outer) for type_ in outputs], align=True))
        if outputs[1:] or any(type_.is_shaped or type_.pair for type_ in outputs):
            function(ctypes.c_void_p(record.ctypes.data), *operands)
        else:
            function.restype = ctypes.c_double if outputs and outputs[0].is_float else ctypes.c_long
            ctypes.memmove(record.ctypes.data, bytes(function.restype(function(*operands))), record.nbytes)
        results = [
            self._result(type_, record[field])
            for type_, field in zip(outputs, record.dtype.names, strict=True)
        ]
        for type_, argument, array in zip(inputs, arguments, stored, strict=True):
            if type_.is_memref:
                argument[...] = type_.decode(array)
            elif self.counts:
                assert (array == type_.encode(argument)).all(), f"{name} has changed a tensor"
        assert live.value == before, f"{name} has lost {live.value - before} allocations"
        return results

    def _result(self, type_, member):
        if not type_.is_shaped:
            return type_.decode(member)
        allocation, aligned, offset, *extents = member.tolist()
        rank, scalar = len(type_.dimensions), np.dtype(DTYPES[type_.element])
        size = scalar.itemsize * (2 if type_.pair else 1)
        strides = [*(stride * size for stride in extents[rank:]), *[scalar.itemsize] * len(type_.pair)]
        first = np.frombuffer((ctypes.c_char * size).from_address(aligned + offset * size), scalar)
        result = type_.decode(np.lib.stride_tricks.as_strided(first, (*extents[:rank], *type_.pair), strides))
        if self.counts:
            self.library["__wrap_free"](ctypes.c_void_p(allocation))
        return result


def _operands(type_, array):
    """Any float travels in the low bytes of the register or the stack slot that a double would have."""
    if type_.is_shaped:
        rank, size = len(type_.dimensions), array.itemsize * (2 if type_.pair else 1)
        members = [array.ctypes.data] * 2 + [
            0,
            *array.shape[:rank],
            *(n // size for n in array.strides[:rank]),
        ]
        return [(ctypes.c_long * len(members))(*members)]
    if not type_.is_float:
        return [ctypes.c_long(int(array))]
    return [ctypes.c_double.from_buffer_copy(each.tobytes().ljust(8, b"\0")) for each in array.flat]
