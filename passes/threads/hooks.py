"""What the differentiator asks about threads. The answers here are those for serial code.

The other files of this folder are imported only for a program that has threads.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from enzympy.diagnostics import EnzympyError

if TYPE_CHECKING:
    from enzympy.ir.builder import Builder
    from enzympy.ir.module import Module
    from enzympy.ir.values import Function, Instruction, Value
    from enzympy.passes.activity import Activities
    from enzympy.passes.diffe_forward import TangentSweep
    from enzympy.passes.reverse.adjoints import ReverseSweep
    from enzympy.passes.reverse.augment import AugmentedSweep
    from enzympy.passes.sweeps.derivation import Derivation
    from enzympy.passes.sweeps.shadow_memory import Segment
    from enzympy.passes.sweeps.sweep import Sweep

OPENMP = ("__kmpc_", "omp_", "GOMP_", "__tgt_", "enzympy.omp.")


def is_device(module: Module) -> bool:
    return module.triple.startswith("nvptx")


def _uses_openmp(module: Module) -> bool:
    return any(name.startswith(OPENMP) for name in module.symbols)


def has_threads(module: Module) -> bool:
    return is_device(module) or _uses_openmp(module)


def expose(module: Module) -> None:
    """Before LLVM simplifies a working copy, turn each fork into a call."""
    if _uses_openmp(module):
        from enzympy.passes.threads import regions

        regions.expose(module)


def settle(module: Module) -> Module:
    """The last changes to a working copy."""
    if is_device(module):
        from enzympy.passes.threads import device_calls

        return device_calls.settle(module)
    if _uses_openmp(module):
        from enzympy.passes.threads import regions

        return regions.settle(module)
    return module


def find_threads(activities: Activities) -> Threads:
    """Refuses what is not covered, and gives a derivative to the functions that synchronise."""
    if is_device(activities.program.module):
        from enzympy.passes.threads.gpu import Gpu

        return Gpu(activities)
    if activities.program.module.triple.startswith(("amdgcn", "spir")):
        raise EnzympyError("device code is differentiated only for NVIDIA's GPUs", hint="target `nvptx64`")
    if _uses_openmp(activities.program.module):
        from enzympy.passes.threads.openmp import OpenMp

        return OpenMp(activities)
    return Threads()


class Threads:
    functions: Collection[Function] = ()
    """Those that may run on several threads at once, or on a GPU. They can be neither replayed nor
    checkpointed, and neither can a loop that calls them."""
    unordered: Collection[Function] = ()
    """Those in which a write of another thread may follow a load that comes later in the code."""

    def can_undo(self, write: Instruction, objects: int) -> bool:
        return True

    def separates(self, sweep: AugmentedSweep, start: int, end: int) -> bool:
        """Whether the writes of other threads may take effect between these times."""
        return False

    def meets(self, load: Instruction) -> bool:
        """Whether other threads may add to the shadow of a load at the same time."""
        return False

    def covers(self, call: Instruction) -> bool:
        """Whether a call that moves values between threads has a rule here."""
        return False

    def clear(self, b: Builder, shadow: Value, size: int) -> None:
        """Clear the shadow of a global, in an entry point."""
        b.clear(shadow, size)

    def start(self, derivation: Derivation) -> None:
        """Called before the sweeps."""

    def tangent(self, sweep: TangentSweep, instruction: Instruction) -> Value | None:
        """The tangent of an instruction whose rule depends on threads."""
        return None

    def augment(self, sweep: AugmentedSweep) -> None:
        """Add to a forward half what the reverse needs to know about the other threads."""

    def reverse(self, sweep: ReverseSweep, instruction: Instruction) -> bool:
        """Reverse an instruction if it is one through which threads communicate."""
        return False

    def add(
        self, sweep: Sweep, b: Builder, load: Instruction, n: int, segment: Segment, twin: Value, term: Value
    ) -> None:
        """Add to a segment of the shadow at `twin` in direction `n`, for a load that `meets` others."""
        raise NotImplementedError

    def lower(self, function: Function) -> None:
        """Called for each generated function, before the levers."""

    def finish(self) -> None:
        """Called once the working module holds the generated functions."""
