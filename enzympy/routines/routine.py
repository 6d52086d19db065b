"""What a library call declares about itself."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from enzympy.ir.types import Type
from enzympy.ir.values import Value

if TYPE_CHECKING:
    from enzympy.routines.site import Site

INACTIVE_HINT = (
    "if no derivative passes through it, move it to a function "
    'marked `__attribute__((annotate("enzyme_inactive")))`'
)


class Array(NamedTuple):
    """An argument that points to floats."""

    argument: int
    element: Type
    reads: bool = True
    writes: bool = False
    length: int | None = None
    """The number of floats, if it is a constant."""


class Objection(NamedTuple):
    reason: str
    hint: str


class Routine:
    """One call. All that it reads is taken to reach all that it writes, and its result."""

    arrays: Mapping[str, Array] = {}
    scalars: Sequence[Value] = ()
    """The floats that it takes by value, or that were loaded in front of the call."""
    writes: Sequence[int] = ()
    """Other arguments that it writes through."""
    raw: Mapping[int, int | None] = {}
    """Arguments whose bytes it moves without their derivatives. For integers, the least number of bytes."""
    communicates = False
    """Whether other processes take part. They cannot know what is active here, so all arrays are."""
    objection: Objection | None = None

    def forward(self, site: "Site") -> None:
        """Make the call, and compute the tangents of what it writes."""
        site.primal()

    def augment(self, site: "Site") -> None:
        """Make the call, and keep what `reverse` needs."""
        site.primal()

    def reverse(self, site: "Site") -> None:
        """Move the adjoints of what the call wrote to what it read."""


class Refused(Routine):
    def __init__(self, reason: str, hint: str) -> None:
        self.objection = Objection(reason, hint)
