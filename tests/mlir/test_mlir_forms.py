"""What older versions and the lowering passes of MLIR print, and operations that its tools cannot run."""

import re

import numpy as np
import pytest
from mlir_tools import OPT, by_enzympy, needs_mlir, types_in
from toolchain import ENZYMPY, run

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import MlirSettings
from enzympy.mlir.translate import translate

X = np.array([0.7, 1.3, 1.9, 1.1])
START = """
func.func @NAME(%x: memref<4xf64>) -> f64 attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1.0 : f64
  %first = memref.load %x[%c0] : memref<4xf64>
  %second = memref.load %x[%c1] : memref<4xf64>
"""
GRADIENT = """
func.func @dNAME(%x: memref<4xf64>, %dx: memref<4xf64>) attributes {llvm.emit_c_interface} {
  %one = arith.constant 1.0 : f64
  enzyme.autodiff @NAME(%x, %dx, %one) {activity = [#enzyme<activity enzyme_dup>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]} : (memref<4xf64>, memref<4xf64>, f64) -> ()
  return
}
"""


def reduction(*kinds):
    """In the generic syntax. The first result is `%r`."""
    types, terms = ", ".join(["f64"] * len(kinds)), ", ".join(["%v"] * len(kinds))
    return f"""
    %r{", %other" * (len(kinds) - 1)} = "affine.parallel"() ({{
    ^bb0(%i: index):
      %v = memref.load %x[%i] : memref<4xf64>
      affine.yield {terms} : {types}
    }}) {{reductions = {list(kinds)}, steps = [1], lowerBoundsGroups = dense<1> : tensor<1xi32>,
      upperBoundsGroups = dense<1> : tensor<1xi32>, lowerBoundsMap = affine_map<() -> (0)>,
      upperBoundsMap = affine_map<() -> (4)>}} : () -> ({types})"""


def function(name, body):
    return f"{START}{body}\nreturn %r : f64\n}}\n".replace("NAME", name)


