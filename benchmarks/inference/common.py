"""What the three tools share: the models' data, and the record of one chain."""

import resource
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MODELS = Path(__file__).resolve().with_name("models")
BUILD = MODELS.parents[2] / "build" / "inference"


class Chain(NamedTuple):
    draws: np.ndarray
    """A row for each kept draw, and a column for each latent value."""
    seconds: float
    """Of CPU time, for warm-up and sampling."""
    steps: float
    """Leapfrog steps for each kept draw."""


def cpu_seconds_of(command: list[Any], **settings: Any) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return used() - before


def _schools(_: np.random.Generator) -> dict[str, Any]:
    """From Rubin (1981), "Estimation in parallel randomized experiments"."""
    return {"J": 8, "y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}


def _logistic(random: np.random.Generator) -> dict[str, Any]:
    x = random.normal(size=(1000, 25))
    chance = 1 / (1 + np.exp(-0.5 - x @ random.normal(0, 0.5, 25)))
    return {"N": 1000, "K": 25, "x": x.tolist(), "y": random.binomial(1, chance).tolist()}


def _volatility(random: np.random.Generator) -> dict[str, Any]:
    h = [random.normal(0, 0.25 / np.sqrt(1 - 0.95**2))]
    while len(h) < 500:
        h.append(0.95 * h[-1] + random.normal(0, 0.25))
    return {"T": 500, "y": random.normal(0, np.exp((np.array(h) - 1) / 2)).tolist()}


def _gp(random: np.random.Generator) -> dict[str, Any]:
    x = np.sort(random.uniform(-5, 5, 50))
    covariance = 1.5**2 * np.exp(-0.5 * (x[:, None] - x) ** 2) + 0.3**2 * np.eye(50)
    return {"N": 50, "x": x.tolist(), "y": (np.linalg.cholesky(covariance) @ random.normal(size=50)).tolist()}


DATA = {"schools": _schools, "logistic": _logistic, "volatility": _volatility, "gp": _gp}
