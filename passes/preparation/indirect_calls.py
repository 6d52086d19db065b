"""Turns each indirect call into a choice between direct ones, so that no function pointer needs a shadow.

    call %f(%x)    =>    if (%f == @a) @a(%x) else if (%f == @b) @b(%x) else call %f(%x)

The candidates are the functions of that type whose address is taken anywhere in the user's module.
"""

import re

from enzympy.ir.builder import start_function
from enzympy.ir.module import Module
from enzympy.ir.parser import offset_terms, symbol
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Compound, Constant, Instruction, Value
from enzympy.passes.preparation import attributes
from enzympy.passes.registered.registrations import Registrations

UNLISTED = '"enzympy-unlisted"'
"""Marks the call that is left for a function that is none of the candidates."""

_INDIRECT = re.compile(r'(?:call|invoke) [^@\n]*?%(?:"[^"]*"|[-\w$.]+)\(')
_MOST_INLINED = 6


def promote(work: Module, registrations: Registrations) -> bool:
    """Returns whether there was anything to do."""
    changed = False
    for name in [
        name for name, text in work.symbols.items() if text.startswith("define") and _INDIRECT.search(text)
    ]:
        function = work.function(name)
        for call in function.instructions():
            indirect = call.is_call and not isinstance(call.operands[-1], Constant)
            if indirect and UNLISTED not in call.suffix and (candidates := _candidates(call, registrations)):
                _dispatch(work, call, candidates, attributes.lasting(function))
                changed = True
        work.define(function)
    return changed


def _candidates(call: Instruction, registrations: Registrations) -> list[str]:
    user, slot, found = registrations.module, _virtual_slot(call), []
    for name, holders in registrations.address_taken.items():
        function = user.declaration(name)
        same_type = [p.type for p in function.parameters] == [a.type for a in call.arguments]
        if not same_type or function.result is not call.type or function.variadic:
            continue
        in_vtables_only = all(each.startswith("_ZTV") for each in holders)
        if (
            slot is None
            or not in_vtables_only
            or any(_is_in_slot(user, each, name, slot) for each in holders)
        ):
            found.append(name)
    return found


def _virtual_slot(call: Instruction) -> int | None:
    """The index of a function pointer in a table that an object points to."""
    pointer = call.operands[-1]
    if not isinstance(pointer, Instruction) or pointer.opcode != "load":
        return None
    table, offset = pointer.operands[0], 0
    if isinstance(table, Instruction) and table.opcode == "getelementptr":
        (offset, terms), table = offset_terms(table), table.operands[0]
        if terms:
            return None
    return offset // 8 if isinstance(table, Instruction) and table.opcode == "load" else None


def _is_in_slot(user: Module, vtable: str, name: str, slot: int) -> bool:
    """In the Itanium ABI, the functions of each group in a vtable follow its type information."""
    groups = user.variable(vtable).initializer
    for group in groups.elements if isinstance(groups, Compound) else ():
        entries = group.elements if isinstance(group, Compound) else []
        start = next((n + 1 for n, entry in enumerate(entries) if entry.name.startswith("_ZTI")), None)
        if any(
            entry.name == name
            for entry in (entries if start is None else entries[start + slot : start + slot + 1])
        ):
            return True
    return False


def _dispatch(work: Module, call: Instruction, candidates: list[str], suffix: str) -> None:
    name = work.fresh_name("indirect.call")
    suffix = ("alwaysinline " if len(candidates) <= _MOST_INLINED else "") + suffix.replace("nounwind", "")
    b, dispatcher = start_function(work, name, call.type, [operand.type for operand in call.operands], suffix)
    *arguments, pointer = dispatcher.parameters

    def forward_to(callee: Value, extra: str = "") -> None:
        inner = Instruction("call", call.type, [*arguments, callee], flags=call.flags, suffix=extra)
        inner.attributes = call.attributes
        b.insert(inner)
        b.ret(None if call.type is VOID else inner)

    for candidate in candidates:
        with b.when(b.compare("eq", pointer, symbol(candidate, PTR))):
            forward_to(symbol(candidate, PTR))
    forward_to(pointer, f" noinline nomerge {UNLISTED}")
    work.define(dispatcher)
    call.set_operands([*call.operands, symbol(name, PTR)])
    call.flags, call.attributes, call.signature = "", (), ""
