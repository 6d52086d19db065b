"""The run-time support of derivatives on NVIDIA GPUs.

A tape starts in its thread's local memory, which LLVM turns into registers where it can. Only a tape
that outgrows that calls the device's `malloc`, and it keeps nothing between calls.
"""

from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.types import I1, I8, I32, I64, PTR, VOID
from enzympy.ir.values import Constant, Value
from enzympy.runtime import tape
from enzympy.runtime.helpers import COLD, INLINE, PREFIX, fail_if, helper, is_null, outlined, text
from enzympy.runtime.tape import get, put, word

SHUFFLE = PREFIX + "shuffle."
_NEVER = PREFIX + "device.never"
TOGETHER = "convergent nounwind"
_LAST_LANE = number(I32, 31)
_SMALLEST_CHUNK = 4096


def define_support(module: Module) -> None:
    """Support functions are found by name, so these take the place of those for a CPU."""
    with helper(module, "fail", VOID, [PTR], COLD + " noreturn") as made:
        if b := made.builder:
            b.store(made.parameters[0], arguments := b.local(PTR))
            b.call("vprintf", I32, text(module, "%s"), arguments)
            b.call("llvm.trap", VOID)
            b.emit("unreachable", VOID)
    with helper(module, "ghost", PTR, [PTR, PTR], "nounwind") as made:
        if b := made.builder:
            fail_if(b, number(I1, 1), "an active value is stored in GPU memory that has no shadow")
            b.ret(0)
    with helper(module, "tape.grow", VOID, [PTR, I64], INLINE) as made:
        if b := made.builder:
            _grow(b, *made.parameters)
    with helper(module, "tape.close", VOID, [PTR], INLINE) as made:
        if b := made.builder:
            (header,) = made.parameters
            with tape.draining(b, word(b, header, tape.DEFERRED)) as node:
                b.call("free", VOID, get(b, node, 2))  # A device has no other allocator.
            with tape.draining(b, word(b, header, tape.CHUNKS)) as chunk:
                b.call("free", VOID, chunk)
            b.ret()


def _grow(b: Builder, header: Value, wanted: Value) -> None:
    total = get(b, header, tape.TOTAL, I64)
    length = b.intrinsic("umax", b.add(wanted, 16), b.intrinsic("umax", total, _SMALLEST_CHUNK))
    chunk = b.call("malloc", PTR, length)
    fail_if(b, is_null(b, chunk), "no device memory is left for a tape; raise cudaLimitMallocHeapSize")
    tape.push(b, word(b, header, tape.CHUNKS), chunk)
    put(b, header, tape.NEXT, b.index(chunk, 16))
    put(b, header, tape.END, b.index(chunk, length))
    put(b, header, tape.TOTAL, b.add(total, length))
    b.ret()


def _register(b: Builder, name: str) -> Value:
    return b.call(f"llvm.nvvm.read.ptx.sreg.{name}", I32)


def barrier(b: Builder) -> None:
    b.call("llvm.nvvm.barrier.cta.sync.aligned.all", VOID, zero(I32))


def is_local(b: Builder, address: Value) -> Value:
    return b.call("llvm.nvvm.isspacep.local", I1, address)


@outlined("device.clear", suffix="alwaysinline " + TOGETHER)
def clear_shared(b: Builder, shadow: Value, size: Value) -> None:
    """The threads of a block divide the work, unless some have left, whose parts nobody would do."""
    thread: Value = zero(I32)
    threads: Value = number(I32, 1)
    for axis in "xyz":
        thread = b.add(thread, b.mul(_register(b, "tid." + axis), threads))
        threads = b.mul(threads, _register(b, "ntid." + axis))
    complete = b.compare("eq", b.call("llvm.nvvm.barrier0.popc", I32, number(I32, 1)), threads)
    first, step = (b.resize(b.select(complete, *pair), I64) for pair in ((thread, 0), (threads, 1)))
    for unit, start in ((I32, zero(I64)), (I8, b.binary("and", size, -4))):
        count = b.binary("udiv", b.sub(size, start), unit.size)
        with b.repeat(b.binary("udiv", b.sub(b.add(count, b.sub(step, 1)), first), step)) as n:
            b.store(zero(unit), b.index(b.index(shadow, start), b.add(first, b.mul(n, step)), unit))
    barrier(b)


# Warp shuffles. A route is the lane or the distance, and the word that clamps it.


