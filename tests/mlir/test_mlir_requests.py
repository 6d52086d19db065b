"""Activities, widths, batches and nesting, against closed forms."""

import re
import shlex
import subprocess

import numpy as np
import pytest
from mlir_tools import HERE, OPT, TRANSLATE, by_enzympy, by_mlir, needs_mlir, signatures, types_in
from numpy.testing import assert_allclose
from toolchain import ENZYMPY, run

pytestmark = needs_mlir

PUBLIC = r"(?m)^(func\.func @.*) \{$"
TEXT = re.sub(PUBLIC, r"\1 attributes {llvm.emit_c_interface} {", (HERE / "requests.mlir").read_text())


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Complex numbers go in and come out as NumPy's."""
    library = by_enzympy(TEXT, tmp_path_factory.mktemp("requests") / "requests")

    def call(name, *arguments):
        inputs, outputs = signatures(TEXT)[name]
        given = [np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x for x in arguments]
        results = library.call(name, inputs, outputs, given)
        return [x @ [1, 1j] if type_.pair else x for x, type_ in zip(results, outputs, strict=True)]

    return call


def numbers(*shapes):
    random = np.random.default_rng(1)
    return [random.uniform(0.5, 1.5, shape) for shape in shapes]


def assert_all_close(found, expected):
    for each, wanted in zip(found, expected, strict=True):
        assert_allclose(each, wanted, 1e-12)


def test_all_activities(call):
    x, y, s, t = 0.7, 1.3, 2.0, -0.4
    assert_all_close(call("forward_activities", x, s, y), [s / y, x * y, s * y, np.sin(x)])
    assert_all_close(
        call("reverse_activities", x, y, s, t), [np.sin(x), x / y, s * y + t / y, s * x - t * x / y**2]
    )


def test_width_in_forward_mode(call):
    s, ds, x, dx, v, dv, z, dz = numbers((), 3, 5, (3, 5), 5, (3, 5), (), 3)
    z, dz, column = z * (1 + 2j), dz * (3 - 1j), ds[:, None]
    memory = [v * s * s, dv * s * s + v * 2 * s * column]
    assert_all_close(
        call("wide_forward", s, ds, x, dx, v, dv, z, dz), [s * x, s * dx + column * x, 2 * z * dz]
    )
    assert_all_close([v, dv], memory)


def test_width_in_reverse_mode_which_conjugates(call):
    s, x, v, dv, z, seed, z_seed = numbers((), 5, 5, (3, 5), (), (3, 5), 3)
    z, z_seed, memory = z * (1 + 2j), z_seed * (3 - 1j), [v * s * s, dv * s * s]
    expected = [s * x, seed @ x + 2 * s * dv @ v, s * seed, np.conj(2 * z) * z_seed]
    assert_all_close(call("wide_reverse", s, x, v, dv, z, seed, z_seed), expected)
    assert_all_close([v, dv], memory)


@pytest.mark.parametrize("size", [0, 1, 7])
def test_nested_requests(call, size):
    x, v = numbers(size, size)
    assert_all_close(call("cube_forward", x) + call("cube_reverse", x), [3 * x**3] * 2)
    assert_all_close(call("nested", x, v), [9 * x * x * v] * 4)


def test_batch(call):
    s, x, v, z = numbers((2, 3), (2, 3, 4), (2, 3, 4), (2, 3))
    scaled = v * s[..., None] ** 2
    assert_all_close(
        [*call("batch", s, x, v, z * (1 + 2j)), v], [s[..., None] * x, (z * (1 + 2j)) ** 2, scaled]
    )
    x, seed = numbers((2, 3), (2, 3))
    assert_all_close(call("gradient_of_batch", x, seed), [9 * x * x * seed])


def test_what_has_no_derivative(call):
    x, v = numbers(2, 2)
    assert_all_close(call("no_derivative", x, v, 5), [2 * x * v, [0, 0], 0, 2 * x * v, 0])


def test_regions_take_what_they_capture_as_constant(call):
    assert_all_close(call("regions", 3.0, np.array([2.0, 5.0])), [25, 3])


def test_views_and_pointers(call):
    matrix = np.array([[3.0, 0.5], [7.0, 2.0]])
    call("columns", matrix)
    assert_all_close([matrix, *call("pointers", 3.0, 2.0)], [[[3, 12.5], [9, 0]], 12])


