"""Random numbers by SplitMix64, whose whole state is one word that anyone can hold, copy or split."""

from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I64, PTR
from enzympy.runtime.inference.code import Code, Int, Real, Record, Variable, field, routine

_STATE = "enzympy.random.state"


class Random(Record):
    state = field(Int)


def _signed(word: int) -> int:
    return word - (1 << 64)


_STEP = _signed(0x9E3779B97F4A7C15)


@routine
def _mix(c: Code, word: Int) -> Int:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = c.apply("xor", word, c.apply("lshr", word, shift)) * _signed(factor)
    return c.apply("xor", word, c.apply("lshr", word, 31))


@routine
def split(c: Code, state: Int, index: Int) -> Int:
    """A state whose numbers have nothing to do with those of `state` or of another index."""
    return _mix(c, _mix(c, state + _STEP) + (index + 1) * _STEP)


@routine
def uniform(c: Code, random: Random) -> Real:
    """On [0, 1)."""
    random.state += _STEP
    return c.convert(c.apply("lshr", _mix(c, random.state), 11), DOUBLE) * 2.0**-53


@routine
def normal(c: Code, random: Random) -> Real:
    """By Marsaglia's polar method."""
    x, square = Variable(c, 0.0), Variable(c, 0.0)
    with c.while_(lambda: square.now.equals(0) | ~(square.now < 1)):
        x.now, y = 2 * uniform(c, random) - 1, 2 * uniform(c, random) - 1
        square.now = x.now * x.now + y * y
    return x.now * (-2 * square.now.log() / square.now).sqrt()


def current(c: Code) -> Random:
    """The state that samplers draw from, which each thread has for itself."""
    c.module.symbols.setdefault(_STATE, f"@{_STATE} = linkonce_odr thread_local global {I64} 0, align 8")
    return Random(c, symbol(_STATE, PTR))


@routine
def exchange(c: Code, random: Random) -> None:
    """Swap a state with the current one."""
    current(c).state, random.state = random.state, current(c).state


@routine
def seed(c: Code, state: Int) -> None:
    current(c).state = state


@routine
def next_uniform(c: Code) -> Real:
    return uniform(c, current(c))


@routine
def next_normal(c: Code) -> Real:
    return normal(c, current(c))
