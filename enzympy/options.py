"""Settings that the passes read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from enzympy.passes.activity import Activities
    from enzympy.passes.reverse.overwrites import Overwrites
    from enzympy.passes.reverse.taping import Taping
    from enzympy.passes.typeanalysis import Types

LEVERS = (
    "hoisting",
    "widening",
    "jamming",
    "quotients",
    "fusion",
    "undo",
    "checkpoints",
    "stencils",
    "idle-loops",
    "unobserved",
    "inline-libm",
    "versioning",
    "finiteness",
    "speculation",
    "long-blocks",
)
"""Optimisations that can be switched off, to find out which one is at fault."""


@dataclass(frozen=True)
class Options:
    optimize_derivatives: bool = True
    """Whether generated functions go through LLVM's optimiser."""
    differentiable: bool = False
    """The output may be differentiated again, so it keeps the calls that only speak to differentiation."""
    on_types: "Callable[[Types], None]" = lambda types: None
    on_activities: "Callable[[Activities], None]" = lambda activities: None
    """Through these two, the Python API's rules add to each analysis."""
    check: bool = False
    """Whether the program tests each derivative against the other mode and finite differences."""
    explain: bool = False
    explain_html: str = ""
    """These two ask for a report, in the terminal and in a file."""
    on_tape: "Callable[[Collection[Taping], Overwrites], None]" = lambda tapings, overwrites: None
    """Shows the report the plan of each tape."""
    type_analysis_func: str | None = None
    activity_analysis_func: str | None = None
    inactive_arguments: bool = False
    duplicated_result: bool = False
    """These two change what the activity printer assumes."""
    max_type_offset: int | None = None
    max_type_depth: int | None = None
    """These two shorten the trees that the type printer shows."""
    print_types: bool = False
    print_activity: bool = False
    truncate_all: str = ""
    """Pairs of float formats, as in `64to32;32to5-10`."""
    globals_default_inactive: bool = False
    """Globals have no derivative unless they have a registered shadow."""
    emptyfn_inactive: bool = False
    """Functions with neither a body nor a rule have no derivative."""
    runtime_error: bool = False
    """A missing derivative stops the program when it is reached, and not the build."""
    fast_math: bool = True
    """Whether derivative arithmetic may be reassociated and contracted."""
    budget: int = 512 << 20
    """The bytes of tape after which a long loop is checkpointed."""
    disabled: frozenset[str] = frozenset()
    """Those of `LEVERS` that are switched off."""
    warn: Callable[[str], None] = lambda message: None
    progress: Callable[[str], None] = lambda step: None
    """Told what is about to be done, such as `differentiating @f`."""