def test_a_dup_result_in_reverse_mode_gives_its_shadow(call):
    assert call("shadow_of_a_result", np.array([3.0, 1.0]), np.zeros(2), 2.0) == [12]


def test_a_tensor_may_have_any_strides(call):
    x, seed = numbers((3, 2), (2, 3))
    assert_all_close(call("gradient_of_batch", x.T, seed), [9 * x.T**2 * seed])


PRODUCT = """
func.func @product(%a: tensor<?x3xf64>, %b: tensor<3x2xf64>) -> tensor<?x2xf64> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = tensor.dim %a, %c0 : tensor<?x3xf64>
  %empty = tensor.empty(%rows) : tensor<?x2xf64>
  %zeros = linalg.fill ins(%zero : f64) outs(%empty : tensor<?x2xf64>) -> tensor<?x2xf64>
  %c = linalg.matmul ins(%a, %b : tensor<?x3xf64>, tensor<3x2xf64>)
    outs(%zeros : tensor<?x2xf64>) -> tensor<?x2xf64>
  return %c : tensor<?x2xf64>
}
func.func @gradient(%a: tensor<?x3xf64>, %b: tensor<3x2xf64>, %seed: tensor<?x2xf64>)
    -> (tensor<?x3xf64>, tensor<3x2xf64>) attributes {llvm.emit_c_interface} {
  %r:2 = "enzyme.autodiff"(%a, %b, %seed) {fn = @product,
    activity = [#enzyme<activity enzyme_active>, #enzyme<activity enzyme_active>],
    ret_activity = [#enzyme<activity enzyme_activenoneed>]}
    : (tensor<?x3xf64>, tensor<3x2xf64>, tensor<?x2xf64>) -> (tensor<?x3xf64>, tensor<3x2xf64>)
  return %r#0, %r#1 : tensor<?x3xf64>, tensor<3x2xf64>
}
"""


def test_linalg_by_the_passes_that_the_error_names(tmp_path):
    refused = subprocess.run([*ENZYMPY, "-enzyme"], input=PRODUCT, capture_output=True, text=True)
    assert refused.stderr.startswith("<stdin>:7:12: error: the operation `linalg.fill` is not supported")
    lowered = run(OPT, *shlex.split(refused.stderr.partition("mlir-opt")[2]), input=PRODUCT)
    library, (a, b, seed) = by_enzympy(lowered, tmp_path / "product"), numbers((4, 3), (3, 2), (4, 2))
    library.counts = False  # This route frees no memory, in MLIR either.
    types = types_in("tensor<?x3xf64> tensor<3x2xf64> tensor<?x2xf64>")
    assert_all_close(library.call("gradient", types, types[:2], [a, b, seed]), [seed @ b.T, a.T @ seed])


VECTORS = """
func.func @f(%x: f64) -> f64 {
  %both = vector.broadcast %x : f64 to vector<2xf64>
  %square = vector.reduction <mul>, %both : vector<2xf64> into f64
  return %square : f64
}
"""


def test_another_dialect_by_the_way_that_the_error_names(tmp_path):
    refused = subprocess.run([*ENZYMPY, "-enzyme"], input=VECTORS, capture_output=True, text=True)
    lowered = run(OPT, *re.findall(r"--[\w-]+", refused.stderr.partition("mlir-translate")[0]), input=VECTORS)
    run(TRANSLATE, "--mlir-to-llvmir", "-o", tmp_path / "f.ll", input=lowered)
    wrap = "--enzyme-wrap=infn=f outfn=df argTys=enzyme_dup retTys=enzyme_dupnoneed"
    library = by_enzympy("func.func private @f(f64) -> f64", tmp_path / "df", tmp_path / "f.ll", wrap)
    assert library.call("df", types_in("f64 f64"), types_in("f64"), [3.0, 0.5]) == [3]


WRAPPED = """
func.func @f(%x: memref<?xf64>, %s: f64) -> f64 {
  %first = affine.load %x[1] : memref<?xf64>
  %square = arith.mulf %first, %first : f64
  %result = arith.mulf %square, %s : f64
  return %result : f64
}
"""


