"""Posteriors through the Python interface, against closed forms and a reference."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import toolchain
from scipy import special, stats
from toolchain import ROOT

from enzympy.diagnostics import EnzympyError
from enzympy.infer import Sampler, Settings, infer

MODELS = Path(__file__).with_name("models")


@cache
def conjugate(method):
    return Sampler(MODELS / "conjugate.c", method=method)


def test_eight_schools_matches_the_reference():
    """From posteriordb's 10,000 draws, whose means have errors of up to 0.06."""
    examples = ROOT / "examples"
    run = infer(
        examples / "schools.c", data=examples / "schools.json", seed=1, draws=5000, target_accept=0.99
    )
    assert run["theta"].shape == (4, 5000, 8) and list(run) == ["mu", "tau", "eta", "theta"]
    draws = np.dstack([run["mu"], run["tau"], run["theta"]]).reshape(-1, 10)
    means = [4.411, 3.602, 6.151, 4.940, 3.906, 4.796, 3.614, 4.051, 6.317, 4.884]
    np.testing.assert_allclose(draws.mean(0), means, atol=0.2)
    sds = [3.309, 3.198, 5.616, 4.646, 5.281, 4.771, 4.615, 4.796, 5.003, 5.318]
    np.testing.assert_allclose(draws.std(0), sds, rtol=0.05)


CLOSED_FORMS = {
    "real": stats.norm(2, np.sqrt(2)).cdf,
    "positive": stats.gamma(6, scale=1 / 2).cdf,
    "unit": stats.beta(5, 9).cdf,
    "interval": stats.beta(2, 1, -2, 8).cdf,
    "greater": stats.gamma(4, 5, 1 / 3).cdf,
    "less": lambda x: stats.gamma(3, scale=1 / 2).sf(2 - x),
    "cut": stats.truncnorm(-1, 0.5).cdf,
    "moving": stats.expon().cdf,
    "nested": stats.norm(-3).cdf,
    "nested#2": stats.norm(3).cdf,
    "x[1]": stats.norm(2, 2).cdf,
    "shared": stats.norm(8 / 7, np.sqrt(3 / 7)).cdf,
    "half": stats.halfnorm(0, 2).cdf,
    "heavy": stats.halfcauchy().cdf,
    "log": stats.lognorm(1).cdf,
    "wait": stats.expon(0, 1 / 2).cdf,
}


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("nuts", {}),
        ("nuts", {"dense_mass": True}),
        ("nuts", {"adapt_mass": False, "adapt_step_size": False, "step_size": 0.3, "max_depth": 3}),
        ("hmc", {}),
        ("mh", {"warmup": 100, "draws": 2000}),
    ],
    ids=str,
)
def test_conjugate_models(method, settings):
    run = conjugate(method).run(Settings(**{"seed": 2, "chains": 2, "draws": 10000} | settings))
    for name, cdf in CLOSED_FORMS.items():
        # Rounding differs between processors, and so do the draws: the bound must hold for nearly any.
        worth = min(run.summary[name].ess_bulk, run.summary[name].ess_tail, run[name].size)
        assert worth > 150 and stats.kstest(run[name].ravel(), cdf).statistic < 2.5 / np.sqrt(worth), name
    if "step_size" in settings:
        assert set(run.statistics["stepsize__"].flat) == {0.3} and run.statistics["n_leapfrog__"].max() == 7
        assert any("maximum depth" in problem for problem in run.problems())
    if method == "hmc":
        assert (run.statistics["n_leapfrog__"] == np.ceil(1.5 / run.statistics["stepsize__"])).mean() > 0.99


def test_a_model_in_rust(tmp_path):
    toolchain.run("rustc", "-O", "--emit=llvm-ir", MODELS / "means.rs", "-o", tmp_path / "means.ll")
    means = infer(tmp_path / "means.ll", "model", {"y": [[1, 3], [5, 7]]}, seed=1)["mean"]
    assert stats.kstest(means[:, :, 1].ravel(), stats.norm(4, np.sqrt(1 / 3)).cdf).statistic < 0.05


def test_a_seed_fixes_the_result_whatever_the_threads():
    runs = [
        conjugate("nuts").run(Settings(seed=s, threads=t, draws=20))["real"]
        for s, t in [(1, 1), (1, 4), (2, 4)]
    ]
    assert (runs[0] == runs[1]).all() and (runs[0] != runs[2]).all() and (runs[0][0] != runs[0][1]).all()


