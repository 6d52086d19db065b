"""Forms of `if` that the builder lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder
from enzympy.ir.values import Value


def either(b: Builder, condition: Value) -> Iterator[bool]:
    """`for holds in either(b, condition)` emits the loop's body as both arms of an `if`."""
    for holds in (True, False):
        with b.when(condition if holds else b.binary("xor", condition, 1)):
            yield holds


@contextmanager
def unless(b: Builder, condition: Value) -> Iterator[None]:
    with b.when(b.binary("xor", condition, 1)):
        yield