def test_wrap(tmp_path):
    settings = [
        "infn=f outfn=forward argTys=enzyme_dup,enzyme_const retTys=enzyme_dup mode=ForwardMode",
        "infn=f outfn=reverse argTys=enzyme_dup,enzyme_active retTys=enzyme_activenoneed "
        "mode=ReverseModeCombined",
        "infn=f outfn=both argTys=enzyme_const, enzyme_active retTys=enzyme_active mode=ReverseModeCombined",
        "infn=both outfn=second argTys=enzyme_dup,enzyme_const,enzyme_const "
        "retTys=enzyme_constnoneed,enzyme_dupnoneed",
        "infn=f outfn= argTys=enzyme_const,enzyme_dup retTys=enzyme_dupnoneed width=2",
    ]
    library = by_enzympy(WRAPPED, tmp_path / "wrapped", *(f"--enzyme-wrap={each}" for each in settings))
    m, s, t = types_in("memref<?xf64> f64 tensor<2xf64>")
    x, dx = np.array([0.0, 3.0]), np.array([0.0, 0.5])
    assert_all_close(library.call("forward", [m, m, s], [s, s], [x, dx, 2.0]), [18, 6])
    assert_all_close(library.call("both", [m, s, s], [s, s], [x, 2.0, 10.0]), [18, 90])
    assert_all_close(library.call("second", [m, m, s, s], [s], [x, dx, 2.0, 10.0]), [30])
    assert_all_close(library.call("f", [m, s, t], [t], [x, 2.0, np.array([1.0, 2.0])]), [[9, 18]])
    assert_all_close([*library.call("reverse", [m, m, s, s], [s], [x, dx, 2.0, 10.0]), dx], [90, [0, 120.5]])


OURS = """
func.func private @theirs(tensor<?xf64>, complex<f32>) -> (tensor<?xf64>, complex<f32>)
func.func private @by_c_interface(memref<?x2xf64>) -> memref<?x2xf64> attributes {llvm.emit_c_interface}
func.func @ours(%m: memref<?x2xf64>, %x: tensor<?xf64>, %z: complex<f32>)
    -> (f64, tensor<?xf64>, complex<f32>) {
  %same = call @by_c_interface(%m) : (memref<?x2xf64>) -> memref<?x2xf64>
  %element = affine.load %same[2, 1] : memref<?x2xf64>
  %r:2 = call @theirs(%x, %z) : (tensor<?xf64>, complex<f32>) -> (tensor<?xf64>, complex<f32>)
  %sum = arith.addf %r#0, %x : tensor<?xf64>
  return %element, %sum, %r#1 : f64, tensor<?xf64>, complex<f32>
}
"""
THEIRS = """
func.func @theirs(%x: memref<?xf64>, %z: complex<f32>) -> (memref<?xf64>, complex<f32>) {
  %zero = arith.constant 0.0 : f64
  affine.store %zero, %x[0] : memref<?xf64>
  %conjugate = complex.conj %z : complex<f32>
  return %x, %conjugate : memref<?xf64>, complex<f32>
}
func.func @by_c_interface(%m: memref<?x2xf64>) -> memref<?x2xf64> attributes {llvm.emit_c_interface} {
  return %m : memref<?x2xf64>
}
func.func private @ours(memref<?x2xf64>, memref<?xf64>, complex<f32>) -> (f64, memref<?xf64>, complex<f32>)
func.func @entry(%m: memref<?x2xf64>, %x: memref<?xf64>, %z: complex<f32>)
    -> (f64, memref<?xf64>, complex<f32>) attributes {llvm.emit_c_interface} {
  %r:3 = call @ours(%m, %x, %z)
    : (memref<?x2xf64>, memref<?xf64>, complex<f32>) -> (f64, memref<?xf64>, complex<f32>)
  return %r#0, %r#1, %r#2 : f64, memref<?xf64>, complex<f32>
}
"""


def test_calls_from_and_to_what_mlir_has_lowered(tmp_path):
    run(*ENZYMPY, "-enzyme", "-o", tmp_path / "ours.ll", input=OURS)
    library, (m, x) = by_mlir(THEIRS, tmp_path / "theirs", tmp_path / "ours.ll"), numbers((3, 2), 2)
    found = library.call("entry", *signatures(THEIRS)["entry"], [m, x, np.array([1.0, 2.0])])
    assert_all_close(found, [m[2, 1], x * [1, 2], [1, -2]])
