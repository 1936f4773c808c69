"""Trial lists and score files, in any column order."""

import csv
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import PurePath

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.errors import CorpusError
from timbrel.evaluation.tables import LABELS, Table, as_text, from_text, is_number, read_table
from timbrel.evaluation.trials import Design, Scored
from timbrel.files import replacing


def _mostly(test: Callable[[str], bool], column: Sequence[str]) -> bool:
    """Mostly, so that one bad cell is reported with its line."""
    sample = column[:: len(column) // 500 + 1]
    return 2 * sum(map(test, sample)) > len(sample)


def _columns(table: Table, *, scores: bool) -> dict[str, Sequence[str]]:
    """By role: from the header where it is known, and otherwise from what the column holds."""
    roles = table.roles or [None] * len(table.columns)
    found = {role: cells for role, cells in zip(roles, table.columns, strict=True) if role}
    rest = [cells for role, cells in zip(roles, table.columns, strict=True) if not role]

    def take(role: str, *tests: Callable[[Sequence[str]], bool]) -> None:
        """Each test narrows the choice, if it is still open."""
        fitting = list(filter(tests[0], rest))
        for test in tests[1:]:
            fitting = list(filter(test, fitting)) or fitting
        if role not in found and len(fitting) > 1:
            raise CorpusError(
                f"{table.name}: more than one column could be the {role}; add a header row "
                "with the names speaker, probe, score and label"
            )
        if role not in found and fitting:
            found[role] = fitting[0]
            rest[:] = [cells for cells in rest if cells is not fitting[0]]

    def is_labels(cells: Sequence[str]) -> bool:
        if not _mostly(lambda cell: cell.lower() in LABELS, cells):
            return False
        return len({cell.lower() for cell in set(cells) if is_number(cell)} - LABELS.keys()) < 2

    if not scores or len(table.columns) != 3:  # three columns are two names and a score
        take("label", is_labels, lambda cells: not _mostly(is_number, cells))
    if scores:
        take("score", lambda c: _mostly(is_number, c), lambda c: not all(map(str.isdigit, c)))
    for role in ("model", "probe"):
        if role not in found and rest:
            found[role] = rest.pop(0)
        if "" in found.get(role, ()):
            raise table.error(found[role].index(""), "a name is missing")
    return {
        role: list(map(cache(from_text), cells)) if role in ("model", "probe") else cells
        for role, cells in found.items()
    }


def _labels(table: Table, cells: Sequence[str]) -> Flags:
    labels = list(map(LABELS.get, map(str.lower, cells)))
    if None in labels:
        row = labels.index(None)
        raise table.error(row, f"expected target, nontarget, 1 or 0, got {cells[row][:40]!r}")
    return np.array(labels, bool)


def _numbers(table: Table, cells: Sequence[str]) -> Floats:
    texts = (cell.replace(",", ".") if is_number(cell) else "nan" for cell in cells)
    numbers = np.fromiter(map(float, texts), float, len(cells))
    if (bad := np.isnan(numbers)).any():
        row = int(bad.argmax())
        raise table.error(row, f"expected a score, got {cells[row][:40]!r}")
    return numbers


def read_trials(path: str | os.PathLike[str]) -> Design:
    """VoxCeleb's `1 a.wav b.wav`, Kaldi's `model utterance target`, or the like."""
    table = read_table(path)
    columns = _columns(table, scores=False)
    if not {"model", "probe", "label"} <= columns.keys():
        raise CorpusError(
            f"{path}: expected two names and a label (target or nontarget, 1 or 0) a line"
        )
    return Design.listed(columns["model"], columns["probe"], _labels(table, columns["label"]))


def read_scores(path: str | os.PathLike[str], key: Design | None = None) -> Scored:
    """Labels come from `key`, or a column, or else from a folder named for the speaker."""
    table = read_table(path)
    columns = _columns(table, scores=True)
    if "score" not in columns:
        raise CorpusError(f"{path}: no column holds scores")
    score = _numbers(table, columns["score"])
    raw = _numbers(table, columns["raw"]) if "raw" in columns else None
    if not {"model", "probe"} <= columns.keys():
        if key or "label" not in columns:
            raise CorpusError(f"{path}: expected two names and a score, or a score and a label")
        return Scored(str(path), Design.unnamed(_labels(table, columns["label"])), score, raw)
    models, probes = columns["model"], columns["probe"]
    if key:
        order = _in_order_of(key, table, list(zip(models, probes, strict=True)), score)
        return Scored(str(path), key, score[order], None if raw is None else raw[order])
    if "label" in columns:
        design = Design.listed(models, probes, _labels(table, columns["label"]))
    else:
        design = Design.listed(models, probes, _by_folder(str(path), models, probes))
        if design.grid is None:  # a misspelt name would otherwise pass for another speaker
            raise CorpusError(
                f"{path}: without labels, every speaker must be scored once against every probe; "
                "check the names, or give --trials"
            )
    return Scored(str(path), design, score, raw)


def _in_order_of(
    key: Design, table: Table, pairs: list[tuple[str, str]], score: Floats
) -> list[int]:
    rows: dict[tuple[str, str], int] = {}
    for row, pair in enumerate(pairs):
        if score[rows.setdefault(pair, row)] != score[row]:
            raise table.error(row, f"{' '.join(pair)} already has another score")
    try:
        return [
            rows[key.models[m], key.probes[p]] for m, p in zip(key.model, key.probe, strict=True)
        ]
    except KeyError as missing:
        raise CorpusError(
            f"{table.name}: it has no score for {' '.join(missing.args[0])}"
        ) from None


def _by_folder(name: str, models: Sequence[str], probes: Sequence[str]) -> Flags:
    """A probe is the speaker's whose folder it is in, as in the files that `write_scores` makes."""
    enrolled = set(models)

    def owner(probe: str) -> str | None:
        folders = PurePath(probe.replace("\\", "/")).parts[:-1]
        marks = [i for i, folder in enumerate(folders) if folder.lower() in ("test", "strangers")]
        inside = folders[marks[-1] + 1 :] if marks else folders
        return next((folder for folder in inside if folder in enrolled), None)

    owners = {probe: owner(probe) for probe in set(probes)}
    if not any(owners.values()):
        raise CorpusError(f"{name}: it does not say which trials are targets; give --trials")
    return np.array([owners[probe] == model for model, probe in zip(models, probes, strict=True)])


def write_scores(scored: Scored, path: str | os.PathLike[str]) -> None:
    design = scored.design
    models, probes = (
        np.array(list(map(as_text, names)), object) for names in (design.models, design.probes)
    )
    raw = scored.score if scored.raw is None else scored.raw
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["speaker", "probe", "raw", "score"])
        numbers = (map("{:.9g}".format, column.tolist()) for column in (raw, scored.score))
        writer.writerows(zip(models[design.model], probes[design.probe], *numbers, strict=True))
