"""Both papers' experiments as one HTML page and one JSON file."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from timbrel.errors import AudioError, InvalidArgumentError, refuse
from timbrel.evaluation import pages
from timbrel.evaluation.corpus import read_corpus
from timbrel.files import check_writable, replacing
from timbrel.progress import Track, silently
from timbrel.reproduction import eigenspace_paper, mar_paper
from timbrel.reproduction.bench import PANELS, Bench
from timbrel.reproduction.findings import PANEL, VIEWS, Claim, Curves, Finding
from timbrel.workers import ALONE, Workers


@dataclass(frozen=True)
class Reproduction:
    speakers: int
    probes: int
    papers: dict[str, list[Finding]]
    warnings: list[str]

    def claims(self) -> list[Claim]:
        return [
            claim for findings in self.papers.values() for each in findings for claim in each.claims
        ]

    def to_dict(self) -> dict[str, Any]:
        """Each measured value is a list, with one number for each of `views`."""
        text = json.dumps(
            {"views": VIEWS, **asdict(self)}, default=lambda each: np.asarray(each).tolist()
        )
        return dict(json.loads(text))


def _draw(curves: Curves, figure: Figure) -> None:
    panes = figure.subplots(1, len(VIEWS), sharey=True)
    for view, axes in enumerate(panes):
        for (name, values), marker in zip(curves.series.items(), "osD^", strict=False):
            axes.plot(curves.x, values[:, view], marker=marker, label=name)
        axes.set(title=VIEWS[view], xlabel=curves.x_label)
        if all(isinstance(x, int) for x in curves.x):
            axes.set_xticks(curves.x[:: 1 + len(curves.x) // 10])
    panes[0].set_ylabel(curves.y_label)
    figure.legend(*panes[0].get_legend_handles_labels(), loc="outside right upper")


def _parts(result: Reproduction) -> Iterator[str]:
    claims = result.claims()
    yield pages.paragraph(
        f"{result.speakers} speakers and {result.probes} test recordings, at the papers' settings. "
        f"Each figure is given for all speakers, and as a mean over {PANELS} random panels of "
        f"{PANEL}, the size of the papers' corpora. Those corpora are not public, and the papers' "
        "plots are lost, so only numbers from their tables and prose stand beside ours."
    )
    yield pages.paragraph(
        f"Of {len(claims)} claims, {sum(all(claim.holds) for claim in claims)} hold both ways and "
        f"{sum(not any(claim.holds) for claim in claims)} in neither. A verdict compares the "
        "numbers shown, with any tolerance in brackets; it is not a test of significance."
    )
    yield from (pages.paragraph(f"Warning: {warning}") for warning in result.warnings)
    for paper, findings in result.papers.items():
        yield pages.heading(paper)
        for finding in findings:
            yield pages.heading(finding.title, 3) + pages.paragraph(finding.note)
            if finding.curves:
                yield pages.plot(finding.title, partial(_draw, finding.curves))
            if finding.table:
                rows = [
                    [
                        row.label,
                        "" if row.paper is None else f"{row.paper:g}",
                        *(f"{x:.3g}" for x in row.ours),
                    ]
                    for row in finding.table.rows
                ]
                yield pages.table([[finding.table.unit, "Paper", *VIEWS], *rows])
            verdicts = [
                [claim.text, *("✓ holds" if holds else "✗ does not hold" for holds in claim.holds)]
                for claim in finding.claims
            ]
            yield pages.table([["The paper's claim", *VIEWS], *verdicts])


def reproduce(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str] = ".",
    *,
    channel: int | None = None,
    workers: Workers = ALONE,
    track: Track = silently,
    on_error: Callable[[AudioError], object] = refuse,
) -> Reproduction:
    """Write reproduction.html and reproduction.json into `output`."""
    corpus, output = read_corpus(folder), Path(output)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidArgumentError(f"{output}: cannot write: {error.strerror}") from None
    check_writable(output / "reproduction.html")
    bench = Bench(corpus, channel, workers, on_error)
    experiments = [
        (paper.TITLE, run) for paper in (eigenspace_paper, mar_paper) for run in paper.EXPERIMENTS
    ]
    papers: dict[str, list[Finding]] = {}
    for title, run in track(experiments, "Reproducing", len(experiments)):
        papers.setdefault(title, []).append(run(bench))
    probes, speakers = bench.matrix(bench.system("mar")).raw.shape
    result = Reproduction(speakers, probes, papers, list(dict.fromkeys(bench.warnings)))
    with replacing(output / "reproduction.json") as partial_file:
        partial_file.write_text(json.dumps(result.to_dict(), indent=1))
    pages.write_page(
        output / "reproduction.html", "Two speaker recognition papers, reproduced", _parts(result)
    )
    return result
