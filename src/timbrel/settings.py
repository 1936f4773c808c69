"""Defaults and checks for what users set. The commands import it, so it imports nothing slow."""

from collections.abc import Collection

from timbrel.errors import InvalidArgumentError

DEFAULT_FAR = 0.01
TIMELINE_FAR = 0.1  # a timeline grants nothing, and a missing name is as wrong as a false one


def check_far(far: float) -> None:
    if not isinstance(far, int | float) or not 1e-12 <= far <= 0.5:
        raise InvalidArgumentError(
            f"the false-accept rate must be from 1e-12 to 0.5 (1% is 0.01), got {far!r}"
        )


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
