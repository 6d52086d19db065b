"""Our passes by name. Each takes a module as LLVM 22 prints it, and returns one that LLVM 22 reads."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from enzympy.options import Options
from enzympy.passes.lowering import lower

Pass = Callable[[str, Options], str]


@lru_cache(1)
def _analyze(text: str, options: Options) -> str:
    """A request can only be analysed once those nested in it have been lowered, so lower a copy."""
    lower(text, replace(options, optimize_derivatives=False))
    return text


PASSES: dict[str, Pass] = {
    "enzyme": lower,
    "typeanalysis": _analyze,
    "activity": _analyze,
    "diffe-forward": partial(lower, keys=["fwddiff"]),
    "diffe-reverse": partial(lower, keys=["autodiff", "augmentfwd", "reverse"]),
}
