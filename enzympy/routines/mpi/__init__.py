"""MPI."""

from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.values import Instruction
from enzympy.routines.routine import INACTIVE_HINT, Refused, Routine
from enzympy.rules import library
from enzympy.rules.library import Effects


def describe(b: Builder, call: Instruction, user: Module) -> Routine | Effects:
    if call.callee == "MPI_Barrier":
        return library.READS_ONLY
    return Refused(f"@{call.callee} has no derivative rule", INACTIVE_HINT)
