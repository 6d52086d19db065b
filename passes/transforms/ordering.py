"""Puts batching, truncation and virtual pointers in order with differentiation. Inner requests go first."""

from dataclasses import replace

from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.passes.calls.lowering import lower, open_module
from enzympy.passes.transforms import batch, todense, truncate


def lower_all(text: str, options: Options) -> str:
    truncations = truncate.parse_truncations(options.truncate_all)
    if todense.KEY.search(text):
        # LLVM would take virtual memory for real, and forward a stored derivative to the next load.
        options = replace(options, optimize_derivatives=False)
    # These add branches on data, which the lanes of a batch could not take together.
    options = replace(options, disabled=options.disabled | {"speculation", "inline-libm", "long-blocks"})
    text = _transform_functions(_canonical(str(open_module(text, options)), text), options, last=False)
    text = _transform_functions(_canonical(lower(text, options), text), options, last=True)
    text = _canonical(todense.lower(text), text)
    return truncate.truncate_module(text, truncations)


def _transform_functions(text: str, options: Options, last: bool) -> str:
    """A call waits while its function has requests of its own. The `last` time, that is an error."""
    before = None
    while text != before:
        before = text
        for transform in (truncate.lower, batch.lower):
            text = _canonical(transform(text, options, False), text)
    return batch.lower(truncate.lower(text, options, True), options, True) if last else text


def _canonical(text: str, before: str) -> str:
    return before if text == before else str(parse(text))
