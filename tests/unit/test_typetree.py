"""Type trees: the notation by example, and the laws of the lattice on seeded random trees."""

import itertools
import random

import pytest

from enzympy.analysis.typetree import Kind, TypeConflict, TypeTree
from enzympy.diagnostics import EnzympyError
from enzympy.ir.module import Module

tree = TypeTree.parse
OFFSETS = (0, 8, 16)
PATHS = [path for depth in (1, 2, 3) for path in itertools.product((*OFFSETS, 24), repeat=depth)]


def random_facts(rng):
    """Facts of any depth, some of which contradict each other."""
    facts = []
    for _ in range(rng.randrange(5)):
        path = tuple(rng.choice((-1, *OFFSETS)) for _ in range(rng.randint(1, 3)))
        facts += [(path[:depth], Kind.POINTER) for depth in range(1, len(path))]
        facts.append(
            (path, rng.choice([Kind.POINTER, Kind.POINTER, Kind.DOUBLE, Kind.INTEGER, Kind.ANYTHING]))
        )
    return facts


def random_trees(seed, count=300):
    rng = random.Random(seed)
    while count:
        try:
            facts = random_facts(rng)
            yield TypeTree(facts), facts
            count -= 1
        except TypeConflict:
            continue


def merged(*trees):
    result = TypeTree()
    for each in trees:
        result.merge(each)
    return result


def test_kinds_form_a_lattice():
    middle = [kind for kind in Kind if kind not in (Kind.UNKNOWN, Kind.ANYTHING)]
    for kind in Kind:
        assert (
            kind.join(kind) is kind.meet(kind) is kind.join(Kind.UNKNOWN) is kind.meet(Kind.ANYTHING) is kind
        )
        assert kind.join(Kind.ANYTHING) is Kind.ANYTHING.join(kind) is Kind.ANYTHING
        assert kind.meet(Kind.UNKNOWN) is Kind.UNKNOWN.meet(kind) is Kind.UNKNOWN
    for first, second in itertools.permutations(middle, 2):
        assert first.meet(second) is Kind.UNKNOWN
        with pytest.raises(TypeConflict):
            first.join(second)
    assert Kind.INTEGER.join(Kind.POINTER, pointer_is_integer=True) is Kind.INTEGER


def test_a_query_is_the_join_of_the_facts_that_cover_it():
    for made, facts in random_trees(1):
        for path in PATHS:
            wanted = Kind.UNKNOWN
            for general, kind in facts:
                if len(general) == len(path) and all(
                    g in (-1, p) for g, p in zip(general, path, strict=True)
                ):
                    wanted = kind if wanted is not Kind.ANYTHING else wanted
            assert made[path] is wanted, (made, path)


def test_merging_is_commutative_and_idempotent_and_reports_changes():
    compared = 0
    for (first, _), (second, _) in zip(random_trees(2), random_trees(3), strict=True):
        try:
            both, reverse = merged(first, second), merged(second, first)
        except TypeConflict:
            continue
        compared += 1
        assert both == reverse
        assert not both.merge(first) and not both.merge(second)
        assert merged(first).merge(second) == (both != first)
    assert compared > 100


def test_text_and_metadata_round_trip():
    for made, _ in random_trees(4):
        module = Module()
        assert tree(str(made)) == made
        assert TypeTree.from_metadata(made.to_metadata(module.node), module.metadata) == made


def test_operations_agree_with_queries():
    for made, _ in random_trees(5):
        assert made.only(-1).data0() == made
        moved, cleared, canonical = made.shifted(8, 16, 0), made.cleared(8, 16, 24), made.canonical(24)
        for first, *rest in (path for path in PATHS if path[0] < 24):
            known = made[first, *rest]
            assert canonical[first, *rest] is known
            assert cleared[first, *rest] is (Kind.UNKNOWN if first == 8 else known)
            assert moved[first - 8, *rest] is (known if first else Kind.UNKNOWN)


@pytest.mark.parametrize(
    ("given", "operation", "wanted"),
    [
        ("{[8]:Integer, [-1]:Integer}", lambda t: t, "{[-1]:Integer}"),
        ("{[16]:Pointer,[2]:Integer,[16,0]:Unknown}", lambda t: t, "{[2]:Integer, [16]:Pointer}"),
        ("{[0,0,0,0,0,0,0]:Integer}", lambda t: t, "{}"),
        ("{[700]:Integer, [600]:Integer, [800]:Integer}", lambda t: t, "{[600]:Integer}"),
        ("{[-1]:Float@double}", lambda t: t.shifted(0, 16, 8), "{[8]:Float@double, [16]:Float@double}"),
        ("{[-1]:Float@float}", lambda t: t.shifted(2, 8), "{[2]:Float@float, [6]:Float@float}"),
        ("{[-1]:Float@double}", lambda t: t.shifted(8, -1), "{[-1]:Float@double}"),
        ("{[-1]:Float@double}", lambda t: t.shifted(8, -1, 24), "{[24]:Float@double}"),
        ("{[0]:Float@float, [4]:Float@float}", lambda t: t.canonical(8), "{[-1]:Float@float}"),
        ("{[0]:Float@float}", lambda t: t.canonical(8), "{[0]:Float@float}"),
        ("{[-1]:Pointer, [-1,0]:Float@double, [-1,8]:Integer}", lambda t: t.lookup(8), "{[-1]:Float@double}"),
        ("{[0]:Pointer, [0,0]:Integer, [8]:Integer}", TypeTree.data0, "{[]:Pointer, [0]:Integer}"),
        ("{[]:Pointer, [0]:Integer}", lambda t: t.only(8), "{[8]:Pointer, [8,0]:Integer}"),
        ("{[-1]:Float@bf16}", TypeTree.inner0, "Kind.BFLOAT"),
        ("{[-1]:Integer}", lambda t: t.cleared(1, 3, 4), "{[0]:Integer, [3]:Integer}"),
        ("{[-1]:Pointer, [-1,-1]:Anything}", TypeTree.without_anything, "{[-1]:Pointer}"),
    ],
)
def test_example(given, operation, wanted):
    assert str(operation(tree(given))) == wanted


def test_metadata_is_nested_nodes():
    nodes = {"!0": '!{!"Unknown", i32 -1, !1}', "!1": '!{!"Pointer", i32 0, !2}', "!2": '!{!"Float@double"}'}
    assert TypeTree.from_metadata("!0", nodes) == tree("{[-1]:Pointer, [-1,0]:Float@double}")
    assert len(TypeTree.from_metadata("!0", {"!0": '!{!"Pointer", i32 0, !0}'})) == 7


@pytest.mark.parametrize(
    "text",
    [
        *("", "{", "{[0]}", "{[0]:Float}", "{[-2]:Integer}", "{[0, 1]:Integer}"),
        *("{[0]:Integer, [-1]:Pointer}", "{[0]:Integer, [0,0]:Integer}", "{[-1,0]:Integer, [8]:Float@half}"),
    ],
)
def test_bad_trees_are_refused(text):
    with pytest.raises(EnzympyError):
        tree(text)
