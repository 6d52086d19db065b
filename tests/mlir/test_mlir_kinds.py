"""What each type is to differentiation, by running the code that it emits."""

import numpy as np
import pytest
from mlir_tools import counted, needs_mlir, types_in
from numpy.testing import assert_array_equal

from enzympy.mlir import abi
from enzympy.mlir.arrays import Array
from enzympy.mlir.kinds import INDEX, Shaped, Tensor, kind_of
from enzympy.mlir.source import Source
from enzympy.mlir.syntax.parser import OpParser
from enzympy.mlir.translate import text_of
from enzympy.mlir.unit import Callee, Unit

ELEMENTS = [
    "index",
    "i32",
    *(form.format(t) for t in ("bf16", "f16", "f32", "f64") for form in ("{}", "complex<{}>")),
]
TYPES = [
    form.format(each)
    for each in ELEMENTS
    for form in ("{}", "tensor<3x2x{}>", "tensor<?x2x{}>", "memref<?x2x{}>")
]


def kind(text):
    return kind_of(OpParser(Source("", text), {}).parse_type())


def define(unit, name, own):
    """It returns the zero of x, the sum of x and its conjugate, and its size. It clears a memref."""

    def fill(b, arguments):
        (x,) = arguments
        total = own.sum(b, x, own.conjugate(b, x))
        results = [own.zero(b, x), total.stored(b) if isinstance(total, Array) else total, own.size(b, x)]
        if own.is_mutable:
            own.clear(b, x)
        return results

    value = Tensor(own.element, own.shape) if isinstance(own, Shaped) else own
    callee = unit.define(Callee(name, f"{name}.body", (own,), (own, value, INDEX)), fill)
    abi.export(unit, callee, abi.C_INTERFACE + name, c_interface=True)


@needs_mlir
def test_zero_sum_conjugate_size_and_clearing(tmp_path):
    unit = Unit(Source("kinds", ""))
    for number, text in enumerate(TYPES):
        define(unit, f"f{number}", kind(text))
    (tmp_path / "kinds.ll").write_text(text_of(unit))
    library = counted(tmp_path / "kinds.ll")
    for number, text in enumerate(TYPES):
        type_, index = types_in(f"{text} index")
        shape = (*(3, 2)[: 2 * type_.is_shaped], *type_.pair)
        x = np.arange(1.0, np.prod(shape) + 1).reshape(shape)
        expected = [
            0 * x,
            x * ([2, 0] if type_.pair else 2),
            type_.encode(x).nbytes,
            x * (not type_.is_memref),
        ]
        for found, wanted in zip(
            [*library.call(f"f{number}", [type_], [type_, type_, index], [x]), x], expected, strict=True
        ):
            assert_array_equal(found, wanted, text)


@pytest.mark.parametrize(
    ("text", "wide", "has_derivative"),
    [
        ("bf16", "tensor<4xbf16>", True),
        ("complex<f32>", "tensor<4xcomplex<f32>>", True),
        ("tensor<?x2xf64>", "tensor<4x?x2xf64>", True),
        ("memref<?xf16>", "memref<4x?xf16>", True),
        (
            "memref<2xf64, affine_map<(i)[s] -> (3 * i + s)>>",
            "memref<4x2xf64, strided<[?, 3], offset: ?>>",
            True,
        ),
        ("index", "tensor<4xindex>", False),
        ("memref<2xi32>", "memref<4x2xi32>", False),
    ],
)
def test_shadow_types(text, wide, has_derivative):
    own = kind(text)
    assert (own.shadow(1), str(own.shadow(4)), own.has_derivative) == (own, wide, has_derivative)
