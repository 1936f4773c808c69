"""The answer to "is this who they claim to be?" or "who is this?"."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.features.quality import Quality

# A poor recording that fails to match says little, unless the odds are 10 to 1 against.
CLEARLY_AGAINST = -2.3


@dataclass(frozen=True)
class Candidate:
    speaker: str
    score: float


@dataclass(frozen=True)
class Decision:
    """True only when accepted."""

    audio: str
    decision: Literal["accept", "reject", "inconclusive"]
    speech_seconds: float
    speaker: str | None = None  # the accepted name
    score: float | None = None  # natural-log likelihood ratio
    threshold: float | None = None
    reason: str | None = None
    extrapolated: bool = False  # the threshold is for a lower rate than any that was measured
    candidates: tuple[Candidate, ...] | None = None  # from identify, best first

    def __bool__(self) -> bool:
        return self.decision == "accept"

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        candidates = fields.pop("candidates")
        return fields if candidates is None else {**fields, "candidates": list(candidates)}


class Verdicts(NamedTuple):
    """How trials ended, at one rate of false accepts. Each is (probes, speakers), or one row."""

    raw: Floats
    normalised: Floats
    score: Floats
    threshold: Floats
    extrapolated: Flags
    seconds: Floats  # of the speech that the score rests on
    across_bands: Flags
    other_voice: Flags  # the score passed, but later speech seems to be someone else's


def decide(
    undecided: Decision, names: Sequence[str], row: Verdicts, quality: Quality, top: int | None
) -> Decision:
    """Fill in a decision from one probe's verdicts. A reason already given keeps it undecided."""
    count = min(top or 1, len(row.score))
    ranked = sorted(
        np.argpartition(-row.score, count - 1)[:count], key=lambda i: (-row.score[i], names[i])
    )
    best = ranked[0]
    score, threshold = float(row.score[best]), float(row.threshold[best])
    candidates = tuple(Candidate(names[i], float(row.score[i])) for i in ranked) if top else None
    seconds = round(float(row.seconds[best]), 2)
    scored = replace(undecided, score=score, candidates=candidates, speech_seconds=seconds)
    if scored.reason:
        return scored
    if threshold == np.inf:
        reason = "the system is not calibrated for such recordings: run timbrel calibrate"
        return replace(scored, reason=reason)
    if row.other_voice[best]:
        return replace(
            scored, reason=f"it begins with {names[best]}'s voice, but the speaker changes"
        )
    scored = replace(scored, threshold=threshold, extrapolated=bool(row.extrapolated[best]))
    if score > threshold:
        return replace(scored, decision="accept", speaker=names[best])
    impairment = (
        "its bandwidth is not the enrolment's" if row.across_bands[best] else quality.impairment
    )
    if impairment and score > CLEARLY_AGAINST:
        return replace(scored, reason=f"too little evidence either way: {impairment}")
    whose = "any enrolled speaker" if top else "the claimed speaker"
    return replace(scored, decision="reject", reason=f"not close enough to {whose}")
