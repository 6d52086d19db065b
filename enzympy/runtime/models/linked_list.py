"""The links of libstdc++'s `std::list`: a ring of nodes, of which one is the list's header."""

from enzympy.ir.builder import Builder
from enzympy.ir.values import Value
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models.branches import either
from enzympy.runtime.models.nodes import Cursor, Node

NEXT, PREVIOUS = 0, 8


def _link(first: Node, second: Node) -> None:
    first[NEXT], second[PREVIOUS] = second, first


def _hook(b: Builder, original: Original, new: Value, position: Value) -> None:
    node, following = Node(b, new), Node(b, position)
    _link(following[PREVIOUS], node)
    _link(node, following)


def _unhook(b: Builder, original: Original, old: Value) -> None:
    node = Node(b, old)
    _link(node[PREVIOUS], node[NEXT])


def _transfer(b: Builder, original: Original, position: Value, start: Value, stop: Value) -> None:
    """Move the nodes from `start` up to `stop` in front of `position`."""
    following, first, end = (Node(b, address) for address in (position, start, stop))
    with b.when(following.differs(end)):
        last = end[PREVIOUS]
        _link(first[PREVIOUS], end)
        _link(following[PREVIOUS], first)
        _link(last, following)


def _swap(b: Builder, original: Original, one: Value, other: Value) -> None:
    headers = Node(b, one), Node(b, other)
    contents = [(header, header[NEXT], header[PREVIOUS]) for header in headers]
    for (old, first, last), new in zip(contents, reversed(headers), strict=True):
        for is_empty in either(b, first.same(old)):
            _link(new, new if is_empty else first)
            _link(new if is_empty else last, new)


def _reverse(b: Builder, original: Original, header: Value) -> None:
    at = Cursor(Node(b, header))
    with b.forever() as done:
        node = at.node
        node[NEXT], node[PREVIOUS] = node[PREVIOUS], (following := node[NEXT])
        at.node = following
        b.leave_if(following.same(Node(b, header)), done)


_NODE = "_ZNSt8__detail15_List_node_base"
MODELS: dict[str, Model] = {
    _NODE + "7_M_hookEPS0_": _hook,
    _NODE + "9_M_unhookEv": _unhook,
    _NODE + "11_M_transferEPS0_S1_": _transfer,
    _NODE + "4swapERS0_S1_": _swap,
    _NODE + "10_M_reverseEv": _reverse,
}