def test_a_bad_run_is_called_so():
    settings = Settings(seed=1, warmup=0, draws=100, step_size=0.9, max_energy_error=0.5)
    problems = " ".join(conjugate("nuts").run(settings).problems())
    assert "diverged" in problems and "chains disagree" in problems and "worth fewer than 400" in problems


def test_hoisting_keeps_the_density():
    x, counts = np.array([1, 2, 0.5, 4, 3, 1.5]), np.arange(40) % 5
    sampler = Sampler(MODELS / "hoisting.cpp", "mixed", {"x": x, "n": 40, "counts": counts})
    run = sampler.run(Settings(seed=1, chains=8, warmup=0, draws=3, step_size=0.01, max_depth=3))
    a, own, total = run["a"], x[np.arange(40) % 6], stats.norm.logpdf(run["a"])

    def slow(v, depth):
        return slow(np.sin(v) + 1, depth - 1) * 0.9 if depth else v

    for i, centred in enumerate(np.log(own / own.mean())):
        b = run[f"b{i}"]
        total += stats.norm.logpdf(b, slow(centred, i % 3), np.where((a > 0) & (i == 1), 3, np.sqrt(i + 1)))
        scratch = np.log(own[i]) + (b > a) * special.gammaln(counts[i] + 2)
        scratch += sum((k < 3 * b) * np.exp(-x[k]) for k in range(counts[i]))
        total += stats.poisson.logpmf(counts[i], np.exp(a * centred + 0.1 * scratch))
    assert a.min() < 0 < a.max()
    np.testing.assert_allclose(run.statistics["lp__"], total, rtol=1e-12)


def test_an_arm_that_is_not_taken_does_not_spoil_the_gradient(tmp_path):
    """The quick gradient is NaN for half of these values."""
    (source := tmp_path / "model.c").write_text("""#include <enzyme/distributions.h>
    void model(int n) {
      for (int i = 0; i < n; i++) {
        double x = sample_normal(AT("x", i - 10, 7), 0, 1), root = sqrt(x);
        observe_normal("y", 0, x > 0 ? root : 0, 1e3);
      }
    }""")
    run = Sampler(source, data={"n": 200}).run(Settings(seed=1, chains=1, draws=2000))
    assert run.divergences == 0 and (np.array(list(run.sites.values())) < 0).mean() == pytest.approx(
        0.5, abs=0.01
    )
    assert list(run.sites)[::199] == ["x[-10,7]", "x[189,7]"]


def test_fixed_work_is_not_repeated(tmp_path):
    """Were the sum in the gradient, these thousands of steps would take hours."""
    (source := tmp_path / "model.c").write_text("""#include <enzyme/distributions.h>
    void model(void) {
      double sum = 0;
      for (int i = 1; i < 3000000; i++) sum += sin(i) / i;
      observe_normal("y", sum, sample_normal("x", 0, 100), 0.01);
    }""")
    assert infer(source, seed=1, chains=1, draws=4000)["x"].mean() == pytest.approx((np.pi - 1) / 2, abs=2e-3)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "site `count` is discrete"),
        (2, "sites change between runs: `extra` is only in some"),
        (3, "sites change between runs: one has `(left|right)` where another has `(left|right)`"),
        (4, "address `x` is used twice"),
        (5, r"not finite .* the site `y\[1\]` has the value -1 and the log density -inf"),
        (6, "sites change between runs: `usual` is only in some"),
        (7, "stopped by SIGSEGV"),
    ],
)
def test_a_faulty_model(fault, message):
    with pytest.raises(EnzympyError, match=message):
        infer(MODELS / "faulty.c", data={"fault": fault, "y": [1, -1]}, seed=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1, 2]}, "needs `fault`, which the data lacks"),
        ({"fault": 0, "y": [1, 2, 3]}, r"`y` has the shape \[3\] in the data, but the model needs \[2\]"),
        (
            {"fault": 0, "y": [[1, 2]]},
            r"`y` has the shape \[1, 2\] in the data, but the model needs 1 dimension",
        ),
        ({"fault": 0, "y": [[1, 2], [3]]}, "rows of `y` differ in length"),
        ({"fault": 0, "y": [1, None]}, r"`y\[1\]` is null in the data, but the model needs a number"),
        ({"fault": 0.5, "y": [1, 2]}, "`fault` is 0.5 in the data, but the model needs an integer"),
        ({"fault": 2**31, "y": [1, 2]}, "needs an integer from -2147483648 to 2147483647"),
        ({"fault": [0], "y": [1, 2]}, "but the model needs a single number"),
    ],
)
def test_faulty_data(data, message):
    with pytest.raises(EnzympyError, match=message):
        infer(MODELS / "faulty.c", data=data)
