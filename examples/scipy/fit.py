"""Fit the C simulation in epidemic.c to noisy counts, and plot it.

pip install scipy matplotlib
python fit.py [PLOT]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import enzympy

NAMES = ["contact", "recovery", "first cases", "caution"]
TRUTH, GUESS = np.array([0.45, 0.12, 0.002, 3.0]), np.array([0.3, 0.2, 0.01, 1.0])
DAYS, NOISE = 90, 0.004

model = enzympy.load(Path(__file__).with_name("epidemic.c"))
simulate = model.function("simulate")
jacobian = model.jacobian("simulate", argnums=0)  # Of the array that it writes, by its first argument.


def curve(parameters):
    infected = np.empty(DAYS)
    simulate(parameters, infected, DAYS)
    return infected


observed = curve(TRUTH) + np.random.default_rng(0).normal(0, NOISE, DAYS)
fit = least_squares(
    lambda parameters: curve(parameters) - observed,
    GUESS,
    jac=lambda parameters: jacobian(parameters, np.empty(DAYS), DAYS),
    bounds=(0, np.inf),
    x_scale="jac",
)

# The same Jacobian says how well the data determine the parameters, and so the curve.
covariance = NOISE**2 * np.linalg.inv(fit.jac.T @ fit.jac)
band = 2 * np.sqrt(np.einsum("ij,jk,ik->i", fit.jac, covariance, fit.jac))
for name, found, error, truth in zip(NAMES, fit.x, np.sqrt(np.diag(covariance)), TRUTH, strict=True):
    print(f"{name:12} {found:7.4f} +- {error:.4f}   (truth {truth:g})")

figure = Figure(figsize=(7, 4), layout="constrained")
axes, days, best = figure.subplots(), np.arange(DAYS), curve(fit.x)
axes.plot(days, 100 * observed, ".", color="black", label="observed")
axes.plot(days, 100 * curve(GUESS), "--", color="grey", label="first guess")
axes.plot(days, 100 * best, label="fit")
axes.fill_between(days, 100 * (best - band), 100 * (best + band), alpha=0.3, label="two standard errors")
axes.set(xlabel="day", ylabel="ill, % of the population")
axes.legend()
plot = sys.argv[1] if sys.argv[1:] else "fit.png"
figure.savefig(plot, dpi=120)
print(f"wrote {plot}")
