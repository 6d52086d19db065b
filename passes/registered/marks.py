"""Rewrites marks on instructions, calls and parameters, which LLVM's optimiser would lose.

A marked instruction moves into a function of its own, which takes over the mark. A marked value
passes through `__enzyme_ignore_derivatives`. So the analyses only ever see marks on functions.

    %y = fmul double %x, %x, !enzyme_inactive !0    =>    %y = call double @marked(double %x, double %x)
"""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import TERMINATORS, Constant, Function, Instruction, Value
from enzympy.passes.preparation import attributes
from enzympy.passes.registered import annotations, type_hints
from enzympy.passes.registered.registrations import IGNORE, INACTIVE, is_marked, plain_copy

_ANY_MARK = re.compile(r'["!]enzyme_(inactive|active|math|allocator|type|truetype|augment|derivative)')
_OF_A_FUNCTION = re.compile(r'"enzyme_(?:math|allocator|deallocator)"="[^"]*"')
_OF_CALLS = re.compile(r'"enzyme_(?:inactive\w*|active\w*|math|allocator|deallocator)"(?:="[^"]*")?')
_IMMOVABLE = (TERMINATORS | {"phi", "alloca", "landingpad"}) - {"invoke"}
_MEMORY = {
    "load": "memory(argmem: read)",
    "store": "memory(argmem: write)",
    **dict.fromkeys(["atomicrmw", "cmpxchg", "fence"], ""),
}


def apply(module: Module) -> None:
    groups = [group + r"\b" for group, content in module.attribute_groups.items() if "enzyme_" in content]
    marked = re.compile("|".join([_ANY_MARK.pattern, *groups]))
    holders = [
        name for name, text in module.symbols.items() if module.is_function(name) and marked.search(text)
    ]
    for name in holders:
        if marked.search(module.symbols[name].partition("\n")[0]):
            annotations.describe(module, name, "nobuiltin")  # LLVM would turn `pow(x, 2)` into a product.
    callees = [name for name in holders if _marks_values(module.declaration(name))]
    for name, text in list(module.symbols.items()) if holders else ():
        body = text.partition("\n")[2]
        if body and (name in callees or marked.search(body) or any(each in body for each in callees)):
            function = module.function(name)
            _rewrite(Builder(module, function.blocks[0]), function)
            module.define(function)


def _marks_values(function: Function) -> bool:
    return any(
        "enzyme_" in text for text in (function.prefix, *(p.attributes for p in function.parameters))
    ) or any(is_marked(function, kind) for kind in ("enzyme_inactive_val", "enzyme_inactive_inst"))


def _rewrite(b: Builder, function: Function) -> None:
    instructions = function.instructions()
    for parameter in function.parameters:
        if INACTIVE in parameter.attributes:
            _silence(b.at(instructions[0]), parameter)
    for instruction in instructions:
        type_hints.spell_out(b, instruction)
        if "__enzyme_" in instruction.callee:
            continue
        if instruction.is_call:
            _rewrite_call(b, instruction)
        elif is_marked(instruction, "enzyme_inactive") and not is_marked(instruction, "enzyme_active"):
            _make_inactive(b, instruction)


def _rewrite_call(b: Builder, call: Instruction) -> None:
    module = b.module
    callee = module.declaration(call.callee) if module.is_function(call.callee) else Function("", VOID, [])

    def either(kind: str) -> bool:
        return is_marked(call, kind) or is_marked(callee, kind)

    declared = [parameter.attributes for parameter in callee.parameters]
    for index, argument in enumerate(call.arguments):
        if INACTIVE in call.argument_attributes(index) + "".join(declared[index : index + 1]):
            call.set_operand(index, _ignored(b.at(call), argument))
    inactive = is_marked(call, "enzyme_inactive") or (
        either("enzyme_inactive_inst") and not call.type.is_pointer
    )
    inactive_result = either("enzyme_inactive_val") or INACTIVE in call.flags + callee.prefix
    if any(map(either, ("enzyme_active", "enzyme_active_val", "enzyme_active_inst"))):
        if (
            is_marked(call, "enzyme_active")
            and is_marked(callee, "enzyme_inactive")
            and module.has_body(callee.name)
        ):
            call.set_operand(-1, symbol(plain_copy(module, callee.name), PTR))
        call.suffix = call.suffix.replace(INACTIVE, "")
        call.metadata.pop("enzyme_inactive", None)
        return
    if inactive:
        outline(b, call, INACTIVE)
    elif described := _OF_A_FUNCTION.findall(call.suffix):
        outline(b, call, " ".join(described))
    if inactive_result and call.type is not VOID:
        _silence(b.after(call), call)


def _make_inactive(b: Builder, instruction: Instruction) -> None:
    if instruction.opcode == "alloca":
        addresses = [instruction]
        for address in addresses:
            addresses += [user for user in address.users if user.opcode == "getelementptr"]
            for load in [user for user in address.users if user.opcode == "load"]:
                _silence(b.after(load), load)
    elif instruction.opcode not in _IMMOVABLE:
        outline(b, instruction, INACTIVE)
    elif instruction.type is not VOID:
        _silence(b.after(instruction), instruction)


def _ignored(b: Builder, value: Value) -> Instruction:
    name = IGNORE + "." + re.sub(r"\W+", "_", types.mangled(value.type))
    return b.call(name, value.type, value, suffix="nounwind willreturn memory(none)")


def _silence(b: Builder, value: Value) -> None:
    users = list(value.users)
    copy = _ignored(b, value)
    for user in users:
        user.replace_operand(value, copy)


def _is_passed(instruction: Instruction, index: int) -> bool:
    """Constants stay inside, since some must be literals. A call's arguments keep their numbers, though."""
    operand = instruction.operands[index]
    if not isinstance(operand, Constant):
        return True
    if instruction.is_call and index == len(instruction.arguments):
        return False
    return "@" in operand.text or (instruction.is_call and not instruction.callee.startswith("llvm."))


def outline(b: Builder, instruction: Instruction, marks: str) -> None:
    """Turn an instruction into a call of a function that does the same, and has the attributes `marks`."""
    module, is_call = b.module, instruction.is_call
    passed = [index for index in range(len(instruction.operands)) if _is_passed(instruction, index)]
    arguments = [instruction.operands[index] for index in passed]
    effects = "" if is_call else "nounwind willreturn " + _MEMORY.get(instruction.opcode, "memory(none)")
    target = re.sub("personality.*|nounwind", "", attributes.lasting(instruction.block.function))
    name = module.fresh_name("marked." + (instruction.callee or instruction.opcode))
    body, function = start_function(
        module, name, instruction.type, [value.type for value in arguments], f"{marks} {effects} {target}"
    )
    inner = body.insert(instruction.copy())
    for index, parameter in zip(passed, function.parameters, strict=True):
        inner.set_operand(index, parameter)
    inner.metadata, inner.blocks, inner.suffix = {}, [], _OF_CALLS.sub("", inner.suffix)
    inner.opcode = "call" if is_call else inner.opcode
    body.ret(None if inner.type is VOID else inner)
    if freeing := instruction.metadata.get("enzyme_deallocator_fn"):
        function.metadata["enzyme_deallocator_fn"] = freeing
    module.define(function)
    instruction.opcode = instruction.opcode if is_call else "call"
    instruction.flags = instruction.suffix = instruction.signature = ""
    instruction.attributes, instruction.indices = (), ()
    instruction.metadata = {kind: node for kind, node in instruction.metadata.items() if kind == "dbg"}
    instruction.set_operands([*arguments, symbol(name, PTR)])
