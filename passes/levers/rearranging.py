"""The levers that rewrite the loops of a primal before it is differentiated."""

from enzympy.passes.levers.jamming import jam_loops
from enzympy.passes.levers.quotients import split_quotients
from enzympy.passes.preparation.program import Program
from enzympy.passes.threads import hooks
from enzympy.rules import library


def rearrange(program: Program) -> None:
    request, module = program.request, program.module
    is_serial = not (request.concurrent or hooks.has_threads(module))
    has_routines = any(map(library.family_of, module.symbols))
    is_usual = request.width == 1 and not request.variant and is_serial and not has_routines
    if is_usual and program.improves("widening"):
        from enzympy.passes.widening.choice import Widener

        widener = Widener(program)
        for function in program.functions.values():
            widener.widen(function)
    for function in program.functions.values() if program.improves("jamming") else ():
        jam_loops(program, function)
    if program.improves("quotients"):
        split_quotients(program)
