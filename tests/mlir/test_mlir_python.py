"""`enzympy.load` on MLIR, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import enzympy
from enzympy import EnzympyError

MODEL = """
func.func @energy(%x: tensor<?xf64>, %k: f64) -> f64 {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf64>
  %squares = arith.mulf %x, %x : tensor<?xf64>
  %sum = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> f64 {
    %square = tensor.extract %squares[%i] : tensor<?xf64>
    affine.yield %square : f64
  }
  %result = arith.mulf %sum, %k : f64
  return %result : f64
}
func.func @gradient(%x: tensor<?xf64>, %k: f64) -> tensor<?xf64> {
  %one = arith.constant 1.0 : f64
  %g = enzyme.autodiff @energy(%x, %k, %one) {
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_const>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]} : (tensor<?xf64>, f64, f64) -> tensor<?xf64>
  return %g : tensor<?xf64>
}
func.func @product(%x: tensor<?x2xf32>, %y: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %r = arith.mulf %x, %y : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}
func.func @prefix(%m: memref<?xf64>, %x: tensor<?xf64>) -> tensor<?xf64> {
  %length = affine.load %m[0] : memref<?xf64>
  %twice = arith.addf %length, %length : f64
  affine.store %twice, %m[0] : memref<?xf64>
  %whole = arith.fptosi %length : f64 to i64
  %n = arith.index_cast %whole : i64 to index
  %r = tensor.extract_slice %x[0] [%n] [1] : tensor<?xf64> to tensor<?xf64>
  return %r : tensor<?xf64>
}
func.func @square(%in: memref<2xf64>, %out: memref<2xf64>) {
  affine.for %i = 0 to 2 {
    %x = affine.load %in[%i] : memref<2xf64>
    %y = arith.mulf %x, %x : f64
    affine.store %y, %out[%i] : memref<2xf64>
  }
  return
}
func.func @modulus(%z: complex<f64>, %w: tensor<1xcomplex<f64>>) -> f64 {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %w[%c0] : tensor<1xcomplex<f64>>
  %product = complex.mul %z, %first : complex<f64>
  %r = complex.abs %product : complex<f64>
  return %r : f64
}
func.func @brain(%x: bf16) -> bf16 {
  return %x : bf16
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("python") / "model.mlir"
    path.write_text(MODEL)
    return enzympy.load(path)


def test_gradient_and_hessian(model):
    x = np.array([1.0, 2.0, 3.0])
    value, (dx, dk) = model.value_and_grad("energy")(x, 0.5)
    assert_allclose([value, dk, *dx], [7, 14, *x])
    assert_allclose(model.hessian("energy", 0)(x, 0.5), np.eye(3))


def test_a_request_in_the_file_and_its_derivative(model):
    x = np.array([1.0, 2.0, 3.0])
    assert_allclose(model.function("gradient")(x, 2.0), 4 * x)
    assert_allclose(model.jacobian("gradient", 1)(x, 2.0), 2 * x)


def test_a_result_of_dynamic_size(model):
    x, y = np.arange(12, dtype="f4").reshape(2, 3, 2)
    result, pullback = model.vjp("product", 0)(x, y)
    assert_allclose([result, pullback(x)], [x * y, x * y], strict=True)


def test_a_size_that_depends_on_memory_which_is_written_once(model):
    memory = np.array([2.0])
    assert_allclose(model.function("prefix")(memory, np.arange(5.0)), [0, 1])
    assert memory == 4


def test_a_memref_that_is_written_is_an_output(model):
    out = np.zeros(2)
    assert_allclose(model.jacobian("square", 0)(np.array([2.0, 3.0]), out), np.diag([4, 6]))
    assert_allclose(out, [4, 9])


def test_complex_numbers(model):
    dz, dw = model.grad("modulus")(3 + 4j, np.array([2j]))
    assert_allclose([dz, dw[0]], [2 * (3 + 4j) / 5, 5j])


def test_what_does_not_fit(model, tmp_path):
    product, x = model.function("product"), np.ones((3, 2), "f4")
    with pytest.raises(TypeError, match=r"argument 1 \(`y`\) of product must be a NumPy array of float32"):
        product(x, np.ones((3, 2)))
    with pytest.raises(ValueError, match=r"must have shape \(any, 2\)"):
        product(x, x.reshape(2, 3))
    with pytest.raises(EnzympyError, match=r"model.mlir:21:8: the operands of `arith.mulf` differ in size"):
        product(x, x[:2])
    with pytest.raises(EnzympyError, match="NumPy has no type for bf16"):
        model.function("brain")
    (tmp_path / "bad.mlir").write_text(MODEL.replace("%sum, %k", "%sum, %n"))
    with pytest.raises(EnzympyError, match=r"bad.mlir:10:30: %n has type index, but is used as f64"):
        enzympy.load(tmp_path / "bad.mlir")
