"""`enzympy.load`, against closed forms."""

import ctypes
import gc
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, rosen, rosen_der, rosen_hess
from toolchain import CLANGS, EIGEN, NEWEST, run

import enzympy

HERE = Path(__file__).parent
X = np.random.default_rng(1).uniform(0.5, 1.5, 11)


@pytest.fixture(scope="module")
def model():
    return enzympy.load(HERE / "model.c")


@pytest.fixture(scope="module")
def energy(model):
    return model.value_and_grad("energy")


@pytest.fixture(scope="module")
def classes():
    return enzympy.load(HERE / "classes.cpp")


def test_value_and_grad(energy):
    value, (dx,) = energy(X, len(X))
    assert value == pytest.approx(rosen(X))
    assert_allclose(dx, rosen_der(X))
    assert energy(np.empty(0), 0)[0] == 0


@pytest.mark.parametrize(
    ("clang", "flags", "name"), [(CLANGS[0], ["-O0", "-S"], "a.ll"), (NEWEST, ["-O3", "-c", "-g"], "a.bc")]
)
def test_ir_and_bitcode(clang, flags, name, tmp_path):
    run(*clang.cc, *flags, "-emit-llvm", HERE / "model.c", "-o", tmp_path / name)
    model = enzympy.load(tmp_path / name)
    assert_allclose(model.grad("energy", 0)(X, len(X)), rosen_der(X))
    types = [each.dtype for each in model.signature("gather").parameters]
    assert types == [np.float32, np.int32, np.int32, np.float32]


def test_argnums(model):
    weights = X[::-1].copy()
    weights.flags.writeable = False
    by_scale, by_x, by_weights = weights @ (X * np.cos(2 * X)), 2 * weights * np.cos(2 * X), np.sin(2 * X)
    for found, expected in zip(
        model.grad("weighted")(2, X, weights, 11), (by_scale, by_x, by_weights), strict=True
    ):
        assert_allclose(found, expected)
    first, second = model.grad("weighted", (-2, 0))(2.0, X, weights, np.int8(11))
    assert_allclose(first, by_weights)
    assert second == pytest.approx(by_scale)
    _, same_twice, _ = model.grad("weighted")(2.0, X, X, 11)
    assert_allclose(same_twice, 2 * X * np.cos(2 * X))


def test_single_precision_and_integer_arrays(model):
    dx, dpower = model.grad("gather")(np.float32([2, 3]), np.int32([1, 1, 0]), 3, 2.0)
    assert dx.dtype == np.float32
    assert_allclose(dx, [4, 12])
    assert dpower == pytest.approx(18 * np.log(3) + 4 * np.log(2), rel=1e-5)


def test_second_derivatives(model):
    assert_allclose(model.hessian("energy", 0)(X, 11), rosen_hess(X), atol=1e-9)
    assert_allclose(model.hvp("energy", 0)((X, 11), X), rosen_hess(X) @ X)
    (by_ss, by_sx), (by_xs, by_xx) = model.hessian("weighted", (0, 1))(2.0, X, np.ones(11), 11)
    assert by_ss == pytest.approx(-(X**2) @ np.sin(2 * X))
    assert_allclose(by_sx, np.cos(2 * X) - 2 * X * np.sin(2 * X))
    assert_allclose(by_xs, by_sx)
    assert_allclose(by_xx, np.diag(-4 * np.sin(2 * X)))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobian(model, mode):
    matrix, y = np.linspace(-1, 1, 9 * 11).reshape(9, 11) / 4, np.full(9, np.nan)
    by_matrix, by_x = model.jacobian("layer", mode=mode)(matrix, X, y, 9, 11)
    slope = 1 - np.tanh(matrix @ X) ** 2
    assert_allclose(y, np.tanh(matrix @ X))
    assert_allclose(by_x, slope[:, None] * matrix)
    assert_allclose(by_matrix, np.diag(slope)[:, :, None] * X)

    x = X.copy()
    by_x, by_factor = model.jacobian("square_in_place", (0, 2), mode=mode)(x, 11, 3.0)
    assert_allclose(x, 3 * X**2)  # As after one call, though it took two.
    assert_allclose(by_x, np.diag(6 * X))
    assert_allclose(by_factor, X**2)


def test_several_outputs(model):
    arguments = 3.0, 4.0, np.zeros(()), np.zeros(())
    assert_allclose(model.jacobian("polar")(*arguments), [[0.6, 0.8], [-0.16, 0.12]])
    assert_allclose(model.jvp("polar")(arguments, (1, 0))[1], [0.6, -0.16])
    assert_allclose(model.vjp("polar")(*arguments)[1]((1, 10)), [-1, 2])
    radius, gradients = model.value_and_grad("polar", (0, 1), outputs=2)(*arguments)
    assert (radius, *gradients) == pytest.approx((5, 0.6, 0.8))
    assert model.function("polar")(*arguments) == 7


