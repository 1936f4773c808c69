"""How long jobs report progress without knowing who is watching."""

from collections.abc import Iterable
from typing import Protocol


class Track(Protocol):
    def __call__[Item](
        self, items: Iterable[Item], description: str, total: int
    ) -> Iterable[Item]: ...


def silently[Item](items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    return items
