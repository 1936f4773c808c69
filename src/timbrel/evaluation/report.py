"""An evaluation as a page: figures, DET curves, distributions, calibration and confusions."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit, ndtri

from timbrel.arrays import Floats
from timbrel.evaluation import pages
from timbrel.evaluation.evaluate import Evaluation
from timbrel.evaluation.metrics import Roc, bayes_threshold
from timbrel.evaluation.trials import Scored

DET_TICKS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80])
MOST_CONFUSED = 10


def _kinds(scored: Scored) -> tuple[Floats, Floats]:
    return scored.score[scored.design.target], scored.score[scored.design.impostor]


def _label(scored: Scored) -> str:
    return f" {scored.name}"  # Matplotlib hides a label that starts with an underscore


def _det(systems: Sequence[Scored], figure: Figure) -> None:
    axes = figure.add_subplot()
    for scored in systems:
        roc = Roc.of(*_kinds(scored))
        misses, accepted = roc.curve()
        # The hull is straight between its corners, which is a curve on these axes.
        corners = np.arange(len(misses))
        between = np.linspace(0, corners[-1], 40 * len(corners))
        x, y = (
            ndtri(np.interp(between, corners, rate).clip(1e-7, 1 - 1e-7))
            for rate in (accepted, misses)
        )
        (line,) = axes.plot(x, y, label=f"{_label(scored)}: EER {roc.eer():.2%}")
        axes.plot(*[ndtri(roc.eer())] * 2, "o", color=line.get_color())
    places, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    axes.set(xticks=places, xticklabels=labels, xlim=places[[0, -1]], xlabel="False accepts (%)")
    axes.set(yticks=places, yticklabels=labels, ylim=places[[0, -1]], ylabel="Misses (%)")
    axes.set_aspect("equal")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _distributions(scored: Scored, figure: Figure) -> None:
    axes = figure.add_subplot()
    finite = np.isfinite(scored.score)
    bins = np.histogram_bin_edges(scored.score[finite], 70).tolist()
    design = scored.design
    for name, kind in (
        ("target", design.target),
        ("impostor", design.impostor),
        ("stranger", design.stranger),
    ):
        if (kind & finite).any():
            shares, _ = np.histogram(scored.score[kind & finite], bins, density=True)
            axes.stairs(shares, bins, fill=name != "stranger", alpha=0.6, linewidth=1.5, label=name)
    axes.set(xlabel="Log-likelihood ratio" if scored.is_ratio else "Score", ylabel="Density")
    axes.legend()


def _calibration(systems: Sequence[Scored], figure: Figure) -> None:
    """Left: do the scores' probabilities come true? Right: what trusting them costs."""
    reliability, costs = figure.subplots(1, 2)
    priors = expit(np.linspace(-7, 7, 141))
    for scored in systems:
        targets, impostors = map(np.sort, _kinds(scored))
        bins = np.linspace(0, 1, 11)
        shares, sums = (
            np.array(
                [
                    np.histogram(expit(s), bins, weights=expit(s) ** power)[0] / len(s)
                    for s in (targets, impostors)
                ]
            )
            for power in (0, 1)
        )
        seen = shares.sum(axis=0) > 0
        total = shares.sum(axis=0)[seen]
        (line,) = reliability.plot(
            sums.sum(axis=0)[seen] / total, shares[0, seen] / total, "o-", label=_label(scored)
        )
        thresholds = [bayes_threshold(prior) for prior in priors]
        misses = np.searchsorted(targets, thresholds) / len(targets)
        accepted = 1 - np.searchsorted(impostors, thresholds) / len(impostors)
        actual = (priors * misses + (1 - priors) * accepted) / np.minimum(priors, 1 - priors)
        roc = Roc.of(targets, impostors)
        log_odds = -np.array(thresholds)
        costs.plot(log_odds, actual, color=line.get_color())
        costs.plot(log_odds, [roc.min_dcf(prior) for prior in priors], "--", color=line.get_color())
    reliability.plot([0, 1], [0, 1], ":", color="grey")
    reliability.set(xlabel="Stated chance of a target, at even priors", ylabel="Observed share")
    reliability.legend()
    costs.set(
        xlabel="Log prior odds of a target",
        ylabel="DCF: actual, and minimum (dashed)",
        ylim=(0, 1.2),
    )


def _confusions(scored: Scored) -> list[list[str]]:
    """The pairs of people whose impostor trials score highest on average."""
    design = scored.design
    chosen = ~design.target & np.isfinite(scored.score)
    speaking, claimed = (
        design.probe_speaker[design.probe[chosen]],
        design.model_speaker[design.model[chosen]],
    )
    people = int(max(design.probe_speaker.max(), design.model_speaker.max())) + 1
    pairs, pair_of, counts = np.unique(
        speaking * people + claimed, return_inverse=True, return_counts=True
    )
    means = np.bincount(pair_of, scored.score[chosen]) / counts
    # A person goes by their model's name, or a stranger by one of their recordings.
    names = {
        **dict(zip(design.probe_speaker, design.probes, strict=True)),
        **dict(zip(design.model_speaker, design.models, strict=True)),
    }
    rows = [["Speaking", "Taken for", "Trials", "Mean score"]]
    for i in np.argsort(-means)[:MOST_CONFUSED]:
        rows.append(
            [
                *(names[person] for person in divmod(pairs[i], people)),
                str(counts[i]),
                f"{means[i]:.2f}",
            ]
        )
    return rows


def _parts(evaluation: Evaluation) -> Iterator[str]:
    yield pages.paragraph(evaluation.caption())
    yield from (
        pages.paragraph(f"Warning: {text}") for text in (*evaluation.warnings, *evaluation.errors)
    )
    yield pages.table(evaluation.table())
    yield pages.heading("Detection error trade-off, open set")
    yield pages.plot("DET curves", partial(_det, evaluation.scored), 5)
    if ratios := [scored for scored in evaluation.scored if scored.is_ratio]:
        yield pages.heading("Calibration")
        yield pages.plot("Calibration of the scores", partial(_calibration, ratios))
    for scored in evaluation.scored:
        yield pages.heading(f"{scored.name}: scores")
        yield pages.plot("Score distributions", partial(_distributions, scored), 3)
        if scored.design.is_named:
            yield pages.heading(f"{scored.name}: most confused speakers")
            yield pages.table(_confusions(scored))


def write_report(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    pages.write_page(path, "Speaker recognition evaluation", _parts(evaluation))
