"""Works out which marker, function or variable an operand of an entry point stands for."""

import re

from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module, references
from enzympy.ir.parser import CASTS, offset_terms
from enzympy.ir.types import I8, METADATA, ArrayType, FloatType, StructType, Type
from enzympy.ir.values import Compound, Constant, Expression, Function, Instruction, Parameter, Symbol, Value


def function_operand(call: Instruction) -> int:
    """Where an entry call has its function."""
    return 1 if "sret" in call.argument_attributes(0) else 0


def _definition(value: Value) -> Instruction | None:
    if isinstance(value, Expression):
        return value.instruction
    return value if isinstance(value, Instruction) else None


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
    return found or [value]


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


def release_operands(call: Instruction) -> None:
    """Let go of the operands of a call that has been replaced, and erase the loads of its markers."""
    operands = call.operands
    call.set_operands(())
    for operand in dict.fromkeys(operands):
        if (
            isinstance(operand, Instruction)
            and operand.opcode == "load"
            and not operand.users
            and marker_of(operand)
        ):
            operand.erase()


def string_of(module: Module, value: Value) -> str | None:
    """The C string that a constant points to."""
    base, offset = _base_and_offset(value)
    is_variable = isinstance(base, Symbol) and not module.is_function(base.name)
    content = module.variable(base.name).initializer if is_variable and offset == 0 else None
    if not isinstance(content, Constant) or not content.text.startswith('c"'):
        return None
    return content.text[2:-1].removesuffix("\\00")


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


def function_of(module: Module, value: Value) -> str | None:
    """The function that a value is certain to be."""
    origin, *others = origins(value)
    if others or not isinstance(origin, Symbol):
        return None
    if module.is_function(origin.name):
        return origin.name
    alias = module.variable(origin.name)
    return function_of(module, alias.initializer) if alias.kind == "alias" and alias.initializer else None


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
        return _passed_for(module, inside.parameters.index(value), inside.name)
    return None


def _passed_for(
    module: Module, index: int, function: str, any_pointer: bool = False
) -> list[tuple[Value, Function]]:
    """What callers pass for a parameter. Of an entry call, that is any function among its operands."""
    found = []
    for name, text in module.symbols.items():
        if module.has_body(name) and function in text and function in references(text.partition("\n")[2]):
            caller = module.function(name)
            for call in (each for each in caller.instructions() if each.is_call):
                named = call.arguments[function_operand(call) :]
                if call.callee == function:
                    found += [(argument, caller) for argument in call.arguments[index : index + 1]]
                elif "__enzyme_" in call.callee and named and function_of(module, named[0]) == function:
                    pointers = [each for each in named[1:] if each.type.is_pointer and name != function]
                    found += [
                        (each, caller)
                        for each in pointers
                        if any_pointer or functions_of(module, each, caller, 4)
                    ]
    return found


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


def element_of(module: Module, pointer: Value, inside: Function, depth: int = 0) -> Type | None:
    """The float type of the array that a pointer leads into, as the code around the call shows it."""
    found: set[Type | None] = set()
    for origin in origins(pointer):
        base = _base_and_offset(origin)[0]
        if depth > 4:
            return None
        if base is not origin:
            found.add(element_of(module, base, inside, depth + 1))
        elif type_ := pointee_of(module, base):
            while isinstance(type_, ArrayType):
                type_ = type_.element
            found.add(type_)
        elif indexed := {user.element for user in base.users if user.opcode == "getelementptr"} - {I8}:
            found |= indexed
        elif isinstance(base, Parameter):
            sources = _passed_for(module, inside.parameters.index(base), inside.name, any_pointer=True)
            found |= {element_of(module, source, caller, depth + 1) for source, caller in sources} or {None}
        else:
            return None
    only = found.pop() if len(found) == 1 else None
    return only if isinstance(only, FloatType) else None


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
