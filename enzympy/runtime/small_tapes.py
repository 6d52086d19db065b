"""Keeps the tapes of callers that made room for less than a pointer.

Programs hard-code the size that Enzyme's tape happened to have, such as 0 or 4. Such a tape waits
in a list instead, under a key that both halves of split mode can compute.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR, VOID
from enzympy.ir.values import Instruction, Value
from enzympy.runtime.helpers import PREFIX, fail_if, helper, is_null

TAPE_BYTES = 8
"""What a caller holds of a tape is one pointer."""

_LIST, _LOCK = PREFIX + "small.tapes", PREFIX + "small.lock"
# A node is the next one, the tape, the size of the key, and the key.
_TAPE, _SIZE, _KEY = 8, 16, 24


@contextmanager
def _locked(b: Builder) -> Iterator[Value]:
    """Yields the address of the list's head."""
    b.module.symbols.setdefault(_LIST, f"@{_LIST} = internal global ptr null, align 8")
    b.module.symbols.setdefault(_LOCK, f"@{_LOCK} = internal global i32 0, align 4")

    def exchange(state: int) -> Value:
        operands = [symbol(_LOCK, PTR), number(I32, state)]
        return b.insert(Instruction("atomicrmw", I32, operands, flags="xchg", suffix=" acq_rel, align 4"))

    with b.forever() as acquired:
        b.leave_if(b.compare("eq", exchange(1), 0), acquired)
    yield symbol(_LIST, PTR)
    exchange(0)


def keep(outer: Builder, tape: Value, key: Value, size: int) -> None:
    with helper(outer.module, "small.keep", VOID, [PTR, PTR, I64], "nounwind") as made:
        if b := made.builder:
            kept, start, length = made.parameters
            node = b.call("malloc", PTR, b.add(length, _KEY))
            fail_if(b, is_null(b, node), "out of memory for the tape of a derivative")
            b.store(kept, b.index(node, _TAPE))
            b.store(length, b.index(node, _SIZE))
            b.copy(b.index(node, _KEY), start, length)
            with _locked(b) as head:
                b.store(b.load(PTR, head), node)
                b.store(node, head)
            b.ret()
    outer.call(made.name, VOID, tape, key, size)


def find(outer: Builder, key: Value, size: int, removes: bool) -> Value:
    """The newest tape with this key, or null."""
    with helper(outer.module, "small.find", PTR, [PTR, I64, I1], "nounwind") as made:
        if b := made.builder:
            start, length, unlinks = made.parameters
            link, found = b.local(PTR), b.local(PTR, initial=zero(PTR))
            with _locked(b) as head:
                b.store(head, link)
                with b.forever() as done:
                    node = b.load(PTR, b.load(PTR, link))
                    b.leave_if(is_null(b, node), done)
                    with (
                        b.when(b.compare("eq", b.load(I64, b.index(node, _SIZE)), length)),
                        b.when(b.compare("eq", b.call("memcmp", I32, b.index(node, _KEY), start, length), 0)),
                    ):
                        b.store(b.load(PTR, b.index(node, _TAPE)), found)
                        with b.when(unlinks):
                            b.store(b.load(PTR, node), b.load(PTR, link))
                            b.call("free", VOID, node)
                        b.jump(done)
                    b.store(node, link)
            b.ret(b.load(PTR, found))
    return outer.call(made.name, PTR, key, size, number(I1, removes))
