"""Calls of functions whose derivatives the user wrote."""

from typing import TYPE_CHECKING

from enzympy.ir.values import Instruction

if TYPE_CHECKING:
    from enzympy.passes.adjoints import ReverseSweep
    from enzympy.passes.augment import AugmentedSweep
    from enzympy.passes.diffe_forward import TangentSweep


def forward(sweep: "TangentSweep", call: Instruction) -> None:
    raise NotImplementedError


def augment(sweep: "AugmentedSweep", call: Instruction) -> None:
    raise NotImplementedError


def reverse(sweep: "ReverseSweep", call: Instruction) -> None:
    raise NotImplementedError
