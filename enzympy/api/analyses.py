"""The results of type and activity analysis, for a function as it was written."""

from typing import NamedTuple

from enzympy.analysis.typetree import TypeTree
from enzympy.driver.suggest import did_you_mean
from enzympy.ir.values import Function
from enzympy.passes.activity import Activities
from enzympy.passes.printing.as_written import Listing
from enzympy.passes.printing.printers import ActivityView
from enzympy.passes.printing.tree_view import TreeView


class Fact(NamedTuple):
    """About a parameter or an instruction."""

    name: str
    """Without its `%`. Empty if it has no result."""
    text: str
    type: TypeTree
    is_active: bool
    """It holds a derivative, or points to one."""
    moves_derivative: bool


class Analysis:
    """`analysis["x"]` is the `Fact` about `%x`."""

    def __init__(self, activities: Activities, function: Function, listing: Listing) -> None:
        trees, activity = TreeView(activities.types), ActivityView(activities)
        self.parameters = [
            Fact(each.name, repr(each), trees.of(each), activity.has_derivative(each), False)
            for each in function.parameters
        ]
        self.instructions = [
            Fact(
                line.instruction.name,
                line.text.strip(),
                trees.of(line.value),
                activity.has_derivative(line.value),
                activity.moves_derivative(line),
            )
            for _, lines in listing
            for line in lines
        ]
        self._named = {fact.name: fact for fact in (*self.parameters, *self.instructions) if fact.name}

    def __getitem__(self, name: str) -> Fact:
        if (bare := name.removeprefix("%")) not in self._named:
            raise KeyError(f"no value is called %{bare}; {did_you_mean(bare, self._named)}".rstrip("; "))
        return self._named[bare]
