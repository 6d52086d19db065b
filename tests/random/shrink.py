"""Cut a failing program down to one that fails in the same way and has nothing left to remove.

The oracle runs each candidate first, so a cut that makes the program undefined is never kept.
"""

from dataclasses import fields, is_dataclass, replace

from expressions import Address, Condition, Integer, Literal, Real, Whole
from machine import Unfit
from program import Program
from statements import Block, Statement


def shrink(program, still_fails):
    """Make every cut that keeps `still_fails` true: whole statements first, as those gain most."""
    for cuts_of in (statement_cuts, expression_cuts, statement_cuts):
        tried = 0
        # After a cut, the earlier candidates are much as they were, so carry on from the same place.
        while tried < len(candidates := list(variants(program, cuts_of))):
            if is_fit(candidates[tried]) and still_fails(candidates[tried]):
                program = candidates[tried]
            else:
                tried += 1
    return program


def is_fit(program):
    try:
        program.answers()
    except Unfit:
        return False
    return True


def variants(tree, cuts_of):
    """Yield every tree that one cut makes of this one, outermost cuts first."""
    yield from cuts_of(tree)
    if isinstance(tree, tuple):
        for i, item in enumerate(tree):
            yield from ((*tree[:i], cut, *tree[i + 1 :]) for cut in variants(item, cuts_of))
    elif is_dataclass(tree):
        # A program's body comes last, and only cuts there free its functions to be removed.
        for field in reversed(fields(tree)):
            for cut in variants(getattr(tree, field.name), cuts_of) if field.name != "place" else ():
                yield replace(tree, **{field.name: cut})


def children(tree, kind):
    members = (getattr(tree, field.name) for field in fields(tree))
    items = (item for member in members for item in (member if isinstance(member, tuple) else [member]))
    return [item for item in items if isinstance(item, kind)]


def without_each(items):
    return [(*items[:i], *items[i + 1 :]) for i in range(len(items))]


def statement_cuts(tree):
    if isinstance(tree, Program):
        yield from (replace(tree, modes=fewer) for fewer in without_each(tree.modes) if fewer)
        yield from (replace(tree, flags=fewer) for fewer in without_each(tree.flags))
        yield from (replace(tree, functions=fewer) for fewer in without_each(tree.functions))
    elif isinstance(tree, Block):
        statements = tree.statements
        yield from map(Block, reversed(without_each(statements)))
        for i, statement in enumerate(statements):
            if isinstance(statement, Block):
                yield Block((*statements[:i], *statement.statements, *statements[i + 1 :]))
    elif isinstance(tree, Statement):
        yield from children(tree, Block)


def expression_cuts(tree):
    for kind, simplest in ((Real, Literal(0.5)), (Integer, Whole(1)), (Condition, None), (Address, None)):
        if isinstance(tree, kind):
            if simplest and type(tree) is not type(simplest):
                yield simplest
            yield from children(tree, kind)