def shuffle_marker(b: Builder, kind: str, mask: Value, value: Value, *route: Value) -> Value:
    name, promises = f"{SHUFFLE}{kind}.{types.mangled(value.type)}", "memory(inaccessiblemem: readwrite)"
    moved = b.call(name, value.type, mask, value, *route, suffix=f"{TOGETHER} {promises}")
    # An integer may hold floats. A choice that is never made tells type analysis that the result does too.
    return b.select(b.call(_NEVER, I1, suffix=PURE), value, moved) if value.type.is_integer else moved


def kind_of(marker: str) -> str:
    return marker.removeprefix(SHUFFLE).partition(".")[0]


def define_shuffles(module: Module) -> None:
    module.symbols[_NEVER] = f"define internal i1 @{_NEVER}() {INLINE} {{\n  ret i1 false\n}}"
    for name in [name for name in module.symbols if name.startswith(SHUFFLE) and not module.has_body(name)]:
        declared = module.declaration(name)
        del module.symbols[name]
        signature = declared.result, [each.type for each in declared.parameters]
        with helper(module, name.removeprefix(PREFIX), *signature, "alwaysinline " + TOGETHER) as made:
            if b := made.builder:
                b.ret(_shuffle(b, kind_of(name), *made.parameters))


def _shuffle(b: Builder, kind: str, mask: Value, value: Value, *route: Value) -> Value:
    if value.type.size == 4:
        return b.call(
            f"llvm.nvvm.shfl.sync.{kind}.{types.mangled(value.type)}", value.type, mask, value, *route
        )
    bits = b.bits(value)
    words = (b.resize(each, I32) for each in (bits, b.binary("lshr", bits, 32)))
    low, high = (b.resize(_shuffle(b, kind, mask, each, *route), I64) for each in words)
    return b.reinterpret(b.binary("or", low, b.binary("shl", high, 32)), value.type)


def unshuffle(outer: Builder, kind: str, mask: Value, adjoint: Value, distance: Value, clamp: Value) -> Value:
    """The sum of the adjoints of the lanes that read this one."""
    operands = mask, adjoint, distance, clamp, number(I1, isinstance(distance, Constant))
    name, parameters = f"unshuffle.{kind}.{types.mangled(adjoint.type)}", [each.type for each in operands]
    with helper(outer.module, name, adjoint.type, parameters, "alwaysinline " + TOGETHER) as made:
        if b := made.builder:
            _unshuffle(b, kind, *made.parameters)
    return outer.call(made.name, adjoint.type, *operands)


def _unshuffle(b: Builder, kind: str, *operands: Value) -> None:
    mask, adjoint, distance, clamp, is_constant = operands
    lane = _register(b, "laneid")
    source = _shuffle(b, kind, mask, lane, distance, clamp)
    present = b.call("llvm.nvvm.vote.ballot.sync", I32, mask, number(I1, 1))

    def read(value: Value, other: Value) -> Value:
        return _shuffle(b, "idx", mask, value, other, _LAST_LANE)

    def is_uniform(value: Value) -> Value:
        first = b.call("llvm.cttz.i32", I32, present, number(I1, 1))
        return b.call("llvm.nvvm.vote.all.sync", I1, mask, b.compare("eq", value, read(value, first)))

    def share_of(reader: Value) -> Value:
        is_there = b.resize(b.binary("lshr", present, reader), I1)
        reads_this = b.select(is_there, b.compare("eq", read(source, reader), lane), 0)
        return b.select(reads_this, read(adjoint, reader), 0)

    def from_partner() -> None:
        """One other lane can have read this one, and so can this one if its source was out of range."""
        inverse = {"up": "add", "down": "sub", "bfly": "xor"}[kind]
        partner = b.binary("and", b.binary(inverse, lane, distance), _LAST_LANE)
        theirs = b.select(b.compare("eq", partner, lane), 0, share_of(partner))
        b.ret(b.add(theirs, b.select(b.compare("eq", source, lane), adjoint, 0)))

    if kind == "idx":  # A broadcast is reversed by a sum over the warp.
        with b.when(b.binary("and", b.compare("eq", present, -1), is_uniform(source))):
            total = adjoint
            for step in (16, 8, 4, 2, 1):
                total = b.add(total, _shuffle(b, "bfly", mask, total, number(I32, step), _LAST_LANE))
            b.ret(b.select(b.compare("eq", source, lane), total, 0))
    else:
        with b.when(is_constant):
            from_partner()
        with b.when(is_uniform(distance)):
            from_partner()
    sum_ = b.local(adjoint.type, initial=0)
    with b.repeat(32) as reader:
        b.store(b.add(b.load(adjoint.type, sum_), share_of(b.resize(reader, I32))), sum_)
    b.ret(b.load(adjoint.type, sum_))
