"""Calls of functions whose derivatives the user wrote.

A rule handles one direction, so it is called once for each. A call that nothing active reaches
stays a call of the function itself.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from enzympy.analysis import kinds
from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I8, VOID, ArrayType, Type
from enzympy.ir.values import Block, Instruction, Symbol, Value
from enzympy.passes.facts.overlap import Footprint
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation.program import Program
from enzympy.passes.registered.registrations import plain_copy
from enzympy.passes.registered.repeated_rules import Unrepeatable, for_each_direction, unrepeatable
from enzympy.passes.registered.rule_adapters import Adapter, Adapters, is_by_value, lacking_shadow
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.passes.sweeps.sweep import Sweep

if TYPE_CHECKING:
    from enzympy.passes.diffe_forward import TangentSweep
    from enzympy.passes.reverse.adjoints import ReverseSweep
    from enzympy.passes.reverse.augment import AugmentedSweep
    from enzympy.passes.reverse.overwrites import Overwrites


class Augmented(NamedTuple):
    """What the reverse sweep needs to know about a call of an augmented rule."""

    arguments: list[Value]
    operands: list[list[Value]]
    """For each direction: the arguments with their shadows."""
    tapes: list[Value]
    reverse: Adapter
    block: Block
    """Where the call has returned."""


def adapters_for(program: Program, call: Instruction) -> Adapters:
    registrations = program.registrations
    rules = program.own_rules.get(call) or registrations.rules(call.callee)
    return Adapters(registrations.module, call.callee, rules, program.request.mode is Mode.FORWARD)


def forward(sweep: "TangentSweep", call: Instruction) -> None:
    if is_needed(sweep, call):
        adapter = _forward_adapter(sweep, call)
        results = call_instead(sweep.b, sweep.program, call, adapter, forward_operands(sweep, call), primal=0)
        take_tangents(sweep, call, results)


def forward_operands(sweep: "TangentSweep", call: Instruction) -> list[list[Value]]:
    b, rows = sweep.b.at(call), [list[Value]() for _ in range(sweep.width.count)]
    for argument in call.arguments:
        tangents = sweep.width.split(b, sweep.tangent(argument))
        for row, twin, tangent in zip(rows, sweep.twins(argument), tangents, strict=True):
            row += [argument, _shadow(sweep, argument, twin, tangent)]
    return rows


def take_tangents(sweep: "TangentSweep", call: Instruction, pairs: Sequence[Value]) -> None:
    if call.type.size:
        b = sweep.b.after(call)
        shadows = [b.extract(pair, 1) for pair in pairs]
        sweep.set_twins(call, [_only(b, shadow, lambda leaf: leaf.is_pointer) for shadow in shadows])
        tangents = [_only(b, shadow, lambda leaf: leaf.is_float) for shadow in shadows]
        sweep.tangents[call] = sweep.width.join(b, tangents)


def augment(sweep: "AugmentedSweep", call: Instruction) -> None:
    if call in sweep.custom_calls or not is_needed(sweep, call):
        return
    if call.opcode == "invoke":  # A call that threw has no tape, so it is reversed with the block after it.
        sweep.original[call.blocks[0]].insert(0, call)
    b, arguments, adapters = sweep.b.at(call), call.arguments, adapters_for(sweep.program, call)
    rows = [list[Value]() for _ in range(sweep.width.count)]
    for argument in arguments:
        for row, twin in zip(rows, sweep.twins(argument), strict=True):
            row += (
                [argument] if is_by_value(argument.type) else [argument, _shadow(sweep, argument, twin, None)]
            )
    adapter, tape = adapters.augmented()
    backward = widened(sweep.program, call, adapters.reverse(tape))
    results = call_instead(b, sweep.program, call, adapter, rows, primal=1)
    tapes = [b.extract(result, 0) for result in results] if tape.size else []
    if sweep.activities.has_twin(call):
        sweep.set_twins(
            call, [_only(b, b.extract(each, 2), lambda leaf: leaf.is_pointer) for each in results]
        )
    sweep.custom_calls[call] = Augmented(arguments, rows, tapes, backward, b.block)


def reverse(sweep: "ReverseSweep", call: Instruction) -> None:
    site = sweep.forward.custom_calls.get(call)
    if not site or sweep.context[sweep.b.block] is not site.block:
        return
    b, width = sweep.b, sweep.width
    seeds = width.split(b, sweep.adjoints.take(call)) if is_by_value(call.type) else []
    rows = [[*row, *seeds[n : n + 1], *site.tapes[n : n + 1]] for n, row in enumerate(site.operands)]
    results = call_with_rows(b, site.reverse, rows)
    for index, argument in enumerate(each for each in site.arguments if is_by_value(each.type)):
        sweep.accumulate(argument, width.join(b, [b.extract(result, index) for result in results]))


def writes_to_undo(overwrites: "Overwrites") -> int:
    """A reverse rule may read through its pointers, so it finds their memory as its call left it."""
    from enzympy.passes.reverse.overwrites import Undo  # It imports the sweeps, which import this.

    pointers, threats = overwrites.pointers, 0
    for sweep in overwrites.sweeps.values():
        for call, site in sweep.custom_calls.items():
            threats |= overwrites.threats(call, Footprint(pointers.reach(pointers.of_all(site.arguments))))
    undone = 0
    for number, write in enumerate(overwrites.writes if threats else ()):
        if threats >> number & 1 and write.instruction and write.undo is not Undo.IMPOSSIBLE:
            undone |= (
                1 << number | overwrites.threats(write.instruction, write.footprint) & overwrites.lifetimes
            )
    return sum(
        1 << number
        for number, write in enumerate(overwrites.writes if undone else ())
        if undone >> number & 1 and write.undo is not Undo.IMPOSSIBLE
    )


def is_needed(sweep: Sweep, call: Instruction) -> bool:
    """Whether the rule has anything to do. Refuses derivatives that it would not see."""
    activities, name = sweep.activities, call.callee
    needed = (
        activities.is_active(call)
        or any(map(activities.has_twin, (call, *call.arguments)))
        or (call.type is VOID and any(map(activities.is_active, call.arguments)))
    )
    for index, argument in enumerate(call.arguments, 1):
        if sweep.derivation.pointers.of(argument) & activities.varied_objects() & ~activities.shadowed:
            reason = f"argument {index} of @{name} leads to active values in memory that has no shadow"
            raise _refusal(
                sweep.program, call, reason, "its rule needs one: pass that memory as `enzyme_dup`"
            )
        packed = not is_by_value(argument.type) and sweep.types.has(argument, kinds.FLOAT_BYTE)
        if packed and activities.is_varied(argument):
            reason = f"argument {index} of @{name} packs active floats together with other data"
            raise _refusal(
                sweep.program, call, reason, "its rule cannot give their derivative: pass it by address"
            )
    return needed


def _refusal(program: Program, call: Instruction, reason: str, hint: str) -> EnzympyError:
    frames = program.frames(Refusal(reason, at=call, hint=hint))
    return EnzympyError(reason, hint=hint, frames=frames, kind=ErrorKind.NO_SHADOW)


def _shadow(sweep: Sweep, value: Value, twin: Value, tangent: Value | None) -> Value:
    """What a rule gets next to an argument. An inactive pointer or integer is its own shadow."""
    b, shadow = sweep.b, value
    for path, _, leaf in value.type.leaves():
        if leaf.is_float:
            shadow = b.replace(shadow, path, b.extract(tangent, *path) if tangent else zero(leaf))
        elif sweep.activities.has_twin(value):
            part = b.extract(twin, *path)
            if not leaf.is_pointer:
                part = b.select(b.compare("eq", part, 0), b.extract(value, *path), part)
            shadow = b.replace(shadow, path, part)
    return shadow


def _only(b: Builder, value: Value, keeps: Callable[[Type], bool]) -> Value:
    kept: Value = zero(value.type)
    for path, _, leaf in value.type.leaves():
        kept = b.replace(kept, path, b.extract(value, *path)) if keeps(leaf) else kept
    return kept


def widened(program: Program, call: Instruction, adapter: Adapter) -> Adapter:
    """An adapter that serves all the directions of the request."""
    request = program.request
    if request.width == 1:
        return adapter
    try:
        return for_each_direction(
            program.registrations.module, adapter, request.width, request.differentiable
        )
    except Unrepeatable as reason:
        raise _refusal(program, call, unrepeatable(call.callee, reason), "use a width of 1") from None


def call_with_rows(b: Builder, wide: Adapter, rows: list[list[Value]]) -> list[Value]:
    """The result of each direction."""
    return _results(b, wide.call(b, [operand for row in rows for operand in row]), len(rows))


def _results(b: Builder, call: Instruction, width: int) -> list[Value]:
    return [call if width == 1 or call.type is VOID else b.extract(call, n) for n in range(width)]


def call_instead(
    b: Builder,
    program: Program,
    original: Instruction,
    adapter: Adapter,
    rows: list[list[Value]],
    primal: int,
) -> list[Value]:
    """Call the adapter with each row. The original goes on standing for the member `primal` of the result."""
    call = widened(program, original, adapter).call(b.at(original), [each for row in rows for each in row])
    call.opcode, call.blocks = original.opcode, original.blocks
    original.erase()
    results = _results(b.after(call), call, len(rows))
    if original.type is not VOID:
        original.opcode, original.indices, original.blocks = "extractvalue", (primal,), []
        original.flags, original.suffix, original.metadata = "", "", {}
        original.set_operands(results[-1:])  # The last run is the one whose writes stay.
        b.insert(original)
    return results


def _forward_adapter(sweep: Sweep, call: Instruction) -> Adapter:
    """A forward rule reads its shadows blindly, so a call with an inactive pointer uses the body instead."""
    activities, registrations, name = sweep.activities, sweep.program.registrations, call.callee
    adapters, nested = adapters_for(sweep.program, call), sweep.derivation.request.differentiable
    unsure = [
        index
        for index, argument in enumerate(call.arguments)
        if argument.type.is_pointer and activities.may_lack_shadow(argument) and not _is_text(sweep, argument)
        if activities.has_twin(argument) or call not in sweep.program.own_rules
    ]
    if not unsure:
        return adapters.forward()
    certain = not all(activities.has_twin(call.operands[index]) for index in unsure)
    if certain and not registrations.module.has_body(name):
        raise _refusal(
            sweep.program,
            call,
            lacking_shadow(name),
            "pass that memory as `enzyme_dup`, with zeros for a shadow",
        )

    def derivative_of_body() -> str | None:
        if not registrations.module.has_body(name) or not registrations.differentiate:
            return None
        request = Request(
            plain_copy(registrations.module, name),
            Mode.FORWARD,
            (Argument(Activity.DUP),) * len(adapters.types),
            Activity.DUP,
            returns_primal=True,
            may_switch_off=True,
            differentiable=nested,
        )
        try:
            return registrations.differentiate(request)[0]
        except EnzympyError as error:
            if not certain:
                return None
            reason = f"{lacking_shadow(name)}, and its body cannot stand in: {error.reason}"
            raise _refusal(
                sweep.program, call, reason, "pass that memory as `enzyme_dup`, with zeros for a shadow"
            ) from None

    return adapters.guarded(unsure, "nested" if nested else "checked", derivative_of_body)


def _is_text(sweep: Sweep, pointer: Value) -> bool:
    module = sweep.derivation.module
    if not isinstance(pointer, Symbol) or module.is_function(pointer.name):
        return False
    type_ = module.variable(pointer.name).type
    return isinstance(type_, ArrayType) and type_.element is I8
