"""Refuses to differentiate the bodies of libdevice's functions.

They take floats apart as integers, fit polynomials, and return constants at special points. The
derivative of such code is not that of the function, and may be far from it.
"""

import re

from enzympy.ir.module import Module, references
from enzympy.passes.activity import Activities
from enzympy.passes.locations import Refusal

_PREFIX = "__nv_"
# Every body that is more than a few exact instructions has one of these. Plain arithmetic in CUDA has none.
_SIGNS = re.compile(r"llvm\.(fma|is\.fpclass|nvvm\.(fma|d2i\.(hi|lo)))\b")


def check(activities: Activities) -> None:
    work = activities.program.work
    ruleless = sorted(
        f"@{name}"
        for name in work.reached
        if name.startswith(_PREFIX) and work.user.declaration(name).result.is_float
    )
    if ruleless:
        reason = f"libdevice's {' or '.join(ruleless)} has no derivative rule"
        hint = "call it from a function that has a custom rule, or that is marked as inactive"
    elif _may_be_inlined(work.user):
        reason = "a function of libdevice may have been inlined here, and only approximates"
        hint = "compile the input with `-Xclang -disable-llvm-passes`"
    else:
        return
    for call in activities.instructions:
        if _SIGNS.match(call.callee) and any(map(activities.is_varied, call.arguments)):
            raise Refusal(reason, at=call, hint=hint)


def _may_be_inlined(module: Module) -> bool:
    """Linking leaves the name of a second compiler. Even -O0 then inlines every call."""
    compilers = set(re.findall(r"!\d+", module.named_metadata.get("!llvm.ident", "")))
    own = [text for name, text in module.symbols.items() if not name.startswith((_PREFIX, "__internal_"))]
    is_called = any(n.startswith(_PREFIX) and module.has_body(n) for text in own for n in references(text))
    is_optimised = any("local_unnamed_addr" in text for text in own)
    # Kernels, which are `norecurse`, are `noinline` at every level.
    is_level_zero = any("noinline" in g and "norecurse" not in g for g in module.attribute_groups.values())
    return len(compilers) > 1 and not is_called and (is_optimised or is_level_zero)
