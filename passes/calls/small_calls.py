"""The `__enzyme_*` calls that ask for no derivative function."""

import re
from collections.abc import Iterable

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison
from enzympy.ir.module import Module
from enzympy.ir.types import FLOATS, I64, VOID
from enzympy.ir.values import Instruction, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.calls.markers import convert
from enzympy.passes.calls.results import assemble, scalar_types, sret_type
from enzympy.passes.locations import Refusal
from enzympy.passes.registered import marks, type_hints
from enzympy.passes.registered.registrations import CHECKPOINT, IGNORE, INACTIVE, ITERATION
from enzympy.runtime.small_tapes import TAPE_BYTES

_EARLY = re.compile("__enzyme_(augmentsize|virtualreverse|call_inactive)")
_ITERATION = re.compile(ITERATION + r"\b")
_LATE = re.compile("|".join([type_hints.CALL.pattern, IGNORE, CHECKPOINT, _ITERATION.pattern]))


def lower_early(module: Module) -> None:
    """Replace those that entry points may depend on."""
    entry_calls.rewrite(module, module.symbols, _EARLY, _lower_early)
    entry_calls.rewrite(module, module.symbols, re.compile(CHECKPOINT), _read_budget)


def _read_budget(b: Builder, call: Instruction) -> None:
    budget = tracing.constant_of(b.module, call.operands[0]) if len(call.arguments) == 1 else None
    if budget is None or budget < 0:
        hint = "pass the bytes of tape that it may keep, as an integer literal"
        raise Refusal(f"the operand of @{call.callee} is not a constant size", at=call, hint=hint)
    call.set_operand(0, number(call.operands[0].type, budget))
    # The loop is optimised as before, except that it is not unrolled.
    call.suffix = " noduplicate nounwind willreturn memory(inaccessiblemem: readwrite)"


def _lower_early(b: Builder, call: Instruction) -> None:
    if len(call.arguments) <= tracing.function_operand(call):
        raise Refusal(f"@{call.callee} has no operand", at=call, hint="pass it a function")
    if "call_inactive" in call.callee:
        _call_inactive(b, call)
    elif "virtualreverse" in call.callee:
        # Indirect calls choose their derivative by the primal pointer, so any shadow will do.
        _replace(b, call, call.operands[0])
    else:
        _replace(b, call, number(I64, TAPE_BYTES))


def lower_late(module: Module) -> None:
    """Remove those that only speak to differentiation, once all of it is done."""
    entry_calls.rewrite(module, module.symbols, _LATE, _remove)


def _remove(b: Builder, call: Instruction) -> None:
    buffer = sret_type(b, call.argument_attributes(0))
    if buffer and call.arguments[1:]:
        b.copy(call.operands[0], call.operands[1], buffer.size)
    elif call.type.is_aggregate and scalar_types(call.type) == [each.type for each in call.arguments]:
        call.set_operand(0, assemble(b, call.type, iter(call.arguments)))  # The ABI spread a struct.
    _replace(b, call, call.operands[0] if call.arguments else poison(call.type))


def count_level(module: Module, derivatives: Iterable[str]) -> None:
    """`__enzyme_iter(n, k)` grows by k each time that its function is differentiated."""

    def step(b: Builder, call: Instruction) -> None:
        if len(call.arguments) != 2 or not all(value.type.is_integer for value in call.arguments):
            raise Refusal(f"@{call.callee} takes two integers", at=call, hint="pass a count and its step")
        count, by = call.arguments
        call.set_operand(0, b.add(count, b.resize(by, count.type, signed=True)))

    entry_calls.rewrite(module, derivatives, _ITERATION, step)


def _replace(b: Builder, call: Instruction, value: Value) -> None:
    if call.type is not VOID:
        same = convert(b, value, call.type)
        if not same and {value.type, call.type} <= set(FLOATS):
            same = b.resize(value, call.type)
        if not same and value.type.is_integer and call.type.is_integer:
            same = b.resize(value, call.type, signed=True)
        if not same and call.users:
            hint = "declare it to return the type of its operand"
            raise Refusal(f"@{call.callee} takes {value.type}, but returns {call.type}", at=call, hint=hint)
        call.replace_with(same or poison(call.type))
    block = call.block
    call.unlink()
    if call.opcode == "invoke":
        b.at_end(block).jump(call.blocks[0])
        entry_calls.forget_edge(call.blocks[1], block)
    tracing.release_operands(call)


def _call_inactive(b: Builder, call: Instruction) -> None:
    at = tracing.function_operand(call)
    arguments, callee = call.arguments, call.operands[at]
    attributes = [call.argument_attributes(index) for index in range(len(arguments))]
    del arguments[at], attributes[at]
    call.signature, declared = "", call.type
    if name := tracing.function_of(b.module, callee):
        function = b.module.declaration(name)
        wanted = [parameter.type for parameter in function.parameters]
        converted = [convert(b, value, type_) for value, type_ in zip(arguments, wanted, strict=False)]
        fits = len(arguments) == len(wanted) or (function.variadic and len(arguments) > len(wanted))
        if not fits or None in converted or declared not in (VOID, function.result):
            listed = ", ".join(type_.text for type_ in wanted)
            hint = f"its type is {function.result} ({listed})"
            raise Refusal(f"@{call.callee} calls @{name} with the wrong types", at=call, hint=hint)
        arguments[: len(wanted)] = filter(None, converted)
        attributes[: len(wanted)] = [parameter.attributes for parameter in function.parameters]
        call.type, call.flags = function.result, ""
        call.signature = f"({', '.join([*map(str, wanted), '...'])})" * function.variadic
    call.attributes = attributes
    call.set_operands([*arguments, callee])
    marks.outline(b, call, INACTIVE)
