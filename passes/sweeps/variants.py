"""Chooses between forward mode and its relatives, which share its analyses and its sweep."""

from enzympy.ir.values import Function
from enzympy.passes import diffe_forward
from enzympy.passes.activity import Activities
from enzympy.passes.calls.entry_points import EntryPoints
from enzympy.passes.request import Request, Variant
from enzympy.passes.sweeps import split_forward
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.error_estimate import ErrorSweep

_SWEEPS = {
    None: diffe_forward.TangentSweep,
    Variant.ERROR: ErrorSweep,
    Variant.REPLAY: split_forward.ReplaySweep,
}
_HALVES: dict[Variant | None, type[EntryPoints]] = {
    Variant.RECORD: split_forward.FirstHalf,
    Variant.REPLAY: split_forward.SecondHalf,
}


def adjust(activities: Activities) -> Activities:
    """In split forward mode even inactive functions change, since they use the log."""
    if activities.request.variant in _HALVES:
        split_forward.check(activities.program)
        activities.functions = dict.fromkeys(activities.program.functions.values())
    return activities


def differentiate(derivation: Derivation) -> list[Function]:
    variant = derivation.request.variant
    if variant is Variant.RECORD:
        return split_forward.record(derivation)
    return diffe_forward.differentiate(derivation, _SWEEPS[variant])


def entry_points_for(request: Request) -> type[EntryPoints]:
    return _HALVES.get(request.variant, EntryPoints)
