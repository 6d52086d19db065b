"""Tells LLVM which accesses cannot overlap, so that it can hoist them and vectorise their loops."""

from collections.abc import Hashable

from enzympy.analysis.flow import members
from enzympy.ir.module import Module
from enzympy.ir.values import Instruction, Value
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation.simplify import address_of

_MOST_OF_A_KIND = 16
"""Further scopes are shared, which only loses precision, since each access lists all the others."""


class Scopes:
    def __init__(self, pointers: PointsTo) -> None:
        self.pointers = pointers
        self._tagged: dict[Instruction, Hashable] = {}
        groups: list[int] = []
        for mask in dict.fromkeys(pointers.of(address_of(access)) for access in pointers.accesses):
            merged = pointers.may_overlap(mask)
            merged |= sum(group for group in groups if group & merged)
            groups = [group for group in groups if not group & merged] + [merged]
        self._group = {member: number for number, group in enumerate(groups) for member in members(group)}
        self._callers = {number for number, group in enumerate(groups) if group & pointers.duplicated}

    def tag(self, access: Instruction, kind: str, number: int = 0) -> Instruction:
        self._tagged[access] = kind, number % _MOST_OF_A_KIND
        return access

    def tag_like(self, access: Instruction, kind: str, pointer: Value) -> Instruction:
        """Tag an access to the objects that `pointer` leads into, or to their shadows."""
        group = self._group.get(next(members(self.pointers.of(pointer)), -1))
        if kind == "shadow" and group in self._callers:
            group = min(self._callers)  # Different arguments may share one shadow.
        return access if group is None else self.tag(access, kind, group)

    def of(self, access: Instruction) -> Hashable:
        """Accesses with different scopes do not overlap. None if it has no scope."""
        return self._tagged.get(access)

    def copy(self, original: Instruction, copy: Instruction) -> None:
        if original in self._tagged:
            self._tagged[copy] = self._tagged[original]

    def forget(self, access: Instruction) -> None:
        del self._tagged[access]

    def attach(self, module: Module) -> None:
        domain = module.node("distinct !{!self}")
        scopes = {
            key: module.node(f"distinct !{{!self, {domain}}}") for key in dict.fromkeys(self._tagged.values())
        }
        lists = {
            key: {
                "alias.scope": module.node(f"!{{{own}}}"),
                "noalias": module.node(
                    "!{" + ", ".join(other for other in scopes.values() if other != own) + "}"
                ),
            }
            for key, own in scopes.items()
        }
        for access, key in self._tagged.items():
            access.metadata.update(lists[key])
