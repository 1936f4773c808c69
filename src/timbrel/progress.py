"""How long jobs report progress without knowing who is watching."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Iterable[Item], description: str, total: int) -> Iterable[Item]: ...


def silently(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    return items
