"""Type trees: what a value holds, and what its pointers lead to, in Enzyme's notation.

A path's first index is a byte offset in the value, and each further one is a byte offset after a
dereference. -1 stands for every offset. `{[-1]:Pointer, [-1,0]:Float@double}` points to a double.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum

from enzympy.diagnostics import EnzympyError, ErrorKind

Path = tuple[int, ...]
EVERY = -1
MAX_DEPTH, MAX_OFFSET = 6, 500

_ENTRY = re.compile(r"\[(-?\d{1,18}(?:,-?\d{1,18})*)?\]:([\w@]+)", re.ASCII)
_TREE = re.compile(rf"\{{(?:{_ENTRY.pattern}(?:, ?{_ENTRY.pattern})*)?\}}", re.ASCII)
_NODE = re.compile(r'!\{!"([^"]*)"((?:, i32 -?\d+, !\d+)*)\}')


class TypeConflict(EnzympyError):
    """Two facts about the same bytes contradict each other."""

    kind = ErrorKind.TYPE_CONFLICT


class Kind(Enum):
    """The lattice: `UNKNOWN` is its bottom and `ANYTHING` its top, and the others are unrelated."""

    UNKNOWN = "Unknown"
    INTEGER = "Integer"
    POINTER = "Pointer"
    HALF = "Float@half"
    BFLOAT = "Float@bf16"
    FLOAT = "Float@float"
    DOUBLE = "Float@double"
    FP80 = "Float@fp80"
    FP128 = "Float@fp128"
    PPC128 = "Float@ppc128"
    ANYTHING = "Anything"

    @classmethod
    def parse(cls, text: str) -> "Kind":
        try:
            return cls(text)
        except ValueError:
            known = ", ".join(kind.value for kind in cls)
            raise EnzympyError(f"`{text}` is not a type", hint=f"use one of {known}") from None

    @property
    def stride(self) -> int:
        """Floats and pointers are recorded at their first byte, and the rest at every byte."""
        return _STRIDES.get(self, 1)

    def join(self, other: "Kind", pointer_is_integer: bool = False) -> "Kind":
        if self is Kind.UNKNOWN or other is Kind.ANYTHING:
            return other
        if self in (other, Kind.ANYTHING) or other is Kind.UNKNOWN:
            return self
        if pointer_is_integer and {self, other} == {Kind.INTEGER, Kind.POINTER}:
            return self
        raise TypeConflict(f"the same bytes are both {self.value} and {other.value}", hint="drop one of them")

    def meet(self, other: "Kind") -> "Kind":
        if self is Kind.ANYTHING:
            return other
        return self if other in (self, Kind.ANYTHING) else Kind.UNKNOWN


_STRIDES = {
    **dict.fromkeys([Kind.HALF, Kind.BFLOAT], 2),
    Kind.FLOAT: 4,
    **dict.fromkeys([Kind.DOUBLE, Kind.POINTER], 8),
    **dict.fromkeys([Kind.FP80, Kind.FP128, Kind.PPC128], 16),
}


def _covers(general: Path, path: Path) -> bool:
    return len(general) == len(path) and all(g in (EVERY, p) for g, p in zip(general, path, strict=True))


def _overlap(first: Path, second: Path) -> bool:
    """Whether they can name the same bytes, as far as the shorter one goes."""
    return all(a == b or EVERY in (a, b) for a, b in zip(first, second, strict=False))


class TypeTree:
    def __init__(self, entries: Mapping[Path, Kind] | Iterable[tuple[Path, Kind]] = ()) -> None:
        self._entries: dict[Path, Kind] = {}
        for path, kind in entries.items() if isinstance(entries, Mapping) else entries:
            self.insert(path, kind)

    @classmethod
    def of(cls, entries: Iterable[tuple[Path, Kind]]) -> "TypeTree":
        """From entries that are known to be in normal form, which saves comparing all pairs."""
        tree = cls()
        tree._entries = dict(entries)
        return tree

    def __iter__(self) -> Iterator[tuple[Path, Kind]]:
        return ((path, self._entries[path]) for path in sorted(self._entries))

    def __len__(self) -> int:
        return len(self._entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TypeTree) and self._entries == other._entries

    def __getitem__(self, path: Path) -> Kind:
        matches = {kind for general, kind in self._entries.items() if _covers(general, path)}
        return Kind.ANYTHING if Kind.ANYTHING in matches else self._entries.get(path) or _any_of(matches)

    # Text and metadata

    def __repr__(self) -> str:
        return "{" + ", ".join(f"[{','.join(map(str, path))}]:{kind.value}" for path, kind in self) + "}"

    @classmethod
    def parse(cls, text: str) -> "TypeTree":
        if not _TREE.fullmatch(text.strip()):
            raise EnzympyError(
                f"`{text}` is not a type tree", hint="write it like {[-1]:Pointer, [-1,0]:Integer}"
            )
        return cls(
            (tuple(map(int, filter(None, path.split(",")))), Kind.parse(kind))
            for path, kind in _ENTRY.findall(text)
        )

    def to_metadata(self, add_node: Callable[[str], str]) -> str:
        """The name of a node `!{!"<type>", i32 offset, !subtree, ...}`. `add_node` names a node's text."""
        members = (
            f", i32 {index}, {child.to_metadata(add_node)}" for index, child in self._children().items()
        )
        return add_node(f'!{{!"{self[()].value}"{"".join(members)}}}')

    @classmethod
    def from_metadata(cls, name: str, nodes: Mapping[str, str], depth: int = MAX_DEPTH) -> "TypeTree":
        node = _NODE.fullmatch(nodes.get(name, "").removeprefix("distinct "))
        if not node:
            raise EnzympyError(
                f"{name} is not a type tree", hint='write !{!"<type>", i32 offset, !subtree, ...}'
            )
        tree = cls([((), Kind.parse(node[1]))])
        for index, child in re.findall(r"i32 (-?\d+), (!\d+)", node[2]) if depth else ():
            tree.merge(cls.from_metadata(child, nodes, depth - 1).only(int(index)))
        return tree

    def _children(self) -> dict[int, "TypeTree"]:
        children: dict[int, TypeTree] = {}
        for path, kind in self:
            if path:
                children.setdefault(path[0], TypeTree())._entries[path[1:]] = kind
        return children

    # Changes in place, which report whether there was anything new

    def insert(self, path: Path, kind: Kind, pointer_is_integer: bool = False) -> bool:
        if min(path, default=0) < EVERY:
            raise EnzympyError(f"{min(path)} is not an offset", hint="use -1 for every offset")
        if kind is Kind.UNKNOWN or len(path) > MAX_DEPTH or self._is_too_far(path):
            return False
        for other, known in self._entries.items():
            if len(other) == len(path) and _overlap(other, path):
                known.join(kind, pointer_is_integer)
            elif other and path and _overlap(other, path):  # Only pointers have children.
                (known if len(other) < len(path) else kind).join(Kind.POINTER, pointer_is_integer)
        if self[path].join(kind, pointer_is_integer) is self[path]:
            return False
        self._entries = {
            other: known
            for other, known in self._entries.items()
            if not (_covers(path, other) and kind in (known, Kind.ANYTHING))
        } | {path: kind}
        for other in [other for other in self._entries if self._is_too_far(other)]:
            del self._entries[other]
        return True

    def _is_too_far(self, path: Path) -> bool:
        """Offsets above the limit are dropped, except the smallest at each depth."""
        return any(
            index > MAX_OFFSET and any(0 <= other[depth] < index for other in self._entries if other[depth:])
            for depth, index in enumerate(path)
        )

    def merge(self, other: "TypeTree", pointer_is_integer: bool = False) -> bool:
        changes = [self.insert(path, kind, pointer_is_integer) for path, kind in other]
        return any(changes)

    # New trees

    def only(self, index: int) -> "TypeTree":
        return TypeTree(((index, *path), kind) for path, kind in self)

    def data0(self) -> "TypeTree":
        """What is at offset 0."""
        return TypeTree((path[1:], kind) for path, kind in self if path[:1] in ((0,), (EVERY,)))

    def inner0(self) -> Kind:
        return self[0,]

    def lookup(self, size: int) -> "TypeTree":
        """The tree of a load of `size` bytes through this pointer."""
        return TypeTree(entry for entry in self.data0() if entry[0] and entry[0][0] < size).canonical(size)

    def shifted(self, offset: int, size: int, add: int = 0) -> "TypeTree":
        """The `size` bytes at `offset`, moved to `add`. A size of -1 has no end."""
        moved = TypeTree()
        for path, kind in self:
            if not path:
                continue
            if path[0] != EVERY:
                inside = offset <= path[0] and (size == EVERY or path[0] < offset + size)
                starts: Iterable[int] = [path[0] - offset + add] * inside
            elif size == EVERY:
                starts = [add or EVERY]
            else:
                stride = self._stride(path)
                starts = range(add + -offset % stride, add + min(size, MAX_OFFSET + stride), stride)
            for start in starts:
                moved.insert((start, *path[1:]), kind)
        return moved

    def _stride(self, path: Path) -> int:
        return (Kind.POINTER if path[1:] else self._entries[path]).stride

    def canonical(self, size: int) -> "TypeTree":
        """Entries of one type that tile all `size` bytes become one entry for every offset."""
        result = TypeTree.of(self)
        for path, kind in self:
            if path[:1] == (0,):
                tiles = ((start, *path[1:]) for start in range(0, size, self._stride(path)))
                inside = all(other[0] < size for other in self._entries if other)
                aligned = all(
                    other[0] % self._stride(path) == 0 for other in self._entries if other[:1] > (0,)
                )
                if inside and aligned and all(self._entries.get(tile) is kind for tile in tiles):
                    result.insert((EVERY, *path[1:]), kind)
        return result

    def cleared(self, start: int, end: int, size: int) -> "TypeTree":
        """Without the bytes from `start` up to `end`, and those from `size` on."""
        return TypeTree(entry for entry in self.shifted(0, size) if not start <= entry[0][0] < end)

    def without_anything(self) -> "TypeTree":
        return TypeTree.of(entry for entry in self if entry[1] is not Kind.ANYTHING)


def _any_of(kinds: set[Kind]) -> Kind:
    """They differ only where pointers and integers were allowed to coexist."""
    return Kind.POINTER if Kind.POINTER in kinds else next(iter(kinds), Kind.UNKNOWN)
