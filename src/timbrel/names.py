"""Speakers' names."""

import unicodedata

from timbrel.errors import InvalidArgumentError

LONGEST_NAME = 200


def speaker_name(name: str) -> str:
    """The one spelling under which a name is kept: composed, and without spaces round it."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"a speaker's name must be text, got {type(name).__name__}")
    name = unicodedata.normalize("NFC", name[: 4 * LONGEST_NAME].strip())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InvalidArgumentError(f"a speaker's name must have 1 to {LONGEST_NAME} characters")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise InvalidArgumentError(f"the name {name!a} has a control character or invalid text")
    return name
