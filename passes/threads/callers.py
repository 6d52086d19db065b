"""Gradients that the user's own threads run at the same time, on the same shadows."""

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder
from enzympy.ir.values import Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.locations import Refusal
from enzympy.passes.threads.sharing import TRUE, Place, Sharing
from enzympy.runtime import shared_sums


class ConcurrentCallers(Sharing):
    """Every add to a shadow that the caller passed is atomic."""

    def __init__(self, activities: Activities) -> None:
        super().__init__(activities)
        if isinstance(activities.threads, Sharing):
            reason = f"@{self.request.function} has threads of its own, so its adds cannot all be atomic"
            raise EnzympyError(reason, hint="give each caller its own shadows")
        self.functions = dict.fromkeys(self.program.functions.values())
        self.shared = self.pointers.duplicated
        self.find_updates()
        for call in self.rules_on_shared_memory():
            reason = f"the adds of @{call.callee} to its shadows cannot be atomic"
            frames = self.program.frames(Refusal(reason, at=call, hint=""))
            raise EnzympyError(reason, hint="give each caller its own shadows", frames=frames)

    def add_float(self, b: Builder, load: Instruction, n: int, place: Place, term: Value) -> None:
        shared_sums.add(b, place.exists, TRUE, place.address, term, not self.request.differentiable)
