"""Compiles a model, its data and a sampler into this process."""

import ctypes
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from enzympy.api.names import find_function
from enzympy.diagnostics import EnzympyError
from enzympy.infer.binding import Binder
from enzympy.infer.trial import Trial
from enzympy.ir.builder import start_function
from enzympy.ir.constants import number
from enzympy.ir.module import Module, references
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Function, Value
from enzympy.llvm import jit
from enzympy.llvm.host import for_host_processor
from enzympy.llvm.optimize import optimize_derivatives
from enzympy.options import Options
from enzympy.passes import trace
from enzympy.passes.calls.lowering import open_module
from enzympy.passes.generative import density, entries
from enzympy.passes.generative.versions import Generative, target_of
from enzympy.passes.registered import annotations
from enzympy.passes.registry import PASSES
from enzympy.passes.source_names import demangled
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import PREFIX
from enzympy.runtime.inference import chains, metropolis
from enzympy.runtime.inference.code import Code

_START, _ADVANCE, _NAME = _ENTRIES = ("infer.start", "infer.advance", "infer.name")


class Program:
    """The functions of a chain."""

    def __init__(
        self,
        text: str,
        model: str | None,
        data: Mapping[str, Any],
        method: str,
        dimension: int | None,
        libraries: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        """With a `dimension`, the model is a plain log density."""
        options = Options(optimize_derivatives=False, warn=warn)
        generative = Generative(open_module(for_host_processor(text), options), options)
        module = generative.module
        function = module.declaration(_choose_model(generative, model, dimension is not None))
        _keep_needed(module, [function.name, *(name for name in module.symbols if "__enzyme_" in name)])
        self._binder = binder = Binder(module, data)
        trace.open_models(generative)
        entries.check_model(generative, function)
        _define_entries(generative, function, binder, method, dimension)
        if binder.unused:
            warn(f"the model does not read {', '.join(f'`{name}`' for name in binder.unused)} from the data")
        module = Module(PASSES["enzyme"](trace.close_models(generative), options))
        _keep_needed(module, _ENTRIES)
        _give_target(module, target_of(function))
        jit.load_libraries([*libraries, *_rust_library(text)])
        imports = {name: array.ctypes.data for name, array in binder.arrays.items()}
        self._library = jit.link(jit.for_this_machine(optimize_derivatives(str(module))), _ENTRIES, imports)
        pointer, whole = ctypes.c_void_p, ctypes.c_int64
        self.start = ctypes.CFUNCTYPE(pointer, pointer)(self._library[_START])
        self.advance = ctypes.CFUNCTYPE(None, pointer, whole, pointer)(self._library[_ADVANCE])
        self.column_name = ctypes.CFUNCTYPE(ctypes.c_char_p, pointer, whole)(self._library[_NAME])
        self.method = method
        self.statistics = metropolis.STATISTICS if method == "mh" else chains.STATISTICS


def _choose_model(generative: Generative, name: str | None, is_density: bool) -> str:
    """By default, the one generative function that no other calls."""
    module = generative.module
    if name:
        found = find_function(module, name)
        if not is_density and found not in generative.functions:
            raise EnzympyError(
                f"`{name}` samples nothing",
                hint="a model calls __enzyme_sample; for a plain log density, give its --dimension",
            )
        return found
    candidates = generative.functions - {"main"}
    called = {each for user in candidates for each in references(module.symbols[user]) if each != user}
    outermost = sorted(candidates - called)
    if not outermost and not is_density:
        hint = "a model calls __enzyme_sample and is not static; a log density needs --dimension"
        raise EnzympyError("no function samples anything", hint=hint)
    if len(outermost) != 1 or is_density:
        listed = (
            f": one of {', '.join(map(demangled, outermost))}" if outermost[1:] and not is_density else ""
        )
        raise EnzympyError(
            "it is not clear which function is the model", hint=f"name it with --model{listed}"
        )
    return outermost[0]


def _rust_library(text: str) -> list[str]:
    """Rust's IR leaves its allocator and its panics to the standard library."""
    if '!{!"rustc version' not in text or not shutil.which("rustc"):
        return []
    folder = subprocess.run(["rustc", "--print", "target-libdir"], capture_output=True, text=True).stdout
    return [str(path) for path in Path(folder.strip()).glob("libstd-*.so")]


def _keep_needed(module: Module, roots: Sequence[str]) -> None:
    """The rest, such as a `main`, would take time to compile and may need what is not there."""
    ruled = references("\n".join(body for body in module.metadata.values() if "@" in body))
    module.symbols = module.reachable([*roots, *ruled, "llvm.global_ctors"], module.symbols.__getitem__)


def _give_target(module: Module, target: str) -> None:
    """The samplers are written for no processor in particular."""
    for name in [name for name in module.symbols if name.startswith(PREFIX) and module.has_body(name)]:
        if "target-cpu" not in module.declaration(name).suffix:
            annotations.describe(module, name, target)


def _define_entries(
    generative: Generative, function: Function, binder: Binder, method: str, dimension: int | None
) -> None:
    module, target = generative.module, target_of(function)

    def export(name: str, result: Type, parameters: list[Type], emit: Callable[..., Term | None]) -> None:
        b, entry = start_function(module, name, result, parameters, target)
        c, entry.prefix = Code.continuing(b), ""
        c.give(emit(c, *entry.parameters))
        module.define(entry)

    def start(c: Code, settings: Value) -> Term:
        model, arguments = function, list[Value]()
        if dimension is not None:
            model = entries.density_as_model(c, generative, function)
            arguments.append(number(function.parameters[1].type, dimension))
        arguments += map(binder.argument, function.parameters[2 * len(arguments) :])
        model = density.with_arguments(c, generative, model, arguments)
        trial = Trial(c, generative, model, draws=method == "mh")
        binder.finish(trial)
        trial.emit(c, binder.extents)
        if method != "mh":
            return chains.start(c, density.new_model(c, generative, model, []), settings)
        run = metropolis.Run.new(c)
        entries.prepare_run(c, generative, model, run, c.term(run), [])
        return metropolis.start(c, run, settings)

    export(_START, PTR, [PTR], start)
    export(_ADVANCE, VOID, [PTR, I64, PTR], metropolis.advance if method == "mh" else chains.advance)
    export(_NAME, PTR, [PTR, I64], chains.column_name)
