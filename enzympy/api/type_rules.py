"""What the user says about types: of a function's arguments, and by rules for the calls of a function."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass

from enzympy.analysis import kinds
from enzympy.analysis.regions import Place, resolve, slot_at
from enzympy.analysis.typetree import EVERY, MAX_OFFSET, Kind, TypeTree
from enzympy.ir import types
from enzympy.ir.constants import integer_of
from enzympy.ir.values import Instruction, Value
from enzympy.passes.printing.tree_view import FLOAT_KINDS, TreeView
from enzympy.passes.typeanalysis import Types

_TYPES: dict[Kind, types.Type] = {kind: type_ for type_, kind in FLOAT_KINDS.items()}
_TYPES |= {Kind.INTEGER: types.I8, Kind.POINTER: types.PTR}
_ALL_OF_MEMORY = types.round_up(MAX_OFFSET, 64)


@dataclass
class TypedCall:
    """What a type rule is given. It adds to the trees in place, and runs again while anything changes."""

    instruction: Instruction
    result: TypeTree
    arguments: list[TypeTree]
    constants: list[int | None]
    """The value of each argument that is a constant integer."""


TypeRule = Callable[[TypedCall], object]


def apply_rules(analysis: Types, rules: Mapping[str, TypeRule]) -> None:
    calls = [call for call in analysis.program.all() if call.callee in rules] if rules else []
    told: set[tuple[Value, str]] = set()
    count = -1
    while count < len(told):
        count = len(told)
        for call in calls:
            view, values = TreeView(analysis), [call, *call.arguments]
            before = [view.of(value) for value in values]
            result, *arguments = deepcopy(before)
            typed = TypedCall(call, result, arguments, [integer_of(each) for each in call.arguments])
            rules[call.callee](typed)
            for value, old, new in zip(values, before, [typed.result, *typed.arguments], strict=True):
                if new != old and (value, repr(new)) not in told:
                    told.add((value, repr(new)))
                    assume(analysis, value, new)


def assume(analysis: Types, value: Value, tree: TypeTree) -> None:
    """Add a tree to what is known of a value. It is an error if the two conflict."""
    TreeView(analysis).of(value).merge(tree, pointer_is_integer=True)
    for path, kind in tree:
        if path and kind in _TYPES:
            holder: Value | Place = value
            for offset in (max(each, 0) for each in path[:-1]):
                slot = (
                    analysis.layout.slot(value, offset)
                    if isinstance(holder, Value)
                    else slot_at(holder, offset)
                )
                holder = slot.place
            type_, start = _TYPES[kind], max(path[-1], 0)
            whole = value.type.size if isinstance(holder, Value) else _ALL_OF_MEMORY
            size = whole if path[-1] == EVERY else type_.size
            known = kinds.repeated(kinds.declared(type_), type_.stride, size)
            if isinstance(holder, Value):
                analysis.assume(holder, known << kinds.BYTE * start, size)
            else:
                analysis.assume(resolve(holder, start), known, size)
