"""The values of a widened loop, each in the forms that its users ask for: a vector, or single lanes.

A form is made when it is first wanted, in the block where the value became known. Integers and addresses
are not computed at all until then.
"""

import re
from dataclasses import dataclass, field

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import compound, number
from enzympy.ir.types import DOUBLE, FLOAT, I1, I8, I16, I32, I64, Type
from enzympy.ir.values import TERMINATORS, Block, Instruction, Value
from enzympy.passes.levers.strips import advanced

ELEMENTS = (FLOAT, DOUBLE, I1, I8, I16, I32, I64)
_HAS_VECTOR_FORM = re.compile(
    r"f?(add|sub|mul)|fdiv|fneg|[if]cmp|(fp|[sz])ext|(fp)?trunc|fpto[su]i|[su]itofp|bitcast|select|freeze"
    r"|and|x?or|shl|[la]shr"
)


def has_vector_form(step: Instruction) -> bool:
    return all(each.type in ELEMENTS for each in (step, *step.operands)) and bool(
        _HAS_VECTOR_FORM.fullmatch(step.opcode)
    )


@dataclass
class Forms:
    home: Block
    uniform: Value | None = None
    vector: Value | None = None
    lanes: dict[int, Value] = field(default_factory=dict)
    recipe: Instruction | None = None
    """What to compute when a form is wanted."""
    step: int = 0
    """For an induction variable, the distance between its lanes."""


class Lanes:
    def __init__(self, b: Builder, count: int) -> None:
        """`b` is in the block before the loop."""
        self.b, self.count, self.outside = b, count, b.block
        self.forms: dict[Value, Forms] = {}

    def type(self, scalar: Type) -> Type:
        return types.vector(self.count, scalar)

    def of(self, value: Value) -> Forms:
        return self.forms.get(value) or self.forms.setdefault(value, Forms(self.outside, value))

    def at_home(self, value: Value) -> Builder:
        home = self.of(value).home
        return Builder(
            self.b.module, home, home.last if home.last and home.last.opcode in TERMINATORS else None
        )

    def lane(self, value: Value, n: int) -> Value:
        forms = self.of(value)
        if forms.uniform:
            return forms.uniform
        if n not in forms.lanes:
            if forms.step:
                forms.lanes[n] = advanced(self.at_home(value), forms.lanes[0], n * forms.step, value)
            elif forms.recipe:
                copy = forms.recipe.copy([self.lane(each, n) for each in forms.recipe.operands])
                forms.lanes[n] = self.at_home(value).insert(copy)
            else:
                assert forms.vector
                forms.lanes[n] = self.at_home(value).extract(forms.vector, n)
        return forms.lanes[n]

    def vector(self, value: Value) -> Value:
        forms, type_ = self.of(value), self.type(value.type)
        if forms.vector:
            return forms.vector
        if forms.uniform:
            forms.vector = self.at_home(value).splat(forms.uniform, type_)
        elif forms.step:
            b, offsets = self.at_home(value), [number(value.type, n * forms.step) for n in range(self.count)]
            forms.vector = b.add(b.splat(forms.lanes[0], type_), compound(type_, offsets))
        elif forms.recipe and has_vector_form(forms.recipe):
            copy = self.widened(forms.recipe)
            forms.vector = self.at_home(value).insert(copy)
        else:
            lanes = [self.lane(value, n) for n in range(self.count)]
            forms.vector = self.at_home(value).pack(type_, lanes)
        return forms.vector

    def widened(self, step: Instruction) -> Instruction:
        """The same operation on vectors."""
        shared = self.of(step.operands[0]).uniform if step.opcode == "select" else None
        copy = step.copy([shared or self.vector(step.operands[0]), *map(self.vector, step.operands[1:])])
        copy.type = self.type(step.type)
        return copy

    def holds_somewhere(self, condition: Value) -> Value:
        return self.b.anywhere(self.of(condition).uniform or self.vector(condition))
