"""The calls of LLVM's OpenMP run time that move data."""

from enzympy.ir import types
from enzympy.ir.builder import Builder, Operand
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.runtime.helpers import INLINE, PREFIX, helper
from enzympy.runtime.models import Model, Original

_BROADCAST = PREFIX + "omp.broadcast"


def _bounds(b: Builder, original: Original, *parameters: Value) -> Value:
    """Returns the bounds of a thread's iterations in registers, so that they are not shared memory."""
    bound = I64 if "_8" in original.name else I32
    places = [n for n, parameter in enumerate(parameters) if n and parameter.type is PTR]
    held = dict(zip(places, (I32, bound, bound, bound), strict=True))
    values = [b.load(held[n], each) if n in held else each for n, each in enumerate(parameters)]
    result, name = types.struct(*held.values(), I32), "omp." + original.name.removeprefix("__kmpc_")
    with helper(original.user, name, result, [each.type for each in values], INLINE) as made:
        if body := made.builder:
            slots = {n: body.local(type_) for n, type_ in held.items()}
            for n, slot in slots.items():
                body.store(made.parameters[n], slot)
            call = original.call(body, *(slots.get(n, each) for n, each in enumerate(made.parameters)))
            parts = [body.load(held[n], slot) for n, slot in slots.items()]
            body.ret(body.pack(result, parts + [call] * (call.type is I32)))
    returned = b.call(made.name, result, *values, suffix="nounwind")
    for member, n in enumerate(held):
        b.store(b.extract(returned, member), parameters[n])
    return b.extract(returned, len(held))


def _reduce(b: Builder, original: Original, location: Value, thread: Value, *rest: Value) -> Operand:
    """The result 1 makes each thread combine its own part with plain code."""
    b.call("__kmpc_critical", VOID, location, thread, rest[-1])
    return 1


def _end_reduce(b: Builder, original: Original, location: Value, thread: Value, lock: Value) -> None:
    b.call("__kmpc_end_critical", VOID, location, thread, lock)
    if not original.name.endswith("nowait"):
        b.call("__kmpc_barrier", VOID, location, thread)


def _copyprivate(
    b: Builder, original: Original, location: Value, thread: Value, _: Value, own: Value, *rest: Value
) -> None:
    """The thread that ran the `single` block shows the others its variables, one team at a time."""
    for name, type_ in ((_BROADCAST, "ptr"), (_BROADCAST + ".lock", "[8 x i32]")):
        original.user.symbols.setdefault(name, f"@{name} = internal global {type_} zeroinitializer, align 8")
    (copy, ran), slot, lock = rest, symbol(_BROADCAST, PTR), symbol(_BROADCAST + ".lock", PTR)
    with b.when(b.compare("ne", ran, 0)):
        b.call("__kmpc_critical", VOID, location, thread, lock)
        b.store(own, slot)
    b.call("__kmpc_barrier", VOID, location, thread)
    with b.when(b.compare("eq", ran, 0)):
        b.call(copy, VOID, own, b.load(PTR, slot))
    b.call("__kmpc_barrier", VOID, location, thread)
    with b.when(b.compare("ne", ran, 0)):
        b.call("__kmpc_end_critical", VOID, location, thread, lock)


MODELS: dict[str, Model] = {
    r"__kmpc_(for_static_init|dispatch_next)_[48]u?": _bounds,
    r"__kmpc_reduce(_nowait)?": _reduce,
    r"__kmpc_end_reduce(_nowait)?": _end_reduce,
    r"__kmpc_copyprivate": _copyprivate,
}
