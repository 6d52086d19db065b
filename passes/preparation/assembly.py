"""Replaces the inline assembly that vector libraries use by ordinary instructions.

    asm "maxpd $1, $0", "=x,x,0"(%b, %a)    =>    select (fcmp ogt %a, %b), %a, %b

That is one arithmetic instruction of SSE or AVX, or no instruction at all: an optimisation barrier.
"""

import re

from enzympy.ir.builder import Builder
from enzympy.ir.types import DOUBLE, FLOAT, VectorType
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.runtime.models import x86

_ASSEMBLY = re.compile(r'asm (?:sideeffect |alignstack )*"([^"]*)", "([^"]*)"')
_BLANK = re.compile(r"\\0[9A]|#.*?(?=\\0A|$)|/\*.*?\*/")
_OPERAND = r"\$\d+"
_INSTRUCTION = re.compile(
    rf"(v?)(add|sub|mul|div|max|min|sqrt|fn?m(?:add|sub)(?:132|213|231))([ps][sd])"
    rf" +({_OPERAND}(?: *, *{_OPERAND})+);?"
)


def lower(b: Builder, call: Instruction) -> None:
    """Leaves alone whatever it does not understand."""
    callee = call.operands[-1]
    found = _ASSEMBLY.fullmatch(callee.text) if isinstance(callee, Constant) else None
    if not found or call.opcode != "call":
        return
    code = _BLANK.sub(" ", found[1]).strip()
    constraints = [each for each in found[2].split(",") if each and not each.startswith("~")]
    # A direct output has no argument; an indirect one has its address.
    passed = [number for number, each in enumerate(constraints) if not re.match(r"=(?!\*)", each)]
    arguments = dict(zip(passed, call.arguments, strict=True))
    tied = {int(digits[0]): arguments[n] for n in passed if (digits := re.match(r"\d+", constraints[n]))}
    b.at(call)
    if not code:
        _remove_barrier(b, call, constraints, arguments, tied)
    elif result := _arithmetic(b, call, code, arguments | tied):
        call.replace_with(result)
        call.erase()


def _remove_barrier(
    b: Builder, call: Instruction, constraints: list[str], arguments: dict[int, Value], tied: dict[int, Value]
) -> None:
    if any(number not in arguments and number not in tied for number in range(len(constraints))):
        return
    results = []
    for number, value in sorted(tied.items()):
        # The barrier was there to keep arithmetic from being reassociated.
        value = b.intrinsic("arithmetic.fence", value) if value.type.is_float else value
        if number in arguments:
            _forward(b, b.store(value, arguments[number], 1), call.next)
        else:
            results.append(value)
    declared = [leaf for _, _, leaf in call.type.leaves()]
    if declared == [result.type for result in results]:
        if results:
            call.replace_with(b.pack(call.type, results) if results[1:] else results[0])
        call.erase()


def _forward(b: Builder, store: Instruction, following: Instruction | None) -> None:
    """Hand a value to the load that reads it back, so that a rounding trick around it is recognised."""
    value, address = store.operands
    while following and following.opcode != "store" and not following.is_call:
        if following.opcode == "load" and following.operands[0] is address:
            fits = following.type.size == value.type.size and not following.type.is_aggregate
            if fits and value.type.is_float:
                following.replace_with(b.reinterpret(value, following.type))
        following = following.next


def _arithmetic(b: Builder, call: Instruction, code: str, operands: dict[int, Value]) -> Value | None:
    found = _INSTRUCTION.fullmatch(code)
    if not found:
        return None
    is_avx, operation, shape, listed = found.groups()
    # AT&T's syntax lists the operands backwards, so the target comes last.
    target, *sources = reversed([int(number) for number in re.findall(r"\d+", listed)])
    is_fused = operation.startswith("f")
    if is_fused or not (is_avx or operation == "sqrt"):
        sources.insert(0, target)
    values = [operands[n] for n in sources if n in operands and operands[n].type is call.type]
    fits = isinstance(call.type, VectorType) == (shape[0] == "p") and len(values) == len(sources)
    fits &= call.type.scalar is (FLOAT if shape[1] == "s" else DOUBLE)
    if target or not fits:
        return None
    if operation == "sqrt":
        return b.intrinsic("sqrt", values[-1])
    if is_fused:
        left, right, term = (values[int(digit) - 1] for digit in operation[-3:])
        left = b.emit("fneg", call.type, left) if operation.startswith("fn") else left
        return b.intrinsic(
            "fma", left, right, b.emit("fneg", call.type, term) if "sub" in operation else term
        )
    first, second = values
    if operation in ("max", "min"):
        return x86.extreme(b, operation, first, second)
    return b.binary("f" + operation, first, second)
