"""Enzyme's command-line flags, and what each means here."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import click

from enzympy.options import LEVERS, Options


class Flag(NamedTuple):
    type: "click.ParamType[Any]" = click.BOOL
    field: str | None = None
    """The field of `Options` that it sets. A flag without one is accepted and changes nothing."""


def _ignored(names: str, kind: "click.ParamType[Any]" = click.BOOL) -> dict[str, Flag]:
    return {f"enzyme-{name}": Flag(kind) for name in names.split()}


def _levers(text: str) -> frozenset[str]:
    return frozenset(click.Choice(LEVERS).convert(name, None, None) for name in text.split(","))


FLAGS = {
    "enzympy-disable": Flag(click.types.FuncParamType(_levers), "disabled"),
    "enzympy-tape-budget": Flag(click.IntRange(0, 1 << 62), "budget"),
    "enzympy-check": Flag(click.BOOL, "check"),
    "enzympy-explain": Flag(click.BOOL, "explain"),
    "enzympy-explain-html": Flag(click.STRING, "explain_html"),
    "type-analysis-func": Flag(click.STRING, "type_analysis_func"),
    "activity-analysis-func": Flag(click.STRING, "activity_analysis_func"),
    "activity-analysis-inactive-args": Flag(click.BOOL, "inactive_arguments"),
    "activity-analysis-duplicated-ret": Flag(click.BOOL, "duplicated_result"),
    "enzyme-print-type": Flag(click.BOOL, "print_types"),
    "enzyme-print-activity": Flag(click.BOOL, "print_activity"),
    "enzyme-max-type-offset": Flag(click.INT, "max_type_offset"),
    "enzyme-max-type-depth": Flag(click.INT, "max_type_depth"),
    "enzyme-truncate-all": Flag(click.STRING, "truncate_all"),
    "enzyme-globals-default-inactive": Flag(click.BOOL, "globals_default_inactive"),
    "enzyme-emptyfn-inactive": Flag(click.BOOL, "emptyfn_inactive"),
    "enzyme-runtime-error": Flag(click.BOOL, "runtime_error"),
    "enzyme-fast-math": Flag(click.BOOL, "fast_math"),
    # A derivative frees what its function frees, and nothing else of the function's.
    **_ignored("free-internal-allocations"),
    # These choose between a safe and an unsafe analysis. Ours is always the safe one.
    **_ignored("strong-zero loose-types strict-aliasing rust-type global-activity lower-globals"),
    **_ignored("assume-unknown-nofree auto-sparsity"),
    **_ignored("max-int-offset", click.INT),
    "enzyme_nonmarkedglobals_inactiveloads": Flag(),
    # It concerns the compiler plug-in only: a pass that is asked for by name always runs.
    **_ignored("enable"),
    # The optimisation around differentiation.
    **_ignored("preopt inline postopt attributor omp-opt always-inline noalias aggressive-aa coalese"),
    **_ignored("phi-restructure select-opt name-instructions vector-split-phi speculate-phis"),
    **_ignored("enable-recursive-activity disable-activity-analysis"),
    **_ignored("inline-count post-opt-level", click.INT),
    # The layout of the tape.
    **_ignored("new-cache mincut-cache loop-invariant-cache max-cache zero-cache non-power2-cache"),
    **_ignored("smallbool rematerialize inactive-dynamic shared-forward register-reduce"),
    **_ignored("blas-copy lapack-copy julia-addr-load"),
    # Passes in Enzyme's commands for MLIR, whose work the translation and `-enzyme` include.
    **_ignored("batch simplify-math"),
    **dict.fromkeys(["remove-unnecessary-enzyme-ops", "canonicalize", "cse"], Flag()),
    # Logging.
    **_ignored("print print-perf print-unnecessary print-diffuse"),
    **_ignored("type-warning memmove-warning"),
}


def apply_flags(options: Options, settings: Iterable[tuple[str, str]]) -> Options:
    changes: dict[str, Any] = {}
    for name, text in settings:
        flag = FLAGS[name]
        try:
            value = flag.type.convert(text, None, None)
        except click.BadParameter as error:
            raise click.UsageError(f"invalid value for -{name}: {error.message}") from None
        if flag.field:
            changes[flag.field] = value
    return replace(options, **changes)
