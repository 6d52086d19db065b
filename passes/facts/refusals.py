"""Finds what is active and yet has no derivative, so that it is refused and never taken for zero."""

from enzympy.analysis import kinds
from enzympy.analysis.cfg import Cfg
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import I1, I32, VOID
from enzympy.ir.values import Constant, Instruction, Symbol, Value
from enzympy.passes.activity import Activities
from enzympy.passes.facts.points_to import FOREIGN
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import scanning
from enzympy.passes.preparation.indirect_calls import UNLISTED
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.request import Mode
from enzympy.rules import bit_tricks, library, moves
from enzympy.rules.library import Role
from enzympy.runtime.helpers import fail_if, text

_REMEDIES = {
    "clang": 'mark it `__attribute__((annotate("enzyme_inactive")))`',
    "rustc": "mark it with `#[used] static __enzyme_inactivefn: fn(..) -> .. = f;`",
    "flang": "define it in a file that enzympy is not given, and add `-enzyme-emptyfn-inactive`",
}


def check(activities: Activities) -> None:
    program = activities.program
    for instruction in activities.instructions:
        try:
            _check(activities, instruction)
        except Refusal as refusal:
            if not program.registrations.options.runtime_error or instruction.opcode == "indirectbr":
                raise
            b = Builder(program.module, instruction.block, instruction)
            message = f"enzympy: {program.position(instruction)}: {refusal.reason}"
            b.call("puts", I32, text(program.module, message))
            b.call("exit", VOID, number(I32, 1))


def _check(activities: Activities, instruction: Instruction) -> None:
    program = activities.program
    reverses = program.request.mode is not Mode.FORWARD
    if reverses and instruction.is_call and "returns_twice" in program.attributes(instruction):
        raise Refusal(
            "`setjmp` cannot be reversed", at=instruction, hint="return a status, or throw an exception"
        )
    if program.role(instruction) is Role.UNKNOWN and not instruction.callee.startswith("llvm.bswap"):
        if not activities.threads.covers(instruction) and (reason := _why_active(activities, instruction)):
            _refuse_call(activities, instruction, reason)
    elif routine := program.routines.get(instruction):
        routine.check(activities)
    elif program.role(instruction) is Role.INERT:
        _check_bytes(activities, instruction)
    elif instruction.opcode in ("atomicrmw", "cmpxchg"):
        _check_atomic(activities, instruction)
    elif instruction.opcode == "indirectbr" and reverses:
        raise Refusal("a computed `goto` cannot be reversed", at=instruction, hint="use a `switch`")
    elif instruction.type.is_integer and activities.is_active(instruction):
        _check_integer(activities, instruction)


def _if_inactive(activities: Activities) -> str:
    """How the language of the input says that a function has no derivative."""
    metadata = "\n".join(activities.program.registrations.module.metadata.values())
    compiler = next((name for name in _REMEDIES if f"{name} version" in metadata), "clang")
    return f"if no derivative passes through it, {_REMEDIES[compiler]}"


def _which(call: Instruction, culprits: list[Value]) -> str:
    """Counts the arguments of the IR, but for the place of a result, which the source does not have."""
    arguments = [a for n, a in enumerate(call.arguments) if "sret" not in call.argument_attributes(n)]
    numbers = [n for n, argument in enumerate(arguments, 1) if argument in culprits]
    return f" in argument {numbers[0]}" if numbers and arguments[1:] else ""


