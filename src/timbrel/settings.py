"""Checks for the settings of front ends and methods."""

from __future__ import annotations

from collections.abc import Collection

from timbrel.errors import InvalidArgumentError


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Whole-number bounds ask for a whole number."""
    whole = isinstance(low, int)
    if not isinstance(value, int if whole else int | float) or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        raise InvalidArgumentError(f"{name} must be {kind} from {low:g} to {high:g}, got {value!r}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice).lower() for choice in choices)
        raise InvalidArgumentError(f"{name} must be one of {listed}, got {value!r}")
