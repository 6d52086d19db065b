"""The way of one request, from the user's module to derivative functions in it."""

import re

from enzympy.diagnostics import EnzympyError
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.values import Function
from enzympy.llvm.optimize import optimize
from enzympy.options import Options
from enzympy.passes import attributes, bulk, diffe_forward, diffe_reverse, refusals
from enzympy.passes.activity import Activities
from enzympy.passes.derivation import Derivation
from enzympy.passes.entry_points import EntryPoints
from enzympy.passes.locations import Refusal
from enzympy.passes.points_to import PointsTo
from enzympy.passes.prepare import WorkingCopy
from enzympy.passes.program import Program
from enzympy.passes.registrations import Registrations
from enzympy.passes.request import Request
from enzympy.passes.typeanalysis import Types
from enzympy.runtime.helpers import PREFIX

_KEPT_METADATA = ("tbaa", "prof")


class Engine:
    """Adds derivatives to a module. Equal requests share one."""

    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options
        self.registrations = Registrations(module)
        self._original = set(module.symbols)
        self._entry_points: dict[Request, list[str]] = {}

    def analyze(self, request: Request, locate: bool = False) -> Activities:
        program = Program(WorkingCopy(self.registrations, request.function, locate), request)
        types = Types(program)
        activities = Activities(PointsTo(types, bulk.expand(types)))
        try:
            refusals.check(activities)
        except Refusal as refusal:
            frames = program.frames(refusal)
            if not frames and not locate:
                return self.analyze(request, locate=True)
            raise EnzympyError(refusal.reason, hint=refusal.hint, frames=frames) from None
        return activities

    def differentiate(self, request: Request) -> list[str]:
        """The names of the entry points: one, or the two halves of split mode."""
        if request not in self._entry_points:
            self.options.progress(f"differentiating @{request.function}")
            derivation = Derivation(self.analyze(request))
            if derivation.is_forward:
                functions, record_size = diffe_forward.differentiate(derivation), 0
            else:
                functions, record_size = diffe_reverse.differentiate(derivation)
            for function in functions:
                function.prefix, function.suffix = "internal", attributes.lasting(function)
            entry_points = EntryPoints(derivation, record_size).make()
            self._entry_points[request] = self._adopt(derivation, functions, entry_points)
        return self._entry_points[request]

    def _adopt(
        self, derivation: Derivation, functions: list[Function], entry_points: list[Function]
    ) -> list[str]:
        """Move new functions, and whatever else they need that is not the user's, into the user's module."""
        work, user = derivation.module, self.module
        for function in (*functions, *entry_points):
            _strip_metadata(function)
        derivation.scopes.attach(work)
        for function in (*functions, *entry_points):
            work.define(function)

        def is_new(name: str) -> bool:
            if name.startswith(PREFIX) and name in user.symbols and "dispatch" not in name:
                return False
            return name not in user.symbols or bool(
                re.match(r"(define|@\S+ =) (internal|private) ", work.symbols[name])
            )

        def text_of(name: str) -> str:
            if not is_new(name):
                return ""
            if work.has_body(name) and name not in generated and not name.startswith(PREFIX + "tape"):
                function = work.function(name)
                _strip_metadata(function)
                work.define(function)
            return work.symbols[name]

        generated = {function.name for function in (*functions, *entry_points)}
        needed = {
            n: text for n, text in work.reachable([f.name for f in entry_points], text_of).items() if text
        }
        names = {}
        for name in needed:
            names[name] = user.fresh_name(name)
            user.symbols[names[name]] = ""
        translate, renames = user.importer(work), {old: new for old, new in names.items() if old != new}
        for name, text in needed.items():
            user.symbols[names[name]] = rename_symbols(translate(text), renames)
        return [names[function.name] for function in entry_points]

    def finish(self, hosts: list[str]) -> None:
        """Optimise what was generated, and nothing else. `hosts` are the functions that call it."""
        user = self.module
        new = {name for name in user.symbols if name not in self._original}
        used = [
            name
            for name in references("".join(user.symbols[host] for host in hosts))
            if name in new and user.has_body(name)
        ]
        if not used or not self.options.optimize_derivatives:
            return
        self.options.progress("optimising the derivatives")
        apart = Module()
        apart.header = [line for line in user.header if line.startswith("target")]
        translate = apart.importer(user)

        def text_of(name: str) -> str:
            if name not in new:
                return attributes.declaration(user, name)
            return translate(
                user.symbols[name].replace("define internal", "define", 1)
                if name in used
                else user.symbols[name]
            )

        apart.symbols = user.reachable(used, text_of)
        optimized = Module(optimize(str(apart), 3, unroll=False))
        for name in new:
            if not user.symbols[name].startswith("declare"):
                del user.symbols[name]
        # Signatures may have changed, so a later run must not take these for its own support functions.
        defined = [
            n for n, text in optimized.symbols.items() if re.match(r"define|@\S+ = (internal|private) ", text)
        ]
        renames = {n: user.fresh_name(n.replace(PREFIX, "enzympy_")) for n in defined if n not in used}
        translate = user.importer(optimized)
        for name, text in optimized.symbols.items():
            if name in used:
                text = text.replace("define", "define internal", 1)
            if name in defined or name not in user.symbols:
                user.symbols[renames.get(name, name)] = rename_symbols(translate(text), renames)


def _strip_metadata(function: Function) -> None:
    function.metadata = {}
    for instruction in function.instructions():
        if instruction.opcode == "#record":
            instruction.erase()
        instruction.metadata = {
            kind: node for kind, node in instruction.metadata.items() if kind in _KEPT_METADATA
        }