def _why_active(activities: Activities, call: Instruction) -> str | None:
    program, pointers = activities.program, activities.pointers
    effects, attributes = program.effects(call), program.attributes(call)
    assert effects
    writes = effects.writes is None or bool(effects.writes and pointers.of_all(call.arguments))
    if not (activities.is_useful(call) or writes) or ("noreturn" in attributes and not program.catches):
        return None
    # A count that shares a struct with floats looks varied. It only matters if it can come back as a float.
    carriers = [
        a for a in call.arguments if activities.is_useful(call) or not _is_whole_number(activities, a)
    ]
    if culprits := list(filter(activities.is_varied, carriers)):
        return "is passed an active value" + _which(call, culprits)
    if is_library_method(program, call):
        return None
    varied = activities.varied_objects()
    culprits = [a for a in call.arguments if _reach(activities, a) & varied and not _is_count(a, call)]
    if culprits and "memory(none)" not in attributes:
        return "is passed a pointer to active memory" + _which(call, culprits)
    if effects.writes is None or "memory(read" in attributes:
        user = program.registrations.module
        calls_back = any(isinstance(each, Symbol) and user.has_body(each.name) for each in call.arguments)
        named = user.reachable([call.callee], user.symbols.__getitem__)
        for value, mask in pointers.objects.items():
            active = isinstance(value, Symbol) and mask & varied & (pointers.globals | pointers.duplicated)
            exported = active and mask & pointers.globals and _is_exported(user, value.name)
            if active and (calls_back or exported or value.name in named):
                return f"may read the global @{value.name}, which holds active values"
    return None


def _is_whole_number(activities: Activities, value: Value) -> bool:
    everywhere = kinds.every_byte(kinds.INTEGER, value.type.size)
    return value.type.is_integer and activities.types.of(value) & everywhere == everywhere


def _is_count(value: Value, call: Instruction) -> bool:
    """A length that shares memory with pointers looks like one, but it divides or indexes on the way here."""
    if not value.type.is_integer or isinstance(value, Constant):
        return False
    uses = [
        user
        for user in value.users
        if (user.opcode in ("udiv", "sdiv", "urem", "srem") and user.operands[1] is value)
        or (user.opcode == "getelementptr" and any(i is value and n > 1 for i, n in offset_terms(user)[1]))
    ]
    return any(Cfg(call.block.function).dominates(use.block, call.block) for use in uses)


def is_library_method(program: Program, call: Instruction) -> bool:
    """A virtual call on a stream, a facet or an exception, such as the `widen` inside `std::endl`."""
    if isinstance(call.operands[-1], Constant) or not call.arguments:
        return False
    receiver, *others = call.arguments
    makers = [receiver] if isinstance(receiver, Instruction) else []
    methods = [user for user in receiver.users if user.is_call and user.operands[0] is receiver]
    is_known = any(program.effects(each) is library.WRITES_ARGUMENTS for each in makers + methods)
    return is_known and not any(other.type.is_pointer for other in others)


def _is_exported(user: Module, name: str) -> bool:
    return name in user.symbols and not {"internal", "private"} & set(user.variable(name).prefix.split())


def _reach(activities: Activities, argument: Value) -> int:
    """The objects that a callee can get at, also through pointers that outside code stored."""
    pointers = activities.pointers
    reached = pointers.reach(pointers.of(argument))
    loads = (access for access in pointers.accesses if access.opcode == "load")
    leads_outside = any(
        pointers.of(address_of(load)) & reached and pointers.of(load) & FOREIGN for load in loads
    )
    return reached | FOREIGN if leads_outside else reached


def _points_to_active_floats(activities: Activities, pointer: Value) -> bool:
    if not pointer.type.is_pointer or not activities.pointers.of(pointer) & activities.varied_objects():
        return False
    known = activities.types.in_memory(activities.types.layout.place(pointer), 1)
    return bool(known & kinds.FLOAT_BYTE) and not known & (kinds.INTEGER | kinds.POINTER_BYTE)


def _check_bytes(activities: Activities, call: Instruction) -> None:
    """Input and output are inactive, unless they copy floats or we cannot tell what they replace."""
    program = activities.program
    effects = program.effects(call)
    if effects not in (library.SCAN, library.STRING_METHOD, library.RAW_OUTPUT):
        return
    # References, which have a known size, are to strings, streams and numbers that are formatted.
    pointers = [
        a for n, a in enumerate(call.arguments) if "dereferenceable" not in call.argument_attributes(n)
    ]
    if not any(_points_to_active_floats(activities, pointer) for pointer in pointers):
        return
    if effects is library.SCAN:
        if scanning.targets(program.registrations.module, call) is None:
            reason = f"@{call.callee} may overwrite active floats, and its format does not show which"
            raise Refusal(
                reason, at=call, hint="use a literal format without `n$`, or read into a variable first"
            )
    elif effects is library.STRING_METHOD or library.RAW_INPUT in map(
        program.effects, activities.instructions
    ):
        inactive = _if_inactive(activities)
        raise Refusal(
            f"@{call.callee} is passed the bytes of active floats, which would lose their derivative",
            at=call,
            hint=f"keep them in an array or a vector; or move the call to a function and, {inactive}",
        )


