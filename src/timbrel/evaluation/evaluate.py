"""How well systems do on a labelled corpus."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from timbrel.catalogue import DEFAULT, SystemLike, load_system
from timbrel.errors import AudioError
from timbrel.evaluation.bootstrap import Estimate
from timbrel.evaluation.clips import Clip, landmarks
from timbrel.evaluation.corpus import read_corpus
from timbrel.evaluation.lists import read_scores, read_trials
from timbrel.evaluation.metrics import TARGET_PRIOR
from timbrel.evaluation.plan import Plan
from timbrel.evaluation.scoring import Normalisation
from timbrel.evaluation.summary import FIGURES, shown, summarise
from timbrel.evaluation.trials import Scored
from timbrel.places import as_path
from timbrel.progress import Track, silently
from timbrel.settings import DEFAULT_FAR, check_choice, check_far, check_range
from timbrel.workers import ALONE, Workers

LANDMARKS = 20  # speakers checked against those that a system was calibrated on


@dataclass(frozen=True)
class Evaluation:
    scored: list[Scored]
    figures: list[dict[str, Estimate]]  # for each of `scored`, by the keys of FIGURES
    settings: dict[str, float]
    warnings: tuple[str, ...] = ()
    errors: tuple[AudioError, ...] = ()  # of files that were left out

    def counts(self, index: int = 0) -> dict[str, int]:
        design = self.scored[index].design
        return {
            "models": len(design.models),
            "probes": len(design.probes),
            "target_trials": int(design.target.sum()),
            "impostor_trials": int((~design.target & ~design.stranger).sum()),
            "stranger_trials": int(design.stranger.sum()),
        }

    def differences(self, index: int) -> dict[str, Estimate]:
        """Paired, from the first system; none unless both ran the same trials."""
        first, other = self.scored[0].design, self.scored[index].design
        same = first.probes == other.probes and first.models == other.models
        if not index or not same or not np.array_equal(first.target, other.target):
            return {}
        base = self.figures[0]
        return {
            key: figure - base[key] for key, figure in self.figures[index].items() if key in base
        }

    def to_dicts(self) -> Iterator[dict[str, Any]]:
        for index, (scored, figures) in enumerate(zip(self.scored, self.figures, strict=True)):
            differences = {key: each.to_dict() for key, each in self.differences(index).items()}
            yield {
                "system": scored.name,
                **self.counts(index),
                **self.settings,
                **{key: figure.to_dict() for key, figure in figures.items()},
                **({"minus_first": differences} if differences else {}),
                "warnings": list(self.warnings),
            }

    def caption(self) -> str:
        counts, is_named = self.counts(), self.scored[0].design.is_named
        listed = ", ".join(
            f"{n} {what.replace('_', ' ')}"
            for what, n in counts.items()
            if n and (is_named or what.endswith("trials"))
        )
        return f"{listed}; 95% intervals over {'speakers' if is_named else 'trials'}"

    def table(self) -> list[list[str]]:
        """A header, then a row a figure. Later systems show their difference from the first."""
        columns = []
        for index, scored in enumerate(self.scored):
            columns.append((scored.name, self.figures[index], ""))
            if differences := self.differences(index):
                columns.append((f"{scored.name} - {self.scored[0].name}", differences, "+"))
        rows = [["", *(heading for heading, _, _ in columns)]]
        for key, figure in FIGURES.items():
            cells = [
                shown(key, found[key], sign) if key in found else "" for _, found, sign in columns
            ]
            if any(cells):
                rows.append([figure.title.format(**self.settings), *cells])
        return rows


def _settings(top: int, prior: float, **others: float) -> dict[str, float]:
    check_range("top", top, 1, 1_000_000)
    check_range("prior", prior, 1e-9, 1 - 1e-9)
    return {"top": top, "prior": prior, **others}


def metrics(
    *score_files: str | os.PathLike[str],
    trials: str | os.PathLike[str] | None = None,
    top: int = 5,
    prior: float = TARGET_PRIOR,
) -> Evaluation:
    """The figures of anyone's score files, where higher means more alike."""
    settings = _settings(top, prior)
    key = None if trials is None else read_trials(trials)
    scored = [read_scores(path, key) for path in score_files]
    return Evaluation(scored, [summarise(each, top, prior) for each in scored], settings)


def evaluate(
    folder: str | os.PathLike[str],
    *systems: SystemLike,
    trials: str | os.PathLike[str] | None = None,
    far: float = DEFAULT_FAR,
    normalisation: Normalisation = "calibrated",
    top: int = 5,
    prior: float = TARGET_PRIOR,
    channel: int | None = None,
    workers: Workers = ALONE,
    track: Track = silently,
) -> Evaluation:
    """Enrol and test each system on a corpus, or on the pairs of a trial list. Needs no store."""
    check_far(far)
    check_choice("normalisation", normalisation, get_args(Normalisation))
    settings = _settings(top, prior, far=far)
    loaded = [load_system(system) for system in systems or [DEFAULT]]
    plan = (
        Plan.of_corpus(read_corpus(folder))
        if trials is None
        else Plan.of_list(as_path(folder), trials)
    )
    errors: dict[Clip, AudioError] = {}
    warnings = list(plan.warnings)
    scored = []
    marks = set(landmarks(plan.models[:: len(plan.models) // LANDMARKS + 1]))
    for system in loaded:
        if marks.intersection(system.landmarks):
            warnings.append(
                f"{system.name} was calibrated on these speakers, which flatters the result"
            )
        heard = plan.listen(system, channel, workers, track, errors.setdefault)
        if not heard.recordings and errors:
            raise next(iter(errors.values()))
        scored.append(
            plan.run(system, heard, workers, warnings).scored(far, normalisation, track, workers)
        )
        if normalisation == "calibrated" and not scored[-1].is_ratio:
            warnings.append(f"{system.name} is not calibrated for these recordings: scores are raw")
    figures = [summarise(each, top, prior) for each in scored]
    return Evaluation(
        scored, figures, settings, tuple(dict.fromkeys(warnings)), tuple(errors.values())
    )
