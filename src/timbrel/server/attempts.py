"""What a checking token is told, and how many tries it gets."""

from typing import Any

from timbrel.scoring.decision import Decision
from timbrel.server.ledger import Ledger
from timbrel.server.refusals import AttemptsError

SCORES = ("score", "threshold", "extrapolated", "candidates")


class Attempts:
    """Of one request or stream. With no `limit`, the caller is trusted with everything.

    A stream holds the false-accept rate until it is accepted, so it is one attempt. That is counted
    at its first look, since a caller can hang up at any time, and forgiven if it ends in an accept.
    """

    def __init__(self, ledger: Ledger, limit: int | None, claimed: str | None) -> None:
        self._ledger, self._limit, self._claimed = ledger, limit, claimed
        self._owing: str | None = None
        self._accepted: str | None = None
        if claimed:
            self._check(claimed)

    def _check(self, name: str) -> None:
        if self._limit is not None:
            number, seconds = self._ledger.failures(name)
            if number - (name == self._owing) >= self._limit:
                raise AttemptsError(f"too many failed attempts: try again in {seconds} s", seconds)

    def told(self, decision: Decision, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields that the caller may see."""
        if self._limit is None:
            return fields
        # Otherwise identify would give any number of tries at one speaker.
        name = decision.candidates[0].speaker if decision.candidates else self._claimed
        if name and decision and name != self._accepted:
            self._check(name)  # again: other attempts may have failed meanwhile
            if name == self._owing:
                self._ledger.forgive(name)
            self._owing = None
        elif name and not decision and decision.score is not None and not self._owing:
            self._check(name)
            self._ledger.add(name)
            self._owing = name
        self._accepted = decision.speaker
        return {key: value for key, value in fields.items() if key not in SCORES}
