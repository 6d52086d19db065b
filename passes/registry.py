"""Our passes by name. Each takes and returns a module as LLVM 22 prints it."""

from collections.abc import Callable

from enzympy.options import Options

Pass = Callable[[str, Options], str]

PASSES: dict[str, Pass] = {}
