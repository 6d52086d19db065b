"""Works out which marker, function or variable an operand of an entry point stands for."""

import re

from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module, references
from enzympy.ir.parser import CASTS, offset_terms
from enzympy.ir.types import METADATA, ArrayType, StructType, Type
from enzympy.ir.values import Compound, Constant, Expression, Function, Instruction, Parameter, Symbol, Value


def _definition(value: Value) -> Instruction | None:
    return (
        value.instruction
        if isinstance(value, Expression)
        else value
        if isinstance(value, Instruction)
        else None
    )


def _base_and_offset(address: Value) -> tuple[Value, int | None]:
    offset: int | None = 0
    while (step := _definition(address)) and step.opcode == "getelementptr":
        constant, terms = offset_terms(step)
        address, offset = step.operands[0], None if terms or offset is None else offset + constant
    return address, offset


def _stored_in(address: Value) -> list[Value] | None:
    """Everything that is stored at a place on the stack, if nothing but plain stores can write there."""
    base, offset = _base_and_offset(address)
    if not isinstance(base, Instruction) or base.opcode != "alloca" or offset is None:
        return None
    stored, pending = [], [base]
    for pointer in pending:
        for user in pointer.users:
            if user.opcode == "getelementptr":
                pending.append(user)
            elif user.opcode == "store" and user.operands[0] is not pointer:
                stored += (
                    [user.operands[0]] if _base_and_offset(user.operands[1])[1] in (offset, None) else []
                )
            elif user.opcode != "load" and not user.callee.startswith("llvm.lifetime"):
                return None
    return stored


def origins(value: Value) -> list[Value]:
    """The values that this one may be a copy of, through casts, choices and stack slots."""
    found, pending = [], [value]
    for each in pending:
        step, sources = _definition(each), None
        if step and step.opcode in CASTS and not (step.type.is_float or step.operands[0].type.is_float):
            sources = step.operands
        elif step and step.opcode in ("phi", "select", "freeze"):
            sources = step.operands[step.opcode == "select" :]
        elif step and step.opcode == "load" and not step.operands[0].name.startswith("enzyme_"):
            sources = _stored_in(step.operands[0])
        if sources:
            pending += [source for source in dict.fromkeys(sources) if source not in pending]
        else:
            found.append(each)
    return found


def marker_of(value: Value) -> str | None:
    names = set()
    for origin in origins(value):
        if isinstance(origin, Instruction) and origin.opcode == "load":
            origin = origins(origin.operands[0])[0]
        if isinstance(origin, Constant) and origin.type is METADATA:
            names.add(origin.text.strip('!"'))
        elif isinstance(origin, Symbol) or (isinstance(origin, Instruction) and origin.opcode == "alloca"):
            names.add(origin.name)
    markers = {name for name in names if name.startswith("enzyme_")}
    return markers.pop() if len(markers) == 1 else None


def constant_of(module: Module, value: Value) -> int | None:
    known = {integer_of(_loaded_constant(module, origin) or origin) for origin in origins(value)}
    return known.pop() if len(known) == 1 else None


def _loaded_constant(module: Module, value: Value) -> Value | None:
    """What a load reads from a global that is never written."""
    if not isinstance(value, Instruction) or value.opcode != "load":
        return None
    base, offset = _base_and_offset(value.operands[0])
    if not isinstance(base, Symbol) or offset is None or module.is_function(base.name):
        return None
    variable = module.variable(base.name)
    content = variable.initializer if variable.kind == "constant" or _is_only_read(module, base) else None
    while isinstance(content, Compound):
        index = max(n for n in range(len(content.elements)) if content.type.member(n)[0] <= offset)
        content, offset = content.elements[index], offset - content.type.member(index)[0]
    return content


def _is_only_read(module: Module, variable: Symbol) -> bool:
    mention = re.compile(re.escape(variable.text) + r"(?![-\w$.]| = )")
    lines = (line for text in module.symbols.values() if variable.text in text for line in text.split("\n"))
    private = "internal" in module.variable(variable.name).prefix
    return private and all(" = load " in line for line in lines if mention.search(line))


def functions_of(module: Module, value: Value, inside: Function, depth: int = 0) -> list[str] | None:
    """The functions that a pointer can be, or None if that is only known at run time."""
    found: list[str] = []
    for origin in origins(value):
        sources = _function_sources(module, origin, inside) if depth < 8 else None
        if isinstance(origin, Symbol) and module.is_function(origin.name):
            found.append(origin.name)
        elif not sources:
            return None
        for source, function in sources or ():
            if (more := functions_of(module, source, function, depth + 1)) is None:
                return None
            found += more
    return list(dict.fromkeys(found)) or None


def _function_sources(module: Module, value: Value, inside: Function) -> list[tuple[Value, Function]] | None:
    if isinstance(value, Symbol) and not module.is_function(value.name):
        alias = module.variable(value.name)
        return [(alias.initializer, inside)] if alias.kind == "alias" and alias.initializer else None
    if content := _loaded_constant(module, value):
        return [(content, inside)]
    if isinstance(value, Instruction) and module.has_body(value.callee):
        callee = module.function(value.callee)
        returned = [origin for ret in callee.returns() for origin in origins(ret.operands[0])]
        # What it returns of its own parameters comes from this very call.
        return [
            (value.operands[callee.parameters.index(each)], inside)
            if isinstance(each, Parameter)
            else (each, callee)
            for each in returned
        ]
    if isinstance(value, Parameter):
        index = inside.parameters.index(value)
        callers = [
            module.function(n)
            for n, text in module.symbols.items()
            if module.has_body(n)
            and inside.name in text
            and inside.name in references(text.partition("\n")[2])
        ]
        return [(c.operands[index], f) for f in callers for c in f.instructions() if c.callee == inside.name]
    return None


def object_of(module: Module, pointer: Value) -> Value | None:
    """The variable or allocation that a pointer leads into, if there is just one."""
    while len(sources := origins(pointer)) == 1:
        pointer = _base_and_offset(sources[0])[0]
        if pointer is sources[0]:
            fresh = isinstance(pointer, Instruction) and (
                pointer.opcode == "alloca" or "noalias" in pointer.flags
            )
            return pointer if fresh or isinstance(pointer, Symbol) else None
    return None


def pointee_of(module: Module, pointer: Value) -> Type | None:
    """The type of the variable that a pointer is the address of, if it tells what each byte is."""
    base, offset = _base_and_offset(origins(pointer)[0])
    if offset != 0 or base is not object_of(module, pointer):
        return None
    if isinstance(base, Symbol):
        type_ = None if module.is_function(base.name) else module.variable(base.name).type
    else:
        type_ = base.element if isinstance(base, Instruction) and base.opcode == "alloca" else None
    return type_ if type_ and _is_telling(type_) else None


def _is_telling(type_: Type) -> bool:
    """Unions and arrays of bytes can hold anything."""
    if isinstance(type_, ArrayType):
        return type_.element.size > 1 and _is_telling(type_.element)
    if isinstance(type_, StructType):
        padding = [field for field in type_.fields if isinstance(field, ArrayType) and field.size < 8]
        return "union" not in type_.text and all(
            field in padding or _is_telling(field) for field in type_.fields
        )
    return type_.size > 0
