"""Minimum cut of a directed graph, by Dinic's algorithm."""

from collections.abc import Hashable

INFINITE = 1 << 200
SOURCE, SINK = "source", "sink"


class Network:
    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {SOURCE: 0, SINK: 1}
        self._outgoing: list[list[int]] = [[], []]
        # Edge e and its residual twin e ^ 1 are adjacent.
        self._head: list[int] = []
        self._capacity: list[int] = []

    def _number(self, node: Hashable) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self._outgoing)
            self._outgoing.append([])
        return self._numbers[node]

    def connect(self, tail: Hashable, head: Hashable, capacity: int = INFINITE) -> None:
        for start, end, room in ((tail, head, capacity), (head, tail, 0)):
            self._outgoing[self._number(start)].append(len(self._head))
            self._head.append(self._number(end))
            self._capacity.append(room)

    def source_side(self) -> set[Hashable]:
        """The nodes that the cheapest cut leaves with the source."""
        while (level := self._levels())[1]:
            self._saturate(level)
        return {node for node, number in self._numbers.items() if level[number]}

    def _levels(self) -> list[int]:
        level, queue = [1] + [0] * (len(self._outgoing) - 1), [0]
        for node in queue:
            for edge in self._outgoing[node]:
                if self._capacity[edge] and not level[head := self._head[edge]]:
                    level[head] = level[node] + 1
                    queue.append(head)
        return level

    def _saturate(self, level: list[int]) -> None:
        head, capacity = self._head, self._capacity
        untried = [edges.copy() for edges in self._outgoing]
        path: list[int] = []
        while untried[0]:
            node = head[path[-1]] if path else 0
            if node == 1:
                amount = min(capacity[edge] for edge in path)
                for edge in path:
                    capacity[edge] -= amount
                    capacity[edge ^ 1] += amount
                path.clear()
            elif not untried[node]:
                untried[head[path.pop() ^ 1]].pop()
            elif capacity[edge := untried[node][-1]] and level[head[edge]] == level[node] + 1:
                path.append(edge)
            else:
                untried[node].pop()
