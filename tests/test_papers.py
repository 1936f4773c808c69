"""The papers' methods on real speech, against a plain NumPy and scikit-learn prototype."""

import json
import re

import numpy as np
import pytest
from helpers import cli

from timbrel import Features, Recognizer, evaluate


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("eigenspace:distance=projection", (23.2, 11.2, 61.3)),
        ("eigenspace:distance=dynamic", (31.9, 11.2, 56.2)),
        ("eigenspace:distance=integrated", (26.9, 8.1, 66.8)),
        ("mar:distance=llr", (18.4, 7.9, 68.4)),
        ("mar:distance=slr", (18.6, 9.8, 67.2)),
        ("gmm:cmn=false", (17.8, 7.5, 74.5)),
        # The prototype identified 79.1%; scikit-learn's defaults on our cepstra identify 81.2%.
        ("gmm:cmn=true", (24.3, 7.1, 81.2)),
    ],
)
def test_reference_figures(speech, system, expected):
    (figures,) = evaluate(speech / "dev", f"{system},detect_speech=false").figures
    ours = [100 * figures[key].value for key in ("open_set_eer", "closed_set_eer", "identified")]
    assert ours == pytest.approx(expected, abs=1.5)


def utterances(path, counts):
    rows = np.loadtxt(path)
    parts = np.split(rows, np.flatnonzero((rows == 1).all(axis=1)) + 1)[:-1]
    return list(
        zip(np.repeat(list("123456789"), counts), (part[:-1] for part in parts), strict=True)
    )


@pytest.mark.parametrize(("k", "right"), [(5, 341), (3, 351)])
def test_japanese_vowels(speech, k, right):
    folder = speech / "japanese-vowels"
    training = utterances(folder / "ae.train", 30)
    with Recognizer(system=f"eigenspace:features=12,distance=projection,k={k}") as voices:
        for name in "123456789":
            voices.enroll(name, [Features(values) for who, values in training if who == name])
        decisions = [
            (who, voices.identify(Features(values)))
            for who, values in utterances(folder / "ae.test", [31, 35, 88, 44, 29, 24, 40, 50, 29])
        ]
    assert sum(decision.candidates[0].speaker == who for who, decision in decisions) == right
    assert all("not calibrated" in decision.reason and not decision for _, decision in decisions)


def test_reproduce_writes_every_table_and_figure(small_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli("reproduce", small_corpus)
    assert ran.status == 0
    assert "a speaker here has 4" in ran.err
    page = (tmp_path / "reproduction.html").read_text()
    assert page.count("<img") == 6
    assert not re.search(r'(src|href)="(?!data:)', page)
    eigenspace, mar = json.loads((tmp_path / "reproduction.json").read_text())["papers"].values()
    assert [each["title"].split(":")[0] for each in eigenspace + mar] == [
        *("Fig. 4", "Table 2", "Table 3", "Table 4"),
        *("Fig. 1", "Fig. 2", "Table 1", "Section 7.1", "Fig. 3", "Fig. 4", "Table 2"),
    ]
    projection, dynamic = (row["ours"][0] for row in eigenspace[1]["table"]["rows"][:2])
    (figures,) = evaluate(small_corpus, "eigenspace:distance=dynamic,detect_speech=false").figures
    assert dynamic == pytest.approx(100 * figures["closed_set_eer"].value)
    assert eigenspace[1]["claims"][0]["holds"][0] == (dynamic < projection)
    # With 4 sentences to enrol, 10 can be no better than 5.
    assert mar[0]["claims"][0]["holds"] == [False, False]
