"""Settings that the passes read."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    optimize_derivatives: bool = True
    """Whether generated functions go through LLVM's optimiser."""
    type_analysis_func: str | None = None
    activity_analysis_func: str | None = None
    progress: Callable[[str], None] = lambda step: None
    """Told what is about to be done, such as `differentiating @f`."""
