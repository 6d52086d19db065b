"""Unification of pointers, to learn which accesses touch bytes of the same shape.

A region is memory of one layout: a struct, or an array of them whose offsets are taken modulo its
stride. A slot is a word, in a region or in a value, that may hold a pointer into a region.
"""

from math import gcd


class Region:
    def __init__(self) -> None:
        self.parent: Region | None = None
        self.shift = 0
        """Where this region starts in its parent."""
        self.stride = 0
        self.slots: dict[int, Slot] = {}


Place = tuple[Region, int]


class Slot:
    def __init__(self) -> None:
        self.parent: Slot | None = None
        self.target: Place | None = None

    def find(self) -> "Slot":
        root = self
        while root.parent:
            root.parent, root = root.parent.parent or root.parent, root.parent
        return root

    @property
    def is_pointer(self) -> bool:
        return self.find().target is not None

    @property
    def place(self) -> Place:
        """Where it points. Asking makes it a pointer."""
        root = self.find()
        root.target = resolve(root.target) if root.target else (Region(), 0)
        return root.target


def resolve(place: Place, further: int = 0) -> Place:
    region, offset = place[0], place[1] + further
    while region.parent:
        region, offset = region.parent, offset + region.shift
    return region, offset % region.stride if region.stride else offset


def slot_at(place: Place, further: int = 0) -> Slot:
    region, offset = resolve(place, further)
    if offset not in region.slots:
        region.slots[offset] = Slot()
    return region.slots[offset]


class Unifier:
    def __init__(self) -> None:
        self.changes = 0
        self._pending: list[tuple[Slot, Slot]] = []

    def slots(self, first: Slot, second: Slot) -> None:
        self._pending.append((first, second))
        self._settle()

    def places(self, first: Place, second: Place) -> None:
        self._join(first, second)
        self._settle()

    def point(self, slot: Slot, place: Place) -> None:
        if slot.is_pointer:
            self.places(slot.place, place)
        else:
            slot.find().target = place
            self.changes += 1

    def fold(self, place: Place, stride: int) -> None:
        """Record that offsets which differ by `stride` cannot be told apart."""
        self._fold(resolve(place)[0], stride)
        self._settle()

    def _settle(self) -> None:
        while self._pending:
            kept, merged = (slot.find() for slot in self._pending.pop())
            if kept is not merged:
                self.changes += 1
                merged.parent = kept
                if kept.target and merged.target:
                    self._join(kept.target, merged.target)
                kept.target = kept.target or merged.target

    def _join(self, first: Place, second: Place) -> None:
        (kept, offset), (merged, other) = sorted(
            map(resolve, (first, second)), key=lambda p: -len(p[0].slots)
        )
        if kept is merged:
            self._fold(kept, offset - other)
            return
        self.changes += 1
        merged.parent, merged.shift = kept, offset - other
        self._fold(kept, merged.stride)
        self._rehome(merged)

    def _fold(self, region: Region, stride: int) -> None:
        if gcd(region.stride, stride) != region.stride:
            self.changes += 1
            region.stride = gcd(region.stride, stride)
            self._rehome(region)

    def _rehome(self, region: Region) -> None:
        slots, region.slots = region.slots, {}
        for old, slot in slots.items():
            home, offset = resolve((region, old))
            self._pending.append((home.slots.setdefault(offset, slot), slot))
