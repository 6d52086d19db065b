"""The way of one request, from the user's module to derivative functions in it."""

from collections.abc import Callable

from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.ir.module import Module, references
from enzympy.ir.values import Function
from enzympy.options import Options
from enzympy.passes import diffe_reverse, linking
from enzympy.passes.activity import Activities
from enzympy.passes.facts import refusals
from enzympy.passes.facts.objects import find_objects
from enzympy.passes.levers import unobserved
from enzympy.passes.levers.long_blocks import cut_long_blocks
from enzympy.passes.levers.rearranging import rearrange
from enzympy.passes.levers.speculation import speculate
from enzympy.passes.levers.versioning import version_loops
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.preparation.prepare import FITTED, WorkingCopy
from enzympy.passes.preparation.program import Program
from enzympy.passes.registered.registrations import Registrations
from enzympy.passes.request import Request
from enzympy.passes.sweeps import variants
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.threads.hooks import find_threads
from enzympy.rules.terms import split_lanewise_calls

_FINISHING: dict[str, Callable[[Derivation, Function], list[Function] | None]] = {
    "inline-libm": unobserved.inline_libm,
    "versioning": version_loops,
    "long-blocks": cut_long_blocks,
    "speculation": speculate,
}
"""Rewrites of each finished derivative that make it faster, in their order. They may add functions."""


class Engine:
    """Adds derivatives to a module. Equal requests share one."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options
        self.registrations = Registrations(module, options, self.differentiate)
        self._original = set(module.symbols)
        self._entry_points: dict[Request, list[str]] = {}

    def analyze(self, request: Request, locate: bool = False) -> Activities:
        work = WorkingCopy(self.registrations.for_request(request), request.function, locate)
        program = Program(work, request, rearrange)
        activities = Activities(find_objects(program))
        if (self.options.print_types or self.options.print_activity) and not locate:
            from enzympy.passes.printing.printers import log

            log(activities, self.options)
        try:
            activities.threads = find_threads(activities)
            refusals.check(activities)
        except Refusal as refusal:
            frames = program.frames(refusal)
            if not frames and not locate:
                return self.analyze(request, locate=True)
            reason = refusal.reason.replace(FITTED, "")
            raise EnzympyError(
                reason, hint=refusal.hint, frames=frames, kind=ErrorKind.NO_DERIVATIVE
            ) from None
        self.options.on_activities(activities)
        return activities

    def differentiate(self, request: Request) -> list[str]:
        """The names of the entry points: one, or the two halves of split mode."""
        if request not in self._entry_points:
            self.options.progress(f"differentiating @{request.function}")
            derivation = Derivation(variants.adjust(self.analyze(request)))
            unobserved.relax(derivation)
            make_entry_points = variants.entry_points_for(request)
            if derivation.is_forward:
                functions, record_size = variants.differentiate(derivation), 0
            else:
                functions, record_size = diffe_reverse.differentiate(derivation, self.options.disabled)
            for function in functions:
                function.prefix, function.suffix = "internal", attributes.lasting(function)
            entry_points = make_entry_points(derivation, record_size).make()
            self._entry_points[request] = self._adopt(derivation, functions, entry_points)
        return self._entry_points[request]

    def _adopt(
        self, derivation: Derivation, functions: list[Function], entry_points: list[Function]
    ) -> list[str]:
        work, generated = derivation.module, {each.name: each for each in (*functions, *entry_points)}
        for function in list(generated.values()):
            linking.strip_metadata(function)
            derivation.threads.lower(function)
            for lever, improve in _FINISHING.items():
                if lever not in self.options.disabled:
                    generated |= {each.name: each for each in improve(derivation, function) or ()}
        derivation.scopes.attach(work)
        for function in generated.values():
            split_lanewise_calls(work, function)
            work.define(function)
        derivation.threads.finish()
        return linking.adopt(self.module, work, [function.name for function in entry_points], generated)

    def finish(self, hosts: list[str]) -> None:
        """Optimise what was generated, and nothing else. `hosts` are the functions that call it."""
        module = self.module
        generated = dict.fromkeys(name for name in module.symbols if name not in self._original)
        mentioned = references("".join(module.symbols[host] for host in hosts))
        for name in (name for name in mentioned if not module.is_function(name)):
            generated.pop(name, None)  # The hosts' own messages stay where they are.
        roots = [name for name in mentioned if name in generated and module.has_body(name)]
        if roots and self.options.optimize_derivatives:
            self.options.progress("optimising the derivatives")
            linking.optimize_apart(module, generated, roots)
