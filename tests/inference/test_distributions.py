"""Each distribution's sampler, log density and support, against SciPy."""

import ctypes
import re

import numpy as np
import pytest
from probabilistic import trace_pass
from scipy import stats
from scipy.special import expit
from toolchain import NEWEST, ROOT, run

CASES = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "normal(1, 2)": stats.norm(1, 2),
    "half_normal(2)": stats.halfnorm(0, 2),
    "lognormal(0.5, 0.7)": stats.lognorm(0.7, scale=np.exp(0.5)),
    "exponential(3)": stats.expon(scale=1 / 3),
    "gamma(0.3, 2)": stats.gamma(0.3, scale=0.5),
    "gamma(1, 2)": stats.gamma(1, scale=0.5),
    "gamma(40, 0.5)": stats.gamma(40, scale=2),
    "beta(0.4, 0.7)": stats.beta(0.4, 0.7),
    "beta(5, 1)": stats.beta(5, 1),
    "student_t(2.5, 1, 3)": stats.t(2.5, 1, 3),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "half_cauchy(5)": stats.halfcauchy(0, 5),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "bernoulli(1)": stats.bernoulli(1),
    "bernoulli_logit(-1.5)": stats.bernoulli(expit(-1.5)),
    "binomial(9, 0.2)": stats.binom(9, 0.2),
    "binomial(3, 0)": stats.binom(3, 0),
    "binomial(5000, 0.6)": stats.binom(5000, 0.6),
    "binomial_logit(40, 1)": stats.binom(40, expit(1)),
    "binomial_logit(7, -2)": stats.binom(7, expit(-2)),
    "poisson(2.5)": stats.poisson(2.5),
    "poisson(20)": stats.poisson(20),
    "poisson(3000)": stats.poisson(3000),
    "categorical(3, weights)": stats.rv_discrete(values=([0, 1, 2], [0.25, 0.125, 0.625])),
}
INVALID = [
    "normal(0, -1)",
    "gamma(-0.5, 1)",
    "beta(1, -1.5)",
    "bernoulli(2)",
    "binomial(3, -1)",
    "poisson(-1)",
]
DRAWS = 20000


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, code = tmp_path_factory.mktemp("distributions"), "const double weights[] = {2, 1, 5};\n"
    for number, case in enumerate([*CASES, *INVALID]):
        name, parameters = case.rstrip(")").split("(")
        code += f"""
        void draw{number}(double *x) {{
          enzympy_random_seed({number});
          for (int i = 0; i < {DRAWS}; i++) x[i] = sample_{name}("x", {parameters});
        }}
        void score{number}(double *x, int n) {{
          for (int i = 0; i < n; i++) x[i] = enzympy_{name}_logpdf({parameters}, x[i]);
        }}"""
    code += """void multi(double *mean, double *covariance, double *x, double *scores, int n) {
      for (int i = 0; i < n; i++, x += 3) {
        if (i % 2) sample_multi_normal("x", x, 3, mean, covariance);
        else enzympy_multi_normal_sample(3, mean, covariance, x);
        scores[i] = enzympy_multi_normal_logpdf(3, mean, covariance, x);
      }
    }"""
    (folder / "traced.ll").write_text(trace_pass(folder, code, "-fPIC", "-Wall", "-Wextra", "-Werror"))
    run(*NEWEST.cc, "-shared", "-fPIC", folder / "traced.ll", "-lm", "-o", folder / "library.so")
    return ctypes.CDLL(folder / "library.so")


def scores(library, number, points):
    values = np.array(points, float)
    library[f"score{number}"](values.ctypes, len(values))
    return values


@pytest.mark.parametrize(("number", "case"), list(enumerate(CASES)))
def test_against_scipy(library, number, case):
    oracle, draws = CASES[case], np.zeros(DRAWS)
    library[f"draw{number}"](draws.ctypes)
    is_discrete = hasattr(oracle, "pmf")
    points = [*draws[:200], -40, -1, 0, 1, 2, 3, 4, 1e4]
    with np.errstate(all="ignore"):
        wanted = oracle.logpmf(points) if is_discrete else oracle.logpdf(points)
    np.testing.assert_allclose(scores(library, number, points), wanted, rtol=1e-9, atol=1e-10)
    # A random part of the jump at each value makes even a discrete distribution uniform.
    ranks = oracle.cdf(draws) - (
        np.random.default_rng(0).random(DRAWS) * oracle.pmf(draws) if is_discrete else 0
    )
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3


def test_invalid_parameters_give_nan(library):
    assert all(np.isnan(scores(library, len(CASES) + number, [1])[0]) for number in range(len(INVALID)))


def test_multivariate_normal(library):
    mean, covariance = np.array([1.0, -2, 0]), np.array([[2, 0.9, -0.5], [0.9, 1, 0], [-0.5, 0, 3]])
    draws, found = np.zeros((DRAWS, 3)), np.zeros(DRAWS)
    library.multi(mean.ctypes, covariance.ctypes, draws.ctypes, found.ctypes, DRAWS)
    np.testing.assert_allclose(found, stats.multivariate_normal(mean, covariance).logpdf(draws))
    np.testing.assert_allclose(draws.mean(0), mean, atol=0.05)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.1)


def test_every_distribution_has_a_case():
    header = (ROOT / "enzympy/include/enzyme/distributions.h").read_text()
    assert set(re.findall(r"(?m)^ENZYMPY_SITES\(\w+, \w*, (\w+)", header)) == {
        each.split("(")[0] for each in CASES
    }
