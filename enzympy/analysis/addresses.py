"""What an address is based on, and how a loop moves it."""

from collections import Counter

from enzympy.analysis.cfg import Loop
from enzympy.analysis.induction import induction_of
from enzympy.ir.constants import integer_of
from enzympy.ir.parser import offset_terms
from enzympy.ir.values import Instruction, Value

Form = dict[Value | None, int]
"""An address or index as a sum of multiples of values; None stands for 1."""


def base_of(pointer: Value) -> Value:
    def stripped(value: Value) -> Value:
        while isinstance(value, Instruction) and value.opcode == "getelementptr":
            value = value.operands[0]
        return value

    base = stripped(pointer)
    if isinstance(base, Instruction) and base.opcode == "phi" and len(base.operands) > 1:
        sources = {stripped(operand) for operand in base.operands} - {base}
        if len(sources) == 1:
            return base_of(sources.pop())
    return base


def linear_form(value: Value, depth: int = 0) -> Form:
    if (known := integer_of(value)) is not None:
        return {None: known}
    if not isinstance(value, Instruction) or depth > 8:
        return {value: 1}
    opcode, operands = value.opcode, value.operands
    exact = value.type.size == 8 or "nsw" in value.flags or "disjoint" in value.flags
    factor = integer_of(operands[-1]) if operands else None
    constant, terms = 0, list[tuple[Value, int]]()
    if opcode == "getelementptr":
        constant, terms = offset_terms(value)
        terms.append((operands[0], 1))
    elif opcode == "sext" or (opcode == "zext" and "nneg" in value.flags):
        terms = [(operands[0], 1)]
    elif exact and (opcode in ("add", "sub") or "disjoint" in value.flags):
        terms = [(operands[0], 1), (operands[1], -1 if opcode == "sub" else 1)]
    elif exact and opcode in ("mul", "shl") and factor is not None:
        terms = [(operands[0], factor if opcode == "mul" else 1 << factor)]
    else:
        return {value: 1}
    total = Counter[Value | None]({None: constant})
    for term, scale in terms:
        total.update({atom: scale * multiple for atom, multiple in linear_form(term, depth + 1).items()})
    return {atom: multiple for atom, multiple in total.items() if multiple}


def step_of(form: Form, loop: Loop) -> int:
    """How far an address moves in each iteration, or 0 if that is not a constant."""
    step = 0
    for atom, multiple in form.items():
        if isinstance(atom, Instruction) and loop.defines(atom):
            induction = induction_of(atom, loop) if atom.opcode == "phi" else None
            if (
                not induction
                or induction.terms
                or (atom.type.size < 8 and "nsw" not in induction.advanced.flags)
            ):
                return 0
            step += multiple * induction.constant
    return step


def is_affine(value: Value, loop: Loop, depth: int = 0) -> bool:
    """Whether each iteration moves an address or an index by the same amount."""
    if not isinstance(value, Instruction) or not loop.defines(value):
        return True
    opcode, flags, operands = value.opcode, value.flags.split(), value.operands
    if opcode == "phi":
        induction = induction_of(value, loop)
        return bool(induction and (value.type.size == 8 or "nsw" in induction.advanced.flags))
    exact = value.type.size == 8 or "nsw" in flags
    linear = (
        opcode in ("getelementptr", "sext")
        or ("nneg" in flags and opcode == "zext")
        or "disjoint" in flags
        or (exact and opcode in ("add", "sub", "trunc"))
        or (exact and opcode in ("mul", "shl") and not all(map(loop.defines, operands[opcode == "shl" :])))
    )
    return linear and depth < 12 and all(is_affine(each, loop, depth + 1) for each in operands)
