"""How much of each array a call is sure to use, so that a short array is an error and not a crash.

Only what is certain counts: an access whose offset is a polynomial in the integer arguments and the
counters of loops, under conditions on the integer arguments alone. For `x[i * m + j]` in loops up to n and m:

    def least_bytes(a):
        if a[1] > 0 and a[2] > 0:
            yield 0, (a[1] - 1) * a[2] * 8 + (a[2] - 1) * 8 + 8
"""

from typing import Any


def find_extents(program: Any, declared: Any) -> Any:
    return None
