"""Our passes by name. Each takes a module as LLVM 22 prints it, and returns one that LLVM 22 reads.

Those that few programs need are imported when they do, which keeps the start-up short.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from enzympy.options import Options
from enzympy.passes.calls.lowering import lower
from enzympy.passes.registered.annotations import preserve

Pass = Callable[[str, Options], str]

_TRANSFORMS = re.compile("__enzyme_(batch|truncate_|expand_mem_value|todense)")
_MODELS = re.compile(
    "enzym(e_(sample|observe|record|address|shape|trace|condition|likelihood|simulate|(re)?generate|mh|infer"
    r"|newtrace)|py_(trace|random)_)\w*\("
)


def _trace(text: str, options: Options) -> str:
    if not _MODELS.search(text):
        return text
    from enzympy.passes import trace

    text, asks_for_gradients = trace.lower(text, options)
    return _differentiate(text, options) if asks_for_gradients else text


def _enzyme(text: str, options: Options) -> str:
    if _MODELS.search(text):
        from enzympy.passes import trace

        text = trace.lower(text, options)[0]
    return _differentiate(text, options)


def _differentiate(text: str, options: Options) -> str:
    if not options.truncate_all and not _TRANSFORMS.search(text):
        return lower(text, options)
    from enzympy.passes.transforms.ordering import lower_all

    return lower_all(text, options)


@lru_cache(1)
def _analyze(text: str, options: Options) -> None:
    """A request can only be analysed once those nested in it have been lowered, so lower a copy."""
    _enzyme(text, replace(options, optimize_derivatives=False))


def _print_types(text: str, options: Options) -> str:
    if options.type_analysis_func:
        from enzympy.passes.printing.printers import print_types

        print_types(text, options)
    return text


def _print_activity(text: str, options: Options) -> str:
    if options.activity_analysis_func:
        from enzympy.passes.printing.printers import print_activity

        print_activity(text, options)
    return text


def _analysis(printer: Pass, text: str, options: Options) -> str:
    printer(text, options)
    _analyze(text, options)
    return text


PASSES: dict[str, Pass] = {
    "enzyme": _enzyme,
    "preserve-nvvm": preserve,
    "typeanalysis": partial(_analysis, _print_types),
    "activity": partial(_analysis, _print_activity),
    "diffe-forward": partial(lower, keys=["fwddiff", "error_estimate"]),
    "diffe-reverse": partial(lower, keys=["autodiff", "augmentfwd", "reverse", "fwdsplit"]),
    "trace": _trace,
    "print-type-analysis": _print_types,
    "print-activity-analysis": _print_activity,
}
