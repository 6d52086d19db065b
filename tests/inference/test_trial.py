"""Data without stated shapes, and the mistakes that a trial run catches."""

from pathlib import Path

import numpy as np
import pytest
from probabilistic import compile_to_ir

from enzympy.diagnostics import EnzympyError
from enzympy.infer import infer

PLAIN = Path(__file__).parent / "models/plain.c"
DATA = {"n": 3, "group": [0, 0, 1], "seen": [True, False, True], "y": [2, 50, 0], "decay": 1}


def written(folder, text):
    (source := folder / "model.c").write_text("#include <enzyme/distributions.h>\n" + text)
    return source


@pytest.mark.parametrize("method", ["nuts", "mh"])
def test_pointers_need_no_shape_and_a_declared_support_holds(method):
    run = infer(PLAIN, data=DATA, method=method, seed=1, draws=3000)
    assert run["a"].mean() == pytest.approx(1, abs=0.04)
    assert run["b"].mean() == pytest.approx(1 / np.sqrt(np.pi), abs=0.03)


@pytest.mark.parametrize(
    ("change", "method", "message"),
    [
        ({"group": [1, 1, 2]}, "mh", r"element 2 of an array, whose length is 2, at .*plain\.c:19"),
        ({"y": [1, 2]}, "nuts", "element 2 of `y`, whose length is 2"),
        ({"y": [1, 2, 3, 4]}, "mh", "`y` has 4 elements in the data, but the model reads only the first 3"),
        ({"group": [0, 0.5, 1]}, "mh", r"`group\[1\]` is 0.5 in the data, but the model needs an integer"),
        ({"decay": 0.5}, "nuts", "for the same values"),
    ],
)
def test_data_that_does_not_fit(change, method, message):
    with pytest.raises(EnzympyError, match=message):
        infer(PLAIN, data=DATA | change, method=method)


def test_a_global_that_only_a_helper_reads_is_data(tmp_path):
    text = """double y[3];
    static void see(const double *v, double mean) { observe_normal("y", v[1], mean, 1); }
    void model(void) { see(y, sample_normal("mean", 0, 1)); }"""
    with pytest.raises(EnzympyError, match="needs `y`, which the data lacks"):
        infer(written(tmp_path, text))


def test_a_pointer_that_is_passed_on_needs_its_shape(tmp_path):
    text = """double dasum_(const double *);
    void model(const double *y) { observe_normal("y", y[0] + dasum_(y), sample_normal("mean", 0, 1), 1); }"""
    with pytest.raises(EnzympyError, match="does not show the length and the type of `y`"):
        infer(written(tmp_path, text), data={"y": [1]})


def test_a_pointer_that_is_read_in_vectors(tmp_path):
    text = """void model(int n, const int *y) {
      int sum = 0;
      for (int i = 0; i < n; i++) sum += y[i];
      observe_normal("y", sum, sample_normal("mean", 0, 1e4), 1);
    }"""
    ir = compile_to_ir(written(tmp_path, text), tmp_path, "-O3", "-fno-discard-value-names")
    assert "load <4 x i32>" in ir.read_text()
    run = infer(ir, data={"n": 21, "y": np.arange(21)}, seed=1)
    assert run["mean"].mean() == pytest.approx(210, abs=0.2)


def test_metropolis_crosses_between_modes(tmp_path):
    text = """void model(const unsigned char *weight, const bool *odd) {
      SHAPE(weight, 1), SHAPE(odd, 1);
      int first = sample_bernoulli("first", *weight / 250.0), second = sample_bernoulli("second", 0.5);
      observe_bernoulli("odd", *odd, first != second);
    }"""
    run = infer(written(tmp_path, text), data={"weight": [200], "odd": [True]}, method="mh", seed=1)
    assert run["first"].mean() == pytest.approx(0.8, abs=0.04)


def test_chains_that_share_a_generator_are_called_so(tmp_path):
    text = """static unsigned state = 1;
    static double draw(void) { return (state = 69069 * state + 1) / 4294967296.0; }
    static double flat(double x) { return 0; }
    void model(void) { __enzyme_sample(draw, flat, "u"); }"""
    with pytest.warns(UserWarning, match="drew the same random numbers"):
        infer(written(tmp_path, text), method="mh", seed=1, draws=4000)
