"""One worklist solver for every analysis whose facts are sets, kept as the bits of an int."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator

Transfer = Callable[[int], int]
EVERYTHING = -1


class Flow:
    def __init__(self) -> None:
        self._facts: dict[Hashable, int] = {}
        self._edges: dict[Hashable, list[tuple[Hashable, Transfer | None]]] = defaultdict(list)
        self._pending: deque[Hashable] = deque()
        self._queued: set[Hashable] = set()

    def __getitem__(self, node: Hashable) -> int:
        if self._pending:
            self._solve()
        return self._facts.get(node, 0)

    def add(self, node: Hashable, facts: int) -> None:
        old = self._facts.get(node, 0)
        if facts & ~old:
            self._facts[node] = old | facts
            if node not in self._queued:
                self._queued.add(node)
                self._pending.append(node)

    def connect(self, source: Hashable, target: Hashable, transfer: Transfer | None = None) -> None:
        """Let facts flow from `source` to `target`, through a monotonic function if one is given."""
        self._edges[source].append((target, transfer))
        if facts := self._facts.get(source):
            self.add(target, transfer(facts) if transfer else facts)

    def _solve(self) -> None:
        while self._pending:
            node = self._pending.popleft()
            self._queued.remove(node)
            facts = self._facts[node]
            for target, transfer in self._edges.get(node, ()):
                self.add(target, transfer(facts) if transfer else facts)


def whenever(test: int, result: int) -> Transfer:
    """Yields `result` once any fact of `test` holds."""
    return lambda facts: result if facts & test else 0


def members(mask: int) -> Iterator[int]:
    """The numbers of the bits that are set."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
