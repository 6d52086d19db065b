"""What a user asked for."""

from enum import Enum
from typing import NamedTuple

from enzympy.ir.types import Type


class Mode(Enum):
    FORWARD = "fwddiffe"
    REVERSE = "diffe"
    SPLIT = "augmented_"
    """Reverse mode as two functions, with a tape in between."""


class Variant(Enum):
    """Relatives of forward mode."""

    ERROR = "error"
    RECORD = "record"
    REPLAY = "replay"
    """These two are the halves of split forward mode."""


class Activity(Enum):
    CONST = "const"
    OUT = "out"
    DUP = "dup"


class Argument(NamedTuple):
    activity: Activity
    pointee: Type | None = None
    """The type of the variable that the caller passes the address of, if that is known."""


class Request(NamedTuple):
    function: str
    mode: Mode
    arguments: tuple[Argument, ...]
    result: Activity
    returns_primal: bool = False
    width: int = 1
    separate: bool = False
    """The pointer arguments are known to lead into different objects."""
    may_switch_off: bool = False
    """A duplicated argument may be its own shadow at run time."""
    differentiable: bool = False
    """Another request will differentiate the result of this one."""
    variant: Variant | None = None
    concurrent: bool = False
    """Other threads may add to the same shadows meanwhile."""
    budget: int | None = None
    """The bytes of tape after which its loops are checkpointed, if the user said so."""
    shadows: tuple[tuple[str, ...], ...] = ()
    """Globals that have shadows for this request alone: the name of each, then those of its shadows."""
