"""The tree under libstdc++'s `std::map` and `std::set`, after the textbook's algorithms.

A red header node stands for `end()`. It and the root are each other's parent, and its children are
the first and the last node. Each case is written once, and emitted for both sides.
"""

from collections.abc import Iterator

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I32, PTR
from enzympy.ir.values import Value
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models.branches import either, unless
from enzympy.runtime.models.nodes import Cursor, Node

PARENT, LEFT, RIGHT = 8, 16, 24
RED, BLACK = number(I32, 0), number(I32, 1)


def _sides(b: Builder, is_left: Value) -> Iterator[tuple[int, int]]:
    """The side that the condition names, and the opposite one."""
    for left in either(b, is_left):
        yield (LEFT, RIGHT) if left else (RIGHT, LEFT)


def _colour(node: Node) -> Value:
    return node.b.load(I32, node.address)


def _paint(node: Node, colour: Value) -> None:
    node.b.store(colour, node.address)


def _is_red(node: Node) -> Value:
    """A missing child counts as black."""
    b, answer = node.b, node.b.local(I1)
    b.store(zero(I1), answer)
    with b.when(node.exists):
        b.store(b.compare("eq", _colour(node), RED), answer)
    return b.load(I1, answer)


def _outermost(start: Node, side: int) -> Node:
    at = Cursor(start)
    with start.b.forever() as done:
        start.b.leave_if(at.node[side].is_null, done)
        at.node = at.node[side]
    return at.node


def _replace(header: Node, old: Node, new: Node) -> None:
    """Hang `new`, which may be missing, where `old` hangs."""
    b, parent = header.b, old[PARENT]
    for is_root in either(b, parent.same(header)):
        if is_root:
            header[PARENT] = new
        else:
            for side, _ in _sides(b, parent[LEFT].same(old)):
                parent[side] = new
    with b.when(new.exists):
        new[PARENT] = parent


def _adopt(parent: Node, side: int, child: Node) -> None:
    parent[side] = child
    with parent.b.when(child.exists):
        child[PARENT] = parent


def _rotate(header: Node, node: Node, down: int, up: int) -> None:
    """Move `node` down to one side. Its child on the other takes its place."""
    child = node[up]
    _replace(header, node, child)
    _adopt(node, up, child[down])
    child[down], node[PARENT] = node, child


def _neighbour(start: Node, ahead: int, behind: int) -> Value:
    b = start.b
    with b.when(start[ahead].exists):
        b.ret(_outermost(start[ahead], behind).address)
    at = Cursor(start)
    with b.forever() as done:
        node, parent = at.node, at.node[PARENT]
        at.node = parent
        # Above the root there is only the header.
        b.leave_if(b.binary("or", parent[ahead].differs(node), parent[PARENT].same(node)), done)
    return at.node.address


def _increment(b: Builder, original: Original, node: Value) -> Value:
    return _neighbour(Node(b, node), RIGHT, LEFT)


def _decrement(b: Builder, original: Original, address: Value) -> Value:
    node = Node(b, address)
    with b.when(_is_red(node)), b.when(node[PARENT][PARENT].same(node)):
        b.ret(node[RIGHT].address)
    return _neighbour(node, LEFT, RIGHT)


def _insert(b: Builder, original: Original, goes_left: Value, *addresses: Value) -> None:
    new, above, header = (Node(b, address) for address in addresses)
    new[LEFT] = new[RIGHT] = Node(b, zero(PTR))
    new[PARENT] = above
    with b.when(above.same(header)):
        header[PARENT] = header[LEFT] = header[RIGHT] = new
        _paint(new, BLACK)
        b.ret()
    _paint(new, RED)
    for side, _ in _sides(b, goes_left):
        above[side] = new
        with b.when(header[side].same(above)):
            header[side] = new
    _mend_double_red(header, Cursor(new))
    _paint(header[PARENT], BLACK)


def _mend_double_red(header: Node, at: Cursor) -> None:
    b = header.b
    with b.forever() as done:
        node, parent = at.node, at.node[PARENT]
        b.leave_if(b.binary("or", parent.same(header), b.compare("eq", _colour(parent), BLACK)), done)
        grandparent = parent[PARENT]
        _paint(grandparent, RED)
        for near, far in _sides(b, grandparent[LEFT].same(parent)):
            with unless(b, _is_red(grandparent[far])):
                with b.when(parent[far].same(node)):
                    _rotate(header, parent, near, far)
                _paint(grandparent[near], BLACK)
                _rotate(header, grandparent, far, near)
                b.jump(done)
        _paint(grandparent[LEFT], BLACK)
        _paint(grandparent[RIGHT], BLACK)
        at.node = grandparent


def _erase(b: Builder, original: Original, *addresses: Value) -> Value:
    old, header = (Node(b, address) for address in addresses)
    # What leaves its place has at most one child: the node itself, or else its successor.
    leaving = Cursor(old)
    with b.when(b.binary("and", old[LEFT].exists, old[RIGHT].exists)):
        leaving.node = _outermost(old[RIGHT], LEFT)
    moved = leaving.node
    child = Node(b, b.select(moved[LEFT].exists, moved[LEFT].address, moved[RIGHT].address))
    parent, lost = Cursor(moved[PARENT]), _colour(moved)
    _replace(header, moved, child)
    with b.when(moved.differs(old)):
        _replace(header, old, moved)
        for side in (LEFT, RIGHT):
            _adopt(moved, side, old[side])
        _paint(moved, _colour(old))
        with b.when(parent.node.same(old)):
            parent.node = moved
    for side in (LEFT, RIGHT):
        with b.when(header[side].same(old)):
            # The only child of a node is a leaf.
            header[side] = Node(b, b.select(child.exists, child.address, parent.node.address))
    with b.when(b.compare("eq", lost, BLACK)):
        _mend_short_path(header, Cursor(child), parent)
    return old.address


def _mend_short_path(header: Node, at: Cursor, above: Cursor) -> None:
    """The paths through one node, which may be missing, have one black node too few."""
    b = header.b
    with b.forever() as done:
        node, parent = at.node, above.node
        b.leave_if(b.binary("or", parent.same(header), _is_red(node)), done)
        for near, far in _sides(b, parent[LEFT].same(node)):
            with b.when(_is_red(parent[far])):
                _paint(parent[far], BLACK)
                _paint(parent, RED)
                _rotate(header, parent, near, far)
            sibling = parent[far]
            with b.when(b.binary("or", _is_red(sibling[near]), _is_red(sibling[far]))):
                with unless(b, _is_red(sibling[far])):
                    _rotate(header, sibling, far, near)
                _paint(parent[far], _colour(parent))
                _paint(parent[far][far], BLACK)
                _paint(parent, BLACK)
                _rotate(header, parent, near, far)
                b.jump(done)
            _paint(sibling, RED)
        at.node, above.node = parent, parent[PARENT]
    with b.when(_is_red(at.node)):
        _paint(at.node, BLACK)


MODELS: dict[str, Model] = {
    "_ZSt18_Rb_tree_incrementPK?St18_Rb_tree_node_base": _increment,
    "_ZSt18_Rb_tree_decrementPK?St18_Rb_tree_node_base": _decrement,
    "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_": _insert,
    "_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_": _erase,
}