def test_a_pullback_outlives_changes_to_the_arguments(model):
    x = X.copy()
    result, pullback = model.vjp("square_in_place", (0, 2))(x, 11, 3.0)
    assert_allclose(result, 3 * X**2)
    x[:] = 0
    first, second = pullback(np.ones(11)), pullback(X)
    assert_allclose(first[0], 6 * X)
    assert_allclose(second[0], 6 * X**2)
    assert second[1] == pytest.approx(np.sum(X**3))
    del pullback
    gc.collect()
    assert_array_equal(x, 0)


def test_jvp_leaves_its_tangent_alone(model):
    tangent = np.ones(11)
    _, found = model.jvp("square_in_place", 0)((X.copy(), 11, 3.0), tangent)
    assert_allclose(found, 6 * X)
    assert_array_equal(tangent, 1)
    assert model.jvp("energy")((X, 11), (X,)) == pytest.approx((rosen(X), rosen_der(X) @ X))


def test_scratch_memory_keeps_derivatives(model):
    found = model.grad("through_scratch", 0)(X, np.empty(11), 11)
    assert_allclose(found, 2 * np.exp(X + X[::-1]))


def test_bytes_that_are_only_copied_have_the_type_of_the_array(model):
    jacobian = model.jacobian("copy", 0)
    for dtype in (np.float64, np.float32):
        x = np.ones(2, dtype)
        assert_array_equal(jacobian(x, x.copy(), x.nbytes), np.eye(2))


def test_structs(model):
    assert_allclose(model.function("combine")(2, 3), [5, 6])
    assert_allclose(model.jacobian("powers", 0)(2.0), [1, 4, 12])
    fields = [("power", np.int32), ("stiffness", float)]
    springs = np.array([(2, 5.0), (3, 7.0)], np.dtype(fields, align=True))
    by_springs, by_x = model.grad("springs")(springs, 2, 2.0)
    assert_allclose(by_springs["stiffness"], [4, 8])
    assert by_x == pytest.approx(104)
    with pytest.raises(TypeError, match="int32 at byte 0, float64 at byte 8"):
        model.function("springs")(springs.astype(fields), 2, 2.0)


def test_none_and_numbers_for_pointers(model):
    gradient = model.grad("optional", 0)
    assert_allclose(gradient(np.array([2.0, 3]), None), [3, 2])
    assert_allclose(gradient(np.array([2.0, 3]), 10), [13, 2])


def test_functions_share_their_globals(model):
    gradient = model.value_and_grad("configured", 0)
    model.function("configure")(2.5)
    assert gradient(2.0) == (20, 30)


def test_both_halves_see_one_shadow_of_a_global(model):
    assert_allclose(model.vjp("through_globals", 0)(X, 2, 3)[1](1)[:2], [8 * X[0] ** 7, 0])


def test_marker_calls_inside_a_function(model):
    assert model.value_and_grad("slope", 0)(2.0) == (64, 96)


def test_cxx(classes):
    assert_allclose(classes.grad("physics::norm", 0)(X), X / np.linalg.norm(X))
    assert_allclose(classes.hessian("norm", 0)(np.array([3.0, 4])), np.array([[16, -12], [-12, 9]]) / 125)
    assert classes.grad("cube<double>")(2.0) == (12,)
    assert classes.grad("twice(float)")(1) == (2,)
    assert classes.grad("masked", 0)(2.0) == 2
    shape = classes.function("make_shape")(3.0)
    assert isinstance(shape, ctypes.c_void_p)
    assert classes.grad("area")(shape, 2.0) == (12,)
    with pytest.raises(enzympy.EnzympyError, match=r"several functions(?s:.*)twice\(double\)"):
        classes.grad("twice")


def test_vectors(classes):
    x, keep = np.array([2.0, 3, 5]), np.int32([2, 0])
    assert_allclose(classes.function("running_products")(x, keep), [30, 2])
    assert_allclose(classes.jacobian("running_products", 0)(x, keep), [[15, 10, 6], [1, 0, 0]])
    assert_array_equal(x, [2, 3, 5])
    squares = classes.vjp("squares", 0)
    y, pullback = squares(x, np.empty(3))
    assert_allclose([y, pullback(x)], [x**2, 2 * x**2])
    with pytest.raises(enzympy.EnzympyError, match="resized"):
        squares(x, np.empty(2))


