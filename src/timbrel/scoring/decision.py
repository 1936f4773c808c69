"""The answer to "is this who they claim to be?" or "who is this?"."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from timbrel.errors import InvalidArgumentError
from timbrel.scoring.scorer import Scores

DEFAULT_FAR = 0.01


def check_far(far: float) -> None:
    if not isinstance(far, int | float) or not 1e-12 <= far <= 0.5:
        raise InvalidArgumentError(
            f"the false-accept rate must be from 1e-12 to 0.5 (1% is 0.01), got {far!r}"
        )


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


def decide(
    undecided: Decision, names: Sequence[str], scores: Scores, rate: float, top: int | None
) -> Decision:
    """Fill in a decision from one probe's scores. A reason already given keeps it inconclusive."""
    ratios = scores.score[0]
    count = min(top or 1, len(names))
    ranked = sorted(
        np.argpartition(-ratios, count - 1)[:count], key=lambda i: (-ratios[i], names[i])
    )
    best = ranked[0]
    score, threshold = float(ratios[best]), float(scores.threshold[0, best, 0])
    candidates = tuple(Candidate(names[i], float(ratios[i])) for i in ranked) if top else None
    scored = replace(undecided, score=score, candidates=candidates)
    if scored.reason:
        return scored
    if threshold == np.inf:
        reason = "the system is not calibrated for such recordings: run timbrel calibrate"
        return replace(scored, reason=reason)
    scored = replace(
        scored, threshold=threshold, extrapolated=bool(rate < scores.lowest_rate[0, best])
    )
    if score > threshold:
        return replace(scored, decision="accept", speaker=names[best])
    whose = "any enrolled speaker" if top else "the claimed speaker"
    return replace(scored, decision="reject", reason=f"not close enough to {whose}")
