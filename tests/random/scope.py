"""What the generator may use at one place in a program, and random expressions made of that."""

from dataclasses import dataclass, replace
from random import Random

import expressions as e
from statements import VIEW


@dataclass(frozen=True)
class Array:
    name: str
    length: int
    writable: bool = True
    type: str = "double"
    constant: bool = False  # marked enzyme_const
    is_pointer: bool = False  # can be aimed elsewhere


@dataclass(frozen=True)
class Scope:
    """Arrays are in order of declaration, so each outlives those after it."""

    random: Random
    features: frozenset[str]
    function: str | None = None
    depth: int = 0
    doubles: tuple[str, ...] = ()
    floats: tuple[str, ...] = ()
    integers: tuple[str, ...] = ()
    indices: tuple[tuple[str, int], ...] = ()  # read-only integers, each with its largest value
    arrays: tuple[Array, ...] = ()
    lasting: tuple[Array, ...] = ()  # the arrays that outlive this call
    records: tuple[str, ...] = ()
    unions: tuple[str, ...] = ()
    lambdas: tuple[str, ...] = ()
    exits: tuple[str, ...] = ()

    def plus(self, **additions):
        return replace(self, **{key: (*getattr(self, key), item) for key, item in additions.items()})

    def chance(self, probability, feature=None):
        return (feature is None or feature in self.features) and self.random.random() < probability

    def pick(self, options):
        return self.random.choice(list(options))

    def recent(self, options):
        """Favour what was declared last, so that new variables get used."""
        return self.random.choices(options, range(1, len(options) + 1))[0]

    def literal(self):
        return e.Literal(round(self.random.uniform(0.1, 1.3), 2) * self.pick([1, -1]))

    def leaf(self):
        if self.unions and self.chance(0.2):
            return e.Scalar(self.pick(self.unions), "value_of(&{})")
        if self.floats and self.chance(0.2):
            return e.Scalar(self.pick(self.floats))
        if self.chance(0.1):
            return self.literal() if self.chance(0.7) else e.Converted(self.integer(0))
        if self.chance(0.4):
            return e.Scalar(self.recent(self.doubles))
        array = self.recent(self.arrays)
        return e.Element(array.name, self.index(array.length))

    def real(self, depth=2):
        if depth <= 0 or self.chance(0.15):
            return self.leaf()
        if self.chance(0.15, "floats"):
            return e.Single(self.real(depth))
        if self.chance(0.1, "branches"):
            return self.select(depth)
        table = self.pick([e.SMOOTH, e.BOUNDED, e.LAST_IS_POSITIVE]) if self.chance(0.4, "libm") else None
        table = table or (e.KINKED if self.chance(0.15, "kinks") else e.ARITHMETIC)
        template = self.pick(table)
        operands = [self.real(depth - 1) for i in range(3) if f"{{{i}}}" in template]
        if table is e.LAST_IS_POSITIVE:
            operands[-1] = self.positive()
        return e.Formula(template, tuple(operands))

    def positive(self):
        return e.Formula(self.pick(e.POSITIVE), (self.leaf(),))

    def select(self, depth):
        if self.chance(0.7):
            return e.Select(self.condition(0), self.real(depth - 1), self.real(depth - 1))
        leaf = self.leaf()  # where the guard fails, the arm that is not taken is NaN
        guarded = e.Formula(self.pick(["sqrt{f}({0})", "log{f}({0})"]), (leaf,))
        return e.Select(e.Less(e.Literal(0.1), leaf), guarded, self.real(depth - 1))

    def tame(self, real):
        """Bound a value, so that feedback in a loop does not blow it up."""
        if self.chance(0.7, "libm"):
            return e.Formula(self.pick(e.BOUNDED), (real,))
        return e.Formula("({0} * {1})", (e.Literal(0.3), real))

    def integer(self, depth=1):
        if depth > 0 and self.chance(0.15, "kinks"):
            return e.Truncated(e.Scalar(self.recent(self.doubles)))
        if depth > 0 and self.chance(0.6):
            return e.Calculation(self.integer(0), self.pick("+*"), self.integer(depth - 1))
        if self.chance(0.2):
            return e.Whole(self.random.randint(1, 5))
        return e.Counter(self.recent([*self.integers, *(name for name, _ in self.indices)]))

    def below(self, bound):
        return e.Calculation(self.integer(), "%", e.Whole(bound))

    def index(self, length):
        """Mostly affine in a loop's counter, since those are the loops that get optimised."""
        fitting = [(name, largest) for name, largest in self.indices if largest < length]
        if fitting and self.chance(0.7):
            name, largest = self.recent(fitting)
            shift = self.pick([0, self.random.randrange(length - largest)])
            if self.chance(0.15):
                return e.Calculation(e.Whole(largest + shift), "-", e.Counter(name))
            return e.Calculation(e.Counter(name), "+", e.Whole(shift)) if shift else e.Counter(name)
        return e.Whole(self.random.randrange(length)) if self.chance(0.5) else self.below(length)

    def condition(self, depth=1):
        if depth > 0 and self.chance(0.2):
            return e.Logic(self.condition(0), self.pick(["&&", "||"]), self.condition(0))
        if self.chance(0.5):
            return e.Less(self.real(depth), self.leaf() if self.chance(0.3) else self.literal())
        return e.Comparison(self.below(self.pick([2, 3])), self.pick(["<", "==", "!="]), e.Whole(1))

    def pointable(self, writable):
        mixes = "mixed_activity" in self.features
        doubles = [array for array in self.arrays if array.type == "double" and (mixes or not array.constant)]
        return [array for array in doubles if array.writable or not writable]

    def address(self, arrays):
        """The address of at least VIEW elements of one of the arrays."""
        if self.chance(0.3, "aliasing"):
            return e.Either(self.condition(0), self.address(arrays), self.address(arrays))
        array = self.recent(arrays)
        return e.Into(array.name, self.random.randint(0, array.length - VIEW))
