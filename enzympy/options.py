"""Settings that the passes read."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    optimize_derivatives: bool = True
    """Whether generated functions go through LLVM's optimiser."""
    type_analysis_func: str | None = None
    activity_analysis_func: str | None = None
    inactive_arguments: bool = False
    duplicated_result: bool = False
    """These two change what the activity printer assumes."""
    print_types: bool = False
    print_activity: bool = False
    truncate_all: str = ""
    """Pairs of float formats, as in `64to32;32to5-10`."""
    progress: Callable[[str], None] = lambda step: None
    """Told what is about to be done, such as `differentiating @f`."""
