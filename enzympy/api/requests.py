"""From the arguments of an engine's methods to a `Request`, with what markers would default to."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from enzympy.analysis.typetree import TypeTree
from enzympy.diagnostics import EnzympyError
from enzympy.ir.types import VOID, Type
from enzympy.ir.values import Function
from enzympy.passes.calls.markers import MAX_WIDTH, default_activity
from enzympy.passes.request import Activity, Argument, Mode, Request

Activities = Sequence[Activity] | None
"""One for each parameter. The default is what an unmarked argument of a marker call has."""


class Settings(TypedDict, total=False):
    result: Activity
    returns_primal: bool
    width: int
    runtime_activity: bool
    """A pointer that is passed as its own shadow is constant."""
    separate: bool
    """A promise that no pointer argument overlaps another that is written to."""
    types: Mapping[int, TypeTree]
    """What is known about parameters, by position."""
    result_type: TypeTree
    values: Mapping[int, int]
    """The integer parameters that have known values, by position."""
    atomic: bool
    """Threads may run the gradient at the same time, on the same shadows."""
    budget: int
    """The bytes of tape after which loops are checkpointed."""


def make_request(target: Function, activities: Activities, settings: Settings, mode: Mode) -> Request:
    if unknown := settings.keys() - Settings.__annotations__:
        raise TypeError(f"unknown setting `{min(unknown)}`; there are {', '.join(Settings.__annotations__)}")
    forward = mode is Mode.FORWARD
    if activities is None:
        activities = [default_activity(each.type, forward) for each in target.parameters]
    check_request(target, activities, settings.get("width", 1))
    for position, (parameter, activity) in enumerate(zip(target.parameters, activities, strict=True)):
        _check_activity(f"argument {position} of @{target.name}", parameter.type, activity, forward)
    result = default_activity(target.result, forward)
    result = settings.get(
        "result", Activity.CONST if mode is Mode.REVERSE and result is Activity.DUP else result
    )
    _check_activity(f"the result of @{target.name}", target.result, result, forward)
    if result is Activity.DUP and (
        target.result is VOID or mode is Mode.REVERSE or (not forward and target.result.is_float)
    ):
        raise EnzympyError(
            f"the result of @{target.name} cannot be DUP here",
            hint="a float is OUT in reverse mode, and a pointer needs `split`",
        )
    return Request(
        target.name,
        mode,
        tuple(map(Argument, activities)),
        result,
        returns_primal=settings.get("returns_primal", False)
        and mode is not Mode.SPLIT
        and target.result is not VOID,
        width=settings.get("width", 1),
        separate=settings.get("separate", False),
        may_switch_off=settings.get("runtime_activity", False),
        concurrent=settings.get("atomic", False) and not forward,
        budget=settings.get("budget"),
    )


def check_request(function: Function, listed: Sequence[object], width: int) -> None:
    if len(listed) != len(function.parameters):
        raise EnzympyError(f"@{function.name} has {len(function.parameters)} parameters, not {len(listed)}")
    if not 1 <= width <= MAX_WIDTH:
        raise EnzympyError(f"the width must be from 1 to {MAX_WIDTH}, not {width}")


def _check_activity(what: str, type_: Type, activity: Activity, forward: bool) -> None:
    if not isinstance(activity, Activity):
        raise TypeError(f"the activity of {what} must be an Activity, not {activity!r}")
    if activity is Activity.OUT and (forward or default_activity(type_, False) is not Activity.OUT):
        raise EnzympyError(f"{what} cannot be OUT", hint="that is for floats in reverse mode; use DUP")
