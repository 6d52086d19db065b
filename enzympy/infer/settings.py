"""How chains are run."""

import ctypes
import math
from dataclasses import dataclass
from numbers import Integral, Real

from enzympy.diagnostics import EnzympyError
from enzympy.runtime.inference import chains
from enzympy.runtime.inference.code import Field, Int
from enzympy.runtime.inference.hamiltonian import DEEPEST

METHODS = ("nuts", "hmc", "mh")
MOST_CHAINS, MOST_ITERATIONS = 1000, 10**9


@dataclass(frozen=True)
class Settings:
    chains: int = 4
    warmup: int = 1000
    draws: int = 1000
    seed: int | None = None
    """By default a new one, which the result tells."""
    threads: int | None = None
    """How many chains run at once. By default, one for each processor."""
    max_depth: int = 10
    max_energy_error: float = 1000.0
    trajectory_length: float = 1.5
    step_size: float = 1.0
    target_accept: float = 0.8
    adapt_step_size: bool = True
    adapt_mass: bool = True
    dense_mass: bool = False

    def __post_init__(self) -> None:
        wholes = {
            "chains": (1, MOST_CHAINS),
            "warmup": (0, MOST_ITERATIONS),
            "draws": (1, MOST_ITERATIONS),
            "seed": (0, 2**63 - 1),
            "threads": (1, MOST_CHAINS),
            "max_depth": (1, DEEPEST),
        }
        for name, (low, high) in wholes.items():
            value = getattr(self, name)
            is_default = value is None and getattr(Settings, name) is None
            if not (is_default or (isinstance(value, Integral) and low <= int(value) <= high)):
                raise EnzympyError(f"{name} is {value!r}, but must be a whole number from {low} to {high}")
        for name in ("max_energy_error", "trajectory_length", "step_size", "target_accept"):
            value, limit = getattr(self, name), 1 if name == "target_accept" else math.inf
            if not (isinstance(value, Real) and 0 < float(value) < limit):
                wanted = "between 0 and 1" if limit == 1 else "a positive number"
                raise EnzympyError(f"{name} is {value!r}, but must be {wanted}")

    def for_chain(self, method: str, chain: int) -> ctypes.Structure:
        values = vars(self) | {"chain": chain, "hmc": method == "hmc"}
        return _Native(*(values[name] for name in _FIELDS))


_FIELDS = {name: each for name, each in vars(chains.Settings).items() if isinstance(each, Field)}


class _Native(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64 if each.kind is Int else ctypes.c_double) for name, each in _FIELDS.items()
    )
