"""The state on which the oracle runs a program, and the checks that keep a program fit to be a test."""

from dataclasses import dataclass, field

from duals import Dual, plain

LARGEST = 200  # for any stored value or first derivative
MARGIN = 2e-3  # the least distance from a kink or a jump
STEPS = 1500


class Unfit(Exception):
    """The program is undefined, wild or slow, or it sits on a kink."""


class Jump(Exception):
    """Control leaves a statement. The target is a label, or break, continue, return or throw."""

    def __init__(self, target, value=None):
        self.target, self.value = target, value


@dataclass(frozen=True)
class Pointer:
    """A place in a list of cells. A cell that holds None has not been written yet."""

    cells: list
    offset: int = 0

    def __add__(self, distance):
        return Pointer(self.cells, self.offset + distance)

    def load(self):
        value = self.cells[self.checked_offset()]
        if value is None:
            raise Unfit("reads memory that was never written")
        return value

    def store(self, value):
        parts = [value, *value.partials] if isinstance(value, Dual) else [value]
        if not all(abs(plain(part)) < LARGEST for part in parts):
            raise Unfit("a value or derivative is too large")
        self.cells[self.checked_offset()] = value

    def checked_offset(self):
        if not 0 <= self.offset < len(self.cells):
            raise Unfit("out of bounds")
        return self.offset


@dataclass
class Machine:
    """`noise` is the relative error that single precision is taken to add."""

    functions: dict
    globals: dict
    noise: float = 0.0
    steps: int = field(default=0, init=False)

    def tick(self):
        self.steps += 1
        if self.steps > STEPS:
            raise Unfit("runs too long")


class Frame(dict):
    """One call's names. Each, a scalar too, stands for a pointer to its cells."""

    def __init__(self, machine, names):
        super().__init__(machine.globals | names)
        self.machine = machine

    def __missing__(self, name):
        raise Unfit(f"{name} is not declared")


def cell(value):
    pointer = Pointer([None])
    pointer.store(value)
    return pointer


def is_less(a, b):
    """Compare two reals, provided that rounding could not change the answer."""
    if abs(plain(a) - plain(b)) < MARGIN:
        raise Unfit("sits on a kink")
    return plain(a) < plain(b)