@pytest.mark.skipif(not EIGEN, reason="needs Eigen")
def test_eigen():
    gradient = enzympy.load(HERE / "eigen.cpp", flags=[f"-I{EIGEN}"]).grad("weighted")
    by_matrix, by_x = gradient(np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([0, 7.0, 8, 9])[1:])
    assert_allclose(by_matrix, [[7, 8 + 4, 9], [0, 10, 0]])
    assert_allclose(by_x, [1, 2, 3])


def test_text_and_complex_numbers(model):
    z = np.array([1 + 2j, 3 - 1j])
    assert_allclose(model.grad("magnitude")("squared", z, 2)[0], 2 * z)


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_rust(tmp_path):
    (tmp_path / "lib.rs").write_text("""
        #[inline(never)]
        pub fn pick(x: &[f64], i: usize) -> f64 {
            let squares: Vec<f64> = x.iter().map(|v| v * v).collect();
            squares[i]
        }""")
    run("rustc", "-O", "--crate-type=lib", "--emit=llvm-ir", "lib.rs", cwd=tmp_path)
    gradient = enzympy.load(tmp_path / "lib.ll").grad("pick", 0)
    assert_allclose(gradient(X, 11, 2), 2 * X * np.eye(11)[2])
    with pytest.raises(enzympy.EnzympyError, match="panicked"):
        gradient(X, 11, 11)


def test_several_files_and_flags(tmp_path):
    (tmp_path / "a b.c").write_text("double elsewhere(double x) { return FACTOR * x * x; }")
    model = enzympy.load(HERE / "model.c", tmp_path / "a b.c", flags=["-DFACTOR=5"])
    assert model.grad("unknown")(3) == (60,)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Newton-CG"])
def test_scipy(energy, method):
    found = minimize(energy, X[:4], args=(4,), jac=True, method=method, tol=1e-10)
    assert_allclose(found.x, 1, rtol=1e-3)


def test_other_threads_run_during_a_call(model):
    handshake, flags = model.grad("handshake"), np.zeros(2, np.int32)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert handshake(flags, 3.0) == (6,)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X,), TypeError, r"energy takes 2 arguments \(x, n\), not 1"),
        ((X.astype("f4"), 3), TypeError, r"argument 0 \(`x`\).*array of float64, not an array of float32"),
        ((X.astype(">f8"), 3), TypeError, "not an array of >f8"),
        ((np.arange(3), 3), TypeError, "not an array of int64"),
        ((list(X), 3), TypeError, "not list"),
        ((None, 3), TypeError, "not NoneType"),
        ((1.0, 1), TypeError, "not float"),
        ((np.ma.array(X), 3), TypeError, "not MaskedArray"),
        ((X, 3.0), TypeError, "must be an integer, not float"),
        ((X, 2**31), OverflowError, "does not fit int32"),
        ((X[::2], 3), ValueError, r"strides \(16,\)"),
        ((np.zeros(33, "u1")[1:].view(float), 3), ValueError, "not aligned"),
        ((X + 0j, 3), TypeError, "not an array of complex128"),
        ((X, 12), ValueError, "has 11 elements, but with these arguments at least 12"),
    ],
)
def test_bad_arguments(energy, arguments, error, message):
    with pytest.raises(error, match=message):
        energy(*arguments)


