"""The figures that are reported of a set of scored trials."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Floats
from timbrel.errors import CorpusError
from timbrel.evaluation.bootstrap import Estimate, Resampler
from timbrel.evaluation.metrics import TARGET_PRIOR, Roc, bayes_threshold, dcf, log_loss
from timbrel.evaluation.trials import Scored
from timbrel.scoring.closed_set import against_best_other


class Figure(NamedTuple):
    title: str
    is_rate: bool = True


FIGURES = {
    "open_set_eer": Figure("Open-set EER"),
    "closed_set_eer": Figure("Closed-set EER"),
    "identified": Figure("Identification rate"),
    "identified_top_k": Figure("  within the top {top}"),
    "min_dcf": Figure("Minimum DCF (prior {prior:g})", is_rate=False),
    "actual_dcf": Figure("Actual DCF", is_rate=False),
    "cllr": Figure("Cllr", is_rate=False),
    "min_cllr": Figure("Minimum Cllr", is_rate=False),
    "false_accepts": Figure("False accepts (stated {far:g})"),
    "false_rejects": Figure("True claims not accepted"),
    "stranger_false_accepts": Figure("Strangers' false accepts"),
    "strangers_named": Figure("Strangers given a name"),
    "inconclusive": Figure("Inconclusive probes"),
    "raw_open_set_eer": Figure("Raw open-set EER"),
    "raw_closed_set_eer": Figure("Raw closed-set EER"),
    "raw_identified": Figure("Raw identification rate"),
}


def shown(key: str, estimate: Estimate, sign: str = "") -> str:
    scale, digits, unit = (100, 2, "%") if FIGURES[key].is_rate else (1, 3, "")
    value, low, high = (
        f"{x * scale:{sign}.{digits}f}" for x in (estimate.value, *estimate.interval)
    )
    counts = "" if estimate.total is None else f" {estimate.count}/{estimate.total}"
    return f"{value}{unit} [{low}, {high}]{counts}"


def summarise(scored: Scored, top: int = 5, prior: float = TARGET_PRIOR) -> dict[str, Estimate]:
    """Whichever of FIGURES these trials allow. Strangers count only in their own figures."""
    summary = _Summary(scored)
    figures = {**dict(summary.detection(prior)), **dict(summary.ranking(scored.score, top))}
    figures.update(summary.decisions())
    if scored.raw is not None and not np.array_equal(scored.raw, scored.score):
        figures["raw_open_set_eer"] = summary.eer(scored.raw)
        figures.update((f"raw_{key}", value) for key, value in summary.ranking(scored.raw, top))
    return {key: figures[key] for key in FIGURES if key in figures}


class _Summary:
    def __init__(self, scored: Scored) -> None:
        self.scored, self.design = scored, scored.design
        design = scored.design
        self.target, self.impostor = design.target, design.impostor
        if not self.target.any() or not self.impostor.any():
            missing = "impostor" if self.target.any() else "target"
            raise CorpusError(f"there are no {missing} trials, so nothing can be measured")
        self.resampler = Resampler(
            design.model_speaker[design.model], design.probe_speaker[design.probe]
        )

    def eer(self, scores: Floats) -> Estimate:
        return self.resampler.of_roc(scores, self.target, self.impostor)(Roc.eer)

    def detection(self, prior: float) -> Iterator[tuple[str, Estimate]]:
        scores, mean = self.scored.score, self.resampler.mean
        of_roc = self.resampler.of_roc(scores, self.target, self.impostor)
        yield "open_set_eer", of_roc(Roc.eer)
        yield "min_dcf", of_roc(lambda roc: roc.min_dcf(prior))
        yield "min_cllr", of_roc(Roc.min_cllr)
        if self.scored.is_ratio:
            passed = scores >= bayes_threshold(prior)
            misses, false_accepts = mean(~passed, self.target), mean(passed, self.impostor)
            yield "actual_dcf", Estimate(dcf(misses.values, false_accepts.values, prior))
            bits = log_loss(np.where(self.target, scores, -scores))
            yield (
                "cllr",
                Estimate((mean(bits, self.target).values + mean(bits, self.impostor).values) / 2),
            )

    def ranking(self, scores: Floats, top: int) -> Iterator[tuple[str, Estimate]]:
        grid = self.design.grid
        if grid is None or grid.shape[1] < 2:
            return
        closed = np.empty(len(scores))
        closed[grid] = against_best_other(scores[grid])
        yield "closed_set_eer", self.eer(closed)
        own = np.where(self.target[grid], scores[grid], -np.inf).max(axis=1, keepdims=True)
        rank = (scores[grid] >= own).sum(axis=1)[self.design.probe]  # a tie counts against
        yield "identified", self.resampler.mean(rank <= 1, self.target)
        if 1 < top < grid.shape[1]:
            yield "identified_top_k", self.resampler.mean(rank <= top, self.target)

    def decisions(self) -> Iterator[tuple[str, Estimate]]:
        scored, design, mean = self.scored, self.design, self.resampler.mean
        if scored.accepted is not None:
            yield "false_accepts", mean(scored.accepted, self.impostor)
            yield "false_rejects", mean(~scored.accepted, self.target)
            if design.stranger.any():
                yield "stranger_false_accepts", mean(scored.accepted, design.stranger)
        if scored.named is not None and design.stranger.any():
            named = np.bincount(design.probe, scored.named) > 0
            # A figure of probes, not of trials: only the speaking side is resampled.
            strangers = np.bincount(design.probe, design.stranger) > 0
            by_probe = Resampler(design.probe_speaker, design.probe_speaker)
            yield "strangers_named", by_probe.mean(named, strangers)
        if scored.inconclusive is not None and scored.inconclusive.any():
            by_probe = Resampler(design.probe_speaker, design.probe_speaker)
            undecided = np.bincount(design.probe, scored.inconclusive) > 0
            yield "inconclusive", by_probe.mean(undecided, np.ones(len(undecided), bool))
