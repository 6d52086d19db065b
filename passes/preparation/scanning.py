"""Makes visible which floats a function such as `scanf` overwrites, so that they lose their derivative.

A conversion that fails leaves its target alone. So the function gets a blank in place of the target,
and an ordinary store passes on what it wrote there.
"""

import re

from enzympy.ir import edit, types
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.types import DOUBLE, FLOAT, Type
from enzympy.ir.values import Constant, Function, Instruction, Symbol
from enzympy.rules.terms import long_double
from enzympy.runtime.models import blanks

_SCANF = re.compile(r"(?:__isoc\d\d_)?([fs]?)scanf")
_CONVERSION = re.compile(r"%(\d+\$)?(\*?)'?\d*m?([hljztqL]*)(\[\^?\]?[^]]*\]|.)")
_CPP = re.compile(
    r"(?:_ZNSi10_M_extractI|_ZNSirsER|_ZNSt3__113basic_istream.*rsER)([fde])(?:EERSiRT_)?"
    r"|_ZSt10from_charsPKcS0_R([fde])St12chars_format"
)
_FORTRAN = re.compile(r"_FortranAioInput(Real|Complex)(32|64)")

Target = tuple[int, Type]
"""The number of an argument, and the float or the pair of floats that it points to."""


def redirect(module: Module, user: Module, function: Function) -> None:
    """`user` has the contents of constants, which the working copy `module` only declares."""
    for call in function.instructions():
        if found := targets(user, call):
            _redirect(Builder(module, call.block), call, found)


def _redirect(b: Builder, call: Instruction, found: list[Target]) -> None:
    if call.opcode == "invoke":
        edit.split_edge(call.block, call.blocks[0])
    for index, type_ in found:
        target, blank = call.operands[index], b.local(type_)
        call.set_operand(index, blank)
        for _, offset, leaf in type_.leaves():
            blanks.put(b, b.at(call).index(blank, offset), leaf)
            blanks.copy_if_filled(b, b.after(call).index(target, offset), b.index(blank, offset), leaf)


def targets(module: Module, call: Instruction) -> list[Target] | None:
    """None if they depend on a format that is not a constant."""
    if not call.is_call:
        return []
    if found := _CPP.fullmatch(call.callee):
        type_ = {"f": FLOAT, "d": DOUBLE, "e": long_double(module.triple)}[found[1] or found[2]]
        return [(1 if found[1] else 2, type_)]
    if found := _FORTRAN.fullmatch(call.callee):
        return [(1, types.array(1 + (found[1] == "Complex"), FLOAT if found[2] == "32" else DOUBLE))]
    if found := _SCANF.fullmatch(call.callee):
        return _formatted(module, call, len(found[1]))
    return []


def _formatted(module: Module, call: Instruction, position: int) -> list[Target] | None:
    address = call.operands[position]
    is_known = isinstance(address, Symbol) and address.name in module.symbols
    variable = module.variable(address.name) if is_known else None
    if not variable or variable.kind != "constant" or not isinstance(variable.initializer, Constant):
        return None
    found: list[Target] = []
    for numbered, skipped, length, letter in _CONVERSION.findall(variable.initializer.text):
        if numbered:
            return None
        position += not skipped and letter != "%"
        if letter in "aAeEfFgG" and not skipped and position < len(call.arguments):
            found.append((position, {"": FLOAT, "l": DOUBLE}.get(length, long_double(module.triple))))
    return found