def test_bad_arrays(model):
    layer, frozen = model.vjp("layer"), np.zeros(2)
    frozen.flags.writeable = False
    for arguments, message in [
        ((X, X, frozen, 2, 2), "`y`.* is read-only"),
        ((X, X.copy(), X[9:], 2, 2), "`y`.* overlaps argument 0"),
        ((X, X, np.zeros(4), 4, 3), "`matrix`.* at least 12"),
        ((X, X, np.zeros(2), 3, 3), "`y`.* at least 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            layer(*arguments)
    with pytest.raises(ValueError, match=r"cotangent has shape \(3,\)"):
        layer(X, X, np.zeros(2), 2, 2)[1](np.ones(3))
    with pytest.raises(ValueError, match="negative or enormous"):
        model.function("magnitude")("", X + 0j, -2)
    with pytest.raises(TypeError, match="leads to pointers"):
        model.grad("nested")(X)


def test_the_extent_of_a_stencil(model):
    gradient = model.grad("laplacian", 0)
    assert_array_equal(gradient(X[:8], 3, 3), [0, 1, 0, 1, -4, 1, 0, 1])
    with pytest.raises(ValueError, match="at least 14"):
        gradient(X, 3, 5)


def test_an_array_may_be_shorter_than_an_access_that_does_not_happen(model):
    until_zero = model.function("until_zero")
    assert until_zero(np.array([1.0, 2, 0]), 1000, 0) == 3
    with pytest.raises(ValueError, match="at least 8"):
        until_zero(np.array([1.0, 2, 0]), 1000, 1)


def test_bad_requests(model, tmp_path):
    (tmp_path / "bad.c").write_text("double f(double x) { return y; }")
    for attempt, error, message in [
        (lambda: model.grad("enery"), enzympy.EnzympyError, "did you mean `energy`"),
        (lambda: model.grad("energy", 1), TypeError, "holds no floats"),
        (lambda: model.grad("energy", 2), ValueError, "takes 2 arguments"),
        (lambda: model.grad("polar"), TypeError, "2 outputs"),
        (lambda: model.grad("powers")(1.0), TypeError, "use vjp or jacobian"),
        (lambda: model.jacobian("layer", outputs=0), TypeError, "nothing is written"),
        (lambda: model.jacobian("noisy")(X, X.copy(), 11), ValueError, "different results"),
        (lambda: model.function("unknown"), enzympy.EnzympyError, "no definition of elsewhere"),
        (lambda: enzympy.load(tmp_path / "bad.c"), enzympy.EnzympyError, "bad.c:1:29: error: use of"),
        (lambda: enzympy.Source.parse("\nnonsense"), enzympy.EnzympyError, "<string>:2:1: expected"),
        (lambda: enzympy.load(tmp_path / "none.ll"), enzympy.EnzympyError, "No such file"),
    ]:
        with pytest.raises(error, match=message):
            attempt()


def test_an_error_can_be_garbage(model):
    """Its traceback holds LLVM's objects, which the collector must not free in the wrong order."""
    with pytest.raises(enzympy.EnzympyError, match="no definition") as caught:
        model.function("unknown")
    caught.value.cycle = caught.value
    del caught
    gc.collect()


def test_a_refusal_has_a_line_and_a_kind(model):
    with pytest.raises(enzympy.EnzympyError, match=r"model\.c:\d+:\d+: @elsewhere has no body") as caught:
        model.grad("unknown")
    assert caught.value.kind is enzympy.ErrorKind.NO_DERIVATIVE
    assert "2 * elsewhere(x)" in str(caught.value)


def test_what_would_end_the_process_is_an_exception(model, classes):
    checked, throwing = model.grad("checked"), classes.grad("positive")
    for function, x, message in [
        (checked, -1, "`x > 0` failed"),
        (checked, 200, r"exit\(3\)"),
        (throwing, -1, "negative"),
    ]:
        with pytest.raises(enzympy.EnzympyError, match=message) as caught:
            function(x)
        assert caught.value.kind is enzympy.ErrorKind.RUN_TIME
        assert function(4) == (0.25,)


def test_the_gradient_check_and_the_report(tmp_path, capfd):
    (tmp_path / "wrong.c").write_text("""
        double square(double x) { return x * x; }
        double f(const double *x) { return square(x[0]) + x[1]; }
        double right(const double *x) { return x[0] * x[1]; }""")
    model = enzympy.load(tmp_path / "wrong.c", options=enzympy.Options(check=True, explain=True))
    model.engine.register("square", reverse=lambda site: site.set_derivative(site.arguments[0], 1))
    assert_allclose(model.grad("right", 0)(X[:2]), X[1::-1])
    assert "Reverse derivative of right" in "".join(capfd.readouterr())
    with pytest.raises(enzympy.EnzympyError):
        model.grad("f")(X[:2])
    assert "x[0]" in capfd.readouterr().err


def test_the_command_does_not_import_the_api():
    code = "import sys, enzympy.cli; sys.exit('numpy' in sys.modules or 'enzympy.api' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_strided_loop_is_known_to_overrun(tmp_path):
    (source := tmp_path / "triples.c").write_text("""double triples(const double *x, int n) {
      double sum = 0;
      for (int i = 0; i + 2 < n; i += 3) sum += x[i] * x[i + 1] * x[i + 2];
      for (int i = 0; i + 1 < n; i += 2) sum += sum * x[i] * x[i + 1] / 1e9;
      return sum;
    }""")
    gradient = enzympy.load(source).grad("triples", 0)
    for n in range(9, 12):
        assert gradient(np.full(n, 2.0), n) == pytest.approx([4] * 9 + [0] * (n - 9), abs=1e-4)
    with pytest.raises(ValueError):
        gradient(np.ones(12), 15)
