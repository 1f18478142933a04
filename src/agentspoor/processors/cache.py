"""Caches bounded in bytes, whose hits cost one dictionary lookup."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

G = TypeVar("G")
K = TypeVar("K")
V = TypeVar("V")

_ENTRY_OVERHEAD = 200


class Memo(dict[K, V], Generic[K, V]):
    """`memo[key]` is `compute(key)`, remembered.

    An LRU would run Python code on every hit. This keeps two generations instead: when the young one is
    full it becomes the old one, and what is used again moves back.
    """

    def __init__(self, compute: Callable[[K], V], weigh: Callable[[K], int], max_bytes: int) -> None:
        super().__init__()
        self._compute = compute
        self._weigh = weigh
        self._generation_bytes = max_bytes // 2
        self._bytes = 0
        self._old: dict[K, V] = {}

    def __missing__(self, key: K) -> V:
        value = self._old.pop(key) if key in self._old else self._compute(key)
        weight = self._weigh(key) + _ENTRY_OVERHEAD
        if weight <= self._generation_bytes:
            if self._bytes + weight > self._generation_bytes:
                self._old = self.copy()
                self.clear()
                self._bytes = 0
            self._bytes += weight
            self[key] = value
        return value


class Recent(OrderedDict[K, tuple[V, int]], Generic[K, V]):
    """For values that change: take one out, and put it back with its weight. The oldest make room."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self._room = max_bytes

    def peek(self, key: K) -> V | None:
        return entry[0] if (entry := self.get(key)) else None

    def take(self, key: K) -> V | None:
        if (entry := self.pop(key, None)) is None:
            return None
        self._room += entry[1] + _ENTRY_OVERHEAD
        return entry[0]

    def put(self, key: K, value: V, weight: int) -> None:
        if key in self:
            self.take(key)
        self[key] = value, weight
        self._room -= weight + _ENTRY_OVERHEAD
        while self._room < 0:
            self.take(next(iter(self)))


class Memos(dict[G, "Shelf[G, V]"], Generic[G, V]):
    """`memos[group][text]` is `compute(group, text)`, remembered in two generations for all groups together.

    A `Memo` with pairs as keys would build, hash and follow a tuple on every hit.
    """

    def __init__(self, compute: Callable[[G, str], V], bytes_per_character: int, max_bytes: int) -> None:
        super().__init__()
        self.compute = compute
        self.bytes_per_character = bytes_per_character
        self.generation_bytes = self.room = max_bytes // 2

    def __missing__(self, group: G) -> "Shelf[G, V]":
        shelf = self[group] = Shelf(self, group, {})
        return shelf

    def grow_old(self) -> None:
        self.room = self.generation_bytes
        for group, shelf in self.items():
            shelf.old = {}
            self[group] = Shelf(self, group, shelf)  # a copy would touch every entry


class Shelf(dict[str, V], Generic[G, V]):
    __slots__ = ("_group", "_memos", "old")

    def __init__(self, memos: Memos[G, V], group: G, old: dict[str, V]) -> None:
        self._memos = memos
        self._group = group
        self.old = old

    def __missing__(self, text: str) -> V:
        memos = self._memos
        value = self.old.pop(text) if text in self.old else memos.compute(self._group, text)
        weight = len(text) * memos.bytes_per_character + 2 * _ENTRY_OVERHEAD
        if weight > memos.room:
            if weight > memos.generation_bytes:
                return value
            memos.grow_old()
        memos.room -= weight
        self[text] = value
        return value
