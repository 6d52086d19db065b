"""The `trace` pass: runs of probabilistic programs.

A model is a function that reaches `__enzyme_sample` or `__enzyme_observe`. Each call that runs one
gets a version of it (`generative/`), and the model itself is left to sample and nothing more.

    double f() { return __enzyme_sample(normal, logpdf, "x", 0.0, 1.0); }
    __enzyme_trace(f, enzyme_trace, t);

    double f() { return normal(0, 1); }
    double trace.f(t) { x = normal(0, 1); insert_choice(t, "x", logpdf(0, 1, x), x); return x; }
"""

import re
from functools import partial

from enzympy.ir.builder import Builder
from enzympy.ir.constants import poison
from enzympy.ir.values import Instruction, Value
from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.passes.calls import entry_calls
from enzympy.passes.calls.lowering import open_module
from enzympy.passes.generative import addresses, entries, hoisting, interfaces, sites
from enzympy.passes.generative.versions import Generative

SHAPE = re.compile("__enzyme_shape")


def lower(text: str, options: Options) -> tuple[str, bool]:
    """The module, and whether it has gained calls of `__enzyme_autodiff`."""
    generative = Generative(open_module(text, options), options)
    open_models(generative)
    return close_models(generative), generative.differentiates


def open_models(generative: Generative) -> None:
    """Check the sites, and replace the calls that are the same in every version."""
    module = generative.module

    def check(b: Builder, call: Instruction) -> None:
        if generative.is_site(call.callee):
            sites.as_declared(b, call, poison(sites.read_site(b, call, generative.supports).type))

    # An error can only be placed in a function that has not changed yet.
    entry_calls.rewrite(module, module.symbols, sites.KEY, check)
    addresses.lower(module, module.symbols)
    entry_calls.replace_all(module, SHAPE, lambda b, call: poison(call.type))


def close_models(generative: Generative) -> str:
    """Replace all calls that concern models, except for those that ask for their gradients."""
    module = generative.module

    def untraced(b: Builder, call: Instruction) -> Value:
        return sites.as_declared(b, call, sites.read_site(b, call, generative.supports).draw(b))

    while entry_calls.replace_all(module, entries.KEY, partial(entries.lower_entry, generative)):
        pass  # A model may run another.
    entry_calls.replace_all(module, sites.KEY, untraced)
    interfaces.define_declared(module)
    for name in [
        name for name, text in module.symbols.items() if hoisting.GUARD in text and module.has_body(name)
    ]:
        module.define(hoisting.without_guards(module.function(name)))
    for name in module.symbols.keys() & {*entries.MARKERS, *sites.MARKERS}:
        if " external " in module.symbols[name]:  # Their loads are still there, though unused.
            module.symbols[name] = f"@{name} = weak global {module.variable(name).type} zeroinitializer"
    return str(parse(str(module)))
