"""Linked structures, written as in a language with pointers."""

from enzympy.ir.builder import Builder
from enzympy.ir.types import PTR
from enzympy.ir.values import Value
from enzympy.runtime import helpers


class Node:
    """`node[offset]` is the node that a link leads to. Offsets are constants, which keeps fields apart."""

    def __init__(self, b: Builder, address: Value) -> None:
        self.b, self.address = b, address

    def __getitem__(self, offset: int) -> "Node":
        return Node(self.b, self.b.load(PTR, self.b.index(self.address, offset)))

    def __setitem__(self, offset: int, other: "Node") -> None:
        self.b.store(other.address, self.b.index(self.address, offset))

    def same(self, other: "Node") -> Value:
        return self.b.compare("eq", self.address, other.address)

    def differs(self, other: "Node") -> Value:
        return self.b.compare("ne", self.address, other.address)

    @property
    def exists(self) -> Value:
        return helpers.is_set(self.b, self.address)

    @property
    def is_null(self) -> Value:
        return helpers.is_null(self.b, self.address)


class Cursor:
    """A variable that holds a node."""

    def __init__(self, start: Node) -> None:
        self._slot = Node(start.b, start.b.local(PTR))
        self.node = start

    @property
    def node(self) -> Node:
        return self._slot[0]

    @node.setter
    def node(self, node: Node) -> None:
        self._slot[0] = node
