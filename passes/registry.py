"""Our passes by name. Each takes a module as LLVM 22 prints it, and returns one that LLVM 22 reads."""

from collections.abc import Callable
from functools import partial

from enzympy.options import Options
from enzympy.passes.lowering import lower

Pass = Callable[[str, Options], str]

PASSES: dict[str, Pass] = {
    "enzyme": lower,
    "diffe-forward": partial(lower, keys=["fwddiff"]),
    "diffe-reverse": partial(lower, keys=["autodiff", "augmentfwd", "reverse"]),
}