def _if_reached(call: Instruction) -> str | None:
    """The message for a call that is seldom made: a model or a candidate takes it, or its pointer is null."""
    if library.RARE in call.suffix:
        return f"@{call.callee} has no derivative for these types or options; write it out as a loop"
    callee = call.operands[-1]
    is_optional = any(user.opcode in ("icmp", "ptrtoint") for user in callee.users)
    if UNLISTED in call.suffix or is_optional:
        return (
            "an indirect call with active data leads to a function whose address is not taken in this module"
        )
    return None


def _refuse_call(activities: Activities, call: Instruction, reason: str) -> None:
    module, callee, inactive = activities.program.module, call.operands[-1], _if_inactive(activities)
    if message := _if_reached(call):
        where = activities.program.position(call)
        fail_if(Builder(module, call.block, call), number(I1, 1), f"{where}: {message}")
        activities.program.set_effects(call, library.READS_ONLY)  # It is never made.
    elif not isinstance(callee, Constant):
        hint = "pass the file that defines the function and takes its address to enzympy too"
        raise Refusal(
            f"an indirect call {reason}, and no function here can be its target", at=call, hint=hint
        )
    elif not call.callee:
        raise Refusal(
            f"inline assembly {reason}",
            at=call,
            hint=f"write it in C; or move it to a function and, {inactive}",
        )
    elif call.callee.startswith("llvm."):
        raise Refusal(
            f"@{call.callee} has no derivative rule, and {reason}",
            at=call,
            hint="use plain arithmetic instead",
        )
    elif module.has_body(call.callee):
        what = "is variadic" if module.declaration(call.callee).variadic else "is called with the wrong types"
        raise Refusal(
            f"@{call.callee} {what}, and {reason}",
            at=call,
            hint=f"give it a fixed prototype; or, {inactive}",
        )
    else:
        hint = f"pass the file that defines it to enzympy too, or register a custom rule; or, {inactive}"
        raise Refusal(f"@{call.callee} has no body and no derivative rule, and {reason}", at=call, hint=hint)


def _check_atomic(activities: Activities, update: Instruction) -> None:
    if activities.is_atomic_sum(update):
        return
    value = accessed(update)
    floats = value.type.is_float or (
        activities.types.is_surely_float(value) and activities.types.has(value, kinds.FLOAT_BYTE)
    )
    carries = activities.is_varied(value) or activities.overwrites_floats(update)
    if (
        (floats and carries)
        or activities.is_active(update)
        or (activities.has_twin(value) and value.type.is_pointer)
    ):
        hint = "only atomic sums of floats have a derivative; use a plain load and store"
        raise Refusal(f"`{update.opcode}` moves active data", at=update, hint=hint)


def _check_integer(activities: Activities, operation: Instruction) -> None:
    types = activities.types
    if operation.opcode == "load" or operation.is_call or moves.pieces(operation) is not None:
        return
    handled = operation.opcode in bit_tricks.OPCODES and kinds.uniform_float(types.lanes(operation))
    if operation.opcode == "xor" and all(map(activities.is_active, operation.operands)):
        handled = None
    # Bytes that are integers on some paths are checked when the program runs.
    if not handled and any(activities.is_active(o) and types.is_surely_float(o) for o in operation.operands):
        hint = "only masks and changes of sign or exponent are understood; use float arithmetic or a rule"
        raise Refusal(
            f"integer `{operation.opcode}` on the bits of an active float has no derivative",
            at=operation,
            hint=hint,
        )