def check(text, oracles, path):
    library = by_enzympy(text + "".join(GRADIENT.replace("NAME", name) for name in oracles), path)
    for name, oracle in oracles.items():
        (value,) = library.call(name, types_in("memref<4xf64>"), types_in("f64"), [X.copy()])
        gradient, expected = np.zeros(4), [(oracle(X + h) - oracle(X - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
        library.call(f"d{name}", types_in("memref<4xf64>") * 2, [], [X.copy(), gradient])
        np.testing.assert_allclose([value, *gradient], [oracle(X), *expected], 1e-5, 1e-6, err_msg=name)


# Bodies that compute `%r`.
WRITTEN = {
    "old_numbers": (reduction(9, 6), np.prod),
    "old_reduce": (
        """%r, %s = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%one, %one) -> (f64, f64) {
          %v = memref.load %x[%i] : memref<4xf64>
          scf.reduce(%v) : f64 { ^bb0(%a: f64, %b: f64):
            %c = arith.mulf %a, %b : f64
            scf.reduce.return %c : f64 }
          %w = math.sin %v : f64
          scf.reduce(%w) : f64 { ^bb0(%a: f64, %b: f64):
            scf.reduce.return %b : f64 }
          scf.yield
        }""",
        np.prod,
    ),
    "private_atomics": (
        """%m = memref.alloca() : memref<f64>
        memref.store %one, %m[] : memref<f64>
        "affine.for"() ({ ^bb0(%i: index):
          %v = memref.load %x[%i] : memref<4xf64>
          %a = memref.atomic_rmw maxf %v, %m[] : (f64, memref<f64>) -> f64
          %b = memref.atomic_rmw mulf %v, %m[] : (f64, memref<f64>) -> f64
        }) {lower_bound = affine_map<() -> (1)>, upper_bound = affine_map<() -> (3)>, step = 1} : () -> ()
        %r = memref.load %m[] : memref<f64>""",
        lambda x: x[2] ** 2,
    ),
    "gathered": (
        """%t = bufferization.to_tensor %x : memref<4xf64>
        %m = tensor.expand_shape %t [[0, 1]] : tensor<4xf64> into tensor<2x2xf64>
        %from = arith.constant dense<[[1], [0]]> : tensor<2x1xindex>
        %to = arith.constant dense<[[0], [1]]> : tensor<2x1xi32>
        %g = tensor.gather %m[%from] gather_dims([1])
          : (tensor<2x2xf64>, tensor<2x1xindex>) -> tensor<2x2xf64>
        %e = math.exp %g : tensor<2x2xf64>
        %rows = tensor.expand_shape %e [[0], [1, 2]] : tensor<2x2xf64> into tensor<2x1x2xf64>
        %s = tensor.scatter %rows into %m[%to] scatter_dims([0]) unique
          : (tensor<2x1x2xf64>, tensor<2x2xf64>, tensor<2x1xi32>) -> tensor<2x2xf64>
        %r = affine.for %i = 0 to 4 iter_args(%sum = %one) -> f64 {
          %at:2 = affine.delinearize_index %i into (2, 2) : index, index
          %j = affine.linearize_index disjoint [%at#1, %at#0] by (2) : index
          %v = tensor.extract %s[%at#0, %at#1] : tensor<2x2xf64>
          %w = tensor.extract %t[%j] : tensor<4xf64>
          %next = math.fma %v, %w, %sum : f64
          affine.yield %next : f64
        }""",
        lambda x: 1 + np.exp(x[[1, 3, 0, 2]]) @ x[[0, 2, 1, 3]],
    ),
    "chosen": (
        """%f = func.constant @sin : (f64) -> f64
        %g = func.constant @cos : (f64) -> f64
        %less = arith.cmpf olt, %second, %first : f64
        %h = arith.select %less, %f, %g : (f64) -> f64
        %r = func.call_indirect %h(%first) : (f64) -> f64""",
        lambda x: np.cos(x[0]),
    ),
}
LOWERED = {
    "single": (
        """%a = arith.truncf %first : f64 to f32
        %b = arith.truncf %second : f64 to f32
        %z = complex.create %a, %b : complex<f32>
        %k = complex.constant [0.5 : f32, -1.0 : f32] : complex<f32>
        %c = complex.conj %z : complex<f32>
        %p = complex.pow %c, %k : complex<f32>
        %m = complex.abs %p : complex<f32>
        %r = arith.extf %m : f32 to f64""",
        lambda x: abs((x[0] - 1j * x[1]) ** (0.5 - 1j)),
    ),
    "strided": (
        """%m = memref.alloca() : memref<2x3xf64>
        %from = memref.expand_shape %x [[0, 1]] output_shape [2, 2] : memref<4xf64> into memref<2x2xf64>
        %to = memref.subview %m[0, 1] [2, 2] [1, 1]
          : memref<2x3xf64> to memref<2x2xf64, strided<[3, 1], offset: 1>>
        memref.copy %from, %to : memref<2x2xf64> to memref<2x2xf64, strided<[3, 1], offset: 1>>
        %old = memref.atomic_rmw addf %second, %m[%c1, %c1] : (f64, memref<2x3xf64>) -> f64
        %new = memref.load %m[%c1, %c1] : memref<2x3xf64>
        %r = arith.mulf %new, %first : f64""",
        lambda x: (x[2] + x[1]) * x[0],
    ),
}


def program(cases):
    text = "".join(function(name, body) for name, (body, _) in cases.items())
    return text, {name: oracle for name, (_, oracle) in cases.items()}


@needs_mlir
def test_written_forms(tmp_path):
    text, oracles = program(WRITTEN)
    declared = "func.func private @sin(f64) -> f64\nfunc.func private @cos(f64) -> f64\n"
    check(declared + text, oracles, tmp_path / "written")


@needs_mlir
@pytest.mark.parametrize("syntax", ["--mlir-print-local-scope", "--mlir-print-op-generic"])
def test_lowered_forms(syntax, tmp_path):
    text, oracles = program(LOWERED)
    passes = ["--convert-complex-to-libm", "--convert-complex-to-llvm", "--expand-strided-metadata"]
    passes += ["--finalize-memref-to-llvm", "--reconcile-unrealized-casts"]
    check(run(OPT, *passes, syntax, input=text), oracles, tmp_path / "lowered")


@pytest.mark.parametrize(
    ("kinds", "instruction"),
    [((9, 12), "llvm.minnum"), ((9, 13), "fmul"), ((3,), "llvm.maximum"), ((4,), "llvm.maximum")],
)
def test_the_types_tell_the_numbering_of_reductions(kinds, instruction):
    text = translate("a.mlir", function("f", reduction(*kinds)), MlirSettings())
    assert re.search(r"fmul|llvm\.m\w+", text)[0] == instruction


@pytest.mark.parametrize(
    ("kinds", "message"), [((9, 0), "`minnumf` in MLIR 22 and `mulf` in MLIR 19"), ((4, 6), "do not fit")]
)
def test_an_unknown_numbering_is_refused(kinds, message):
    with pytest.raises(EnzympyError, match=message):
        translate("a.mlir", function("f", reduction(*kinds)), MlirSettings())


def test_a_scope_gives_back_its_stack():
    text = """func.func @main() -> f64 {
      %one = arith.constant 1.0 : f64
      %r = affine.for %i = 0 to 100000 iter_args(%sum = %one) -> f64 {
        %s = memref.alloca_scope -> f64 {
          %n = affine.apply affine_map<(i) -> (i mod 7 + 1000)>(%i)
          %m = memref.alloca(%n) : memref<?xf64>
          affine.store %sum, %m[%i mod 9] : memref<?xf64>
          affine.store %one, %m[%i mod 5 + 9] : memref<?xf64>
          %v = affine.load %m[%i mod 9] : memref<?xf64>
          memref.alloca_scope.return %v : f64
        }
        %next = arith.addf %s, %one : f64
        affine.yield %next : f64
      }
      return %r : f64
    }"""
    assert float(run(*ENZYMPY, "-run", input=text)) == 100_001


def test_unusual_text():
    assert "@f(" in translate("a.mlir", "// Old line ends.\rfunc.func @f() {\rreturn\r}\r", MlirSettings())
    assert "define" not in translate("a.mlir", "// Just a comment.\n", MlirSettings())
    with pytest.raises(EnzympyError, match=r"unexpected character '\\xa0'"):
        translate("a.mlir", "func.func\xa0@f()", MlirSettings())
