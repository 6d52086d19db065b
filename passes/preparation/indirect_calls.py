"""Turns each indirect call into a choice between direct ones, so that no function pointer needs a shadow.

    call %f(%x)    =>    if (%f == @a) @a(%x) else if (%f == @b) @b(%x) else call %f(%x)

The candidates are the functions of that type whose address is taken anywhere in the user's module.
A Fortran procedure that uses its host's variables is called through a trampoline on the stack. Behind
its code we note the function and its static chain, which makes it one more candidate.
"""

import re

from enzympy.ir.builder import Builder, start_function
from enzympy.ir.module import Module
from enzympy.ir.parser import offset_terms, symbol
from enzympy.ir.types import PTR, VOID, array
from enzympy.ir.values import Compound, Constant, Function, Instruction, Value
from enzympy.passes.preparation import attributes
from enzympy.passes.registered.registrations import Registrations
from enzympy.rules.library import INERT

UNLISTED = '"enzympy-unlisted"'
"""Marks the call that is left for a function that is none of the candidates."""

_INDIRECT = re.compile(r'(?:call|invoke) [^@\n]*?%(?:"[^"]*"|[-\w$.]+)\(|@llvm\.init\.trampoline')
_MOST_INLINED = 6
_FUNCTION, _CHAIN, _TRAMPOLINE_WORDS = 8, 9, 10


def promote(work: Module, registrations: Registrations) -> bool:
    """Returns whether there was anything to do."""
    changed = False
    for name in [
        name for name, text in work.symbols.items() if text.startswith("define") and _INDIRECT.search(text)
    ]:
        function = work.function(name)
        for call in function.instructions():
            if call.callee == "llvm.init.trampoline" and INERT not in call.suffix:
                changed |= _label_trampoline(work, call)
            indirect = call.is_call and not isinstance(call.operands[-1], Constant)
            if indirect and UNLISTED not in call.suffix and (candidates := _candidates(call, registrations)):
                _dispatch(work, call, candidates, attributes.lasting(function))
                changed = True
        work.define(function)
    return changed


def _label_trampoline(work: Module, call: Instruction) -> bool:
    code, function, chain = call.arguments
    if not isinstance(code, Instruction) or code.opcode != "alloca":
        return False
    code.element, code.suffix = array(_TRAMPOLINE_WORDS, PTR), ", align 16"
    call.suffix += f" {INERT}"
    b = Builder(work, call.block, call.next)
    b.store(function, b.index(code, _FUNCTION, PTR))
    b.store(chain, b.index(code, _CHAIN, PTR))
    for adjust in [user for user in code.users if user.callee == "llvm.adjust.trampoline"]:
        adjust.replace_with(code)  # Only 32-bit targets change the address.
    return True


def _chain_position(function: Function) -> int | None:
    return next((n for n, each in enumerate(function.parameters) if "nest" in each.attributes.split()), None)


def _candidates(call: Instruction, registrations: Registrations) -> list[Function]:
    user, slot, found = registrations.module, _virtual_slot(call), []
    for name, holders in registrations.address_taken.items():
        function = user.declaration(name)
        given = [p.type for n, p in enumerate(function.parameters) if n != _chain_position(function)]
        same_type = given == [a.type for a in call.arguments]
        if not same_type or function.result is not call.type or function.variadic:
            continue
        in_vtables_only = all(each.startswith("_ZTV") for each in holders)
        if (
            slot is None
            or not in_vtables_only
            or any(_is_in_slot(user, each, name, slot) for each in holders)
        ):
            found.append(function)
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


def _dispatch(work: Module, call: Instruction, candidates: list[Function], suffix: str) -> None:
    name = work.fresh_name("indirect.call")
    suffix = ("alwaysinline " if len(candidates) <= _MOST_INLINED else "") + suffix.replace("nounwind", "")
    b, dispatcher = start_function(work, name, call.type, [operand.type for operand in call.operands], suffix)
    *arguments, pointer = dispatcher.parameters

    def forward_to(callee: Value, extra: str = "", chain: int | None = None) -> None:
        operands, marks = list[Value](arguments), [*call.attributes, *[""] * len(arguments)][: len(arguments)]
        if chain is not None:
            operands.insert(chain, b.load(PTR, b.index(pointer, _CHAIN, PTR)))
            marks.insert(chain, "nest")
        inner = Instruction("call", call.type, [*operands, callee], flags=call.flags, suffix=extra)
        inner.attributes = marks
        b.insert(inner)
        b.ret(None if call.type is VOID else inner)

    for candidate in sorted(candidates, key=lambda each: _chain_position(each) is not None):
        callee, chain = symbol(candidate.name, PTR), _chain_position(candidate)
        target = pointer if chain is None else b.load(PTR, b.index(pointer, _FUNCTION, PTR), 1)
        with b.when(b.compare("eq", target, callee)):
            forward_to(callee, chain=chain)
    forward_to(pointer, f" noinline nomerge {UNLISTED}")
    work.define(dispatcher)
    call.set_operands([*call.operands, symbol(name, PTR)])
    call.flags, call.attributes, call.signature = "", (), ""
