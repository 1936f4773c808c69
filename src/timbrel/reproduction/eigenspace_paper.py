"""Nishida and Ariki, "Speaker verification by integrating dynamic and static features using
subspace method"."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Method
from timbrel.methods.eigenspace import PAPER_ALPHA, Eigenspace
from timbrel.reproduction.bench import Bench, Matrix
from timbrel.reproduction.findings import Claim, Curves, Finding, Row, Table

TITLE = "Speaker eigenspace (Nishida and Ariki)"
DIMENSIONS = range(1, 17)
NAMES = {"projection": "PCA", "dynamic": "PCA + CMN", "integrated": "Dynamic and static"}
TIMED_SPEAKERS = 10


def _alpha(bench: Bench, k: int = 5) -> float:
    method, speakers = Eigenspace(k), bench.training_data(bench.system("eigenspace"))
    return method.tuned([list(map(method.sample, own)) for own in speakers]).fitted_alpha


def _matrix(bench: Bench, distance: str, k: int = 5) -> Matrix:
    system = bench.system("eigenspace", distance=distance, k=k)
    if distance == "integrated":
        method = Eigenspace(k, fitted_alpha=_alpha(bench, k))
        system = replace(system, extractor=replace(system.extractor, method=method))
    return bench.matrix(system)


def _cut(before: Floats, after: Floats) -> Floats:
    return 100 * (1 - after / np.maximum(before, 1e-9))


def figure_4(bench: Bench) -> Finding:
    series = {
        name: np.array([_matrix(bench, distance, k).best_other_eer() for k in DIMENSIONS])
        for distance, name in NAMES.items()
    }
    integrated = series[NAMES["integrated"]]
    best = integrated.argmin(axis=0) + 1
    return Finding(
        "Fig. 4: EER against the dimension of the eigenspace",
        "Closed set: each distance is divided by that of the best other speaker. At 16 the "
        "eigenspace is the whole space, so every distance is zero, and so is alpha.",
        Table("Dimension", [Row("Best for dynamic and static", 5, best.astype(float))]),
        Curves("Dimension", "Closed-set EER (%)", DIMENSIONS, series),
        [
            Claim.where("The best dimension is 5", best == 5),
            Claim.where(
                "Larger eigenspaces overlap: every distance is worse at 15 dimensions than at 5",
                *(curve[14] > curve[4] for curve in series.values()),
            ),
        ],
    )


def table_2(bench: Bench) -> Finding:
    matrices = [_matrix(bench, distance) for distance in NAMES]
    projection, dynamic, integrated = closed = [matrix.best_other_eer() for matrix in matrices]
    alpha = np.full(2, _alpha(bench))
    rows = [
        *(
            Row(f"{name}: closed-set EER (%)", paper, eer)
            for name, paper, eer in zip(NAMES.values(), (1.17, 0.41, 0.29), closed, strict=True)
        ),
        Row("EER cut by CMN (%)", 65, _cut(projection, dynamic)),
        Row("EER cut by dynamic and static (%)", 75, _cut(projection, integrated)),
        Row("Alpha by eq. 7, leaving each sentence out", PAPER_ALPHA, alpha),
    ]
    for name, matrix in zip(NAMES.values(), matrices, strict=True):
        rows += [
            Row(f"{name}: open-set EER (%)", None, matrix.open_eer()),
            Row(f"{name}: identified (%)", None, matrix.identified()),
        ]
    return Finding(
        "Table 2: the three distances at 5 dimensions",
        "Open-set figures use raw scores under one threshold; the paper gives none.",
        Table("", rows),
        claims=[
            Claim.where("CMN lowers the EER of the projection distance", dynamic < projection),
            Claim.where("CMN cuts it by 65% (at least 55%)", _cut(projection, dynamic) >= 55),
            Claim.where(
                "Integrating dynamic and static features beats both",
                integrated < np.minimum(projection, dynamic),
            ),
            Claim.where(
                "Integrating them cuts the EER by 75% (at least 65%)",
                _cut(projection, integrated) >= 65,
            ),
            Claim.where("The static log distance varies more than the dynamic one", alpha < 1),
        ],
    )


def table_3(bench: Bench) -> Finding:
    matrices = {
        "GMM": bench.matrix(bench.system("gmm")),
        "GMM + CMN": bench.matrix(bench.system("gmm", cmn=True)),
    }
    plain, with_cmn = (matrix.best_other_eer() for matrix in matrices.values())
    integrated = _matrix(bench, "integrated").best_other_eer()
    rows = [
        Row("GMM: closed-set EER (%)", 0.68, plain),
        Row("GMM + CMN: closed-set EER (%)", 0.34, with_cmn),
        Row("Dynamic and static: closed-set EER (%)", 0.29, integrated),
        Row("GMM's EER cut by CMN (%)", 50, _cut(plain, with_cmn)),
    ]
    for name, matrix in matrices.items():
        rows += [
            Row(f"{name}: open-set EER (%)", None, matrix.open_eer()),
            Row(f"{name}: identified (%)", None, matrix.identified()),
        ]
    best = np.minimum(plain, with_cmn)
    return Finding(
        "Table 3: against a GMM of 64 diagonal components",
        "Closed set: the best other speaker's log-likelihood is subtracted (eq. 9).",
        Table("", rows),
        claims=[
            Claim.where("CMN lowers the GMM's EER", with_cmn < plain),
            Claim.where(
                "CMN halves the GMM's EER (a cut of at least 40%)", _cut(plain, with_cmn) >= 40
            ),
            Claim.where("Dynamic and static has a lower EER than either GMM", integrated < best),
            Claim.where(
                "Its EER is almost the better GMM's (at most a quarter more)",
                integrated <= 1.25 * best,
            ),
        ],
    )


def costs(method: Method, speakers: Sequence[Sequence[Floats]]) -> Floats:
    """Median seconds to train and to verify one sentence, from features; bytes of a template."""
    measured = []
    for sentences in speakers:
        start = time.perf_counter()
        template = method.template([method.accumulate(Frames.whole(each)) for each in sentences])
        training = time.perf_counter() - start
        gallery = method.gallery([template])
        start = time.perf_counter()
        for each in sentences:
            method.score([method.probe(method.accumulate(Frames.whole(each)))], gallery)
        measured.append((training, (time.perf_counter() - start) / len(sentences), template.nbytes))
    medians: Floats = np.median(measured, axis=0)
    return medians


def table_4(bench: Bench) -> Finding:
    gmm = bench.system("gmm")
    features = bench.training_data(gmm)[:TIMED_SPEAKERS]
    ours = costs(Eigenspace(), features)
    ratios = np.repeat((ours / costs(gmm.extractor.method, features))[:, None], 2, axis=1)
    kinds = ("Training time", "Verification time", "Template size")
    return Finding(
        "Table 4: cost against the GMM",
        "From features, on this machine, against Timbrel's own GMM. The paper's times are on a "
        "248 MHz Sun Ultra 30. Neither depends on the number of speakers.",
        Table(
            "",
            [
                *(
                    Row(f"{kind}, GMM = 1", paper, ratio)
                    for kind, paper, ratio in zip(kinds, (0.0056, 0.25, 0.03), ratios, strict=True)
                ),
                Row("Training time (ms)", 1500, np.full(2, ours[0] * 1e3)),
                Row("Verification time (ms)", 100, np.full(2, ours[1] * 1e3)),
                Row("Template size (kB)", 1.0, np.full(2, ours[2] / 1e3)),
            ],
        ),
        claims=[
            Claim.where(f"{kind} is far under the GMM's (at most half)", ratio <= 0.5)
            for kind, ratio in zip(kinds, ratios, strict=True)
        ],
    )


EXPERIMENTS = (figure_4, table_2, table_3, table_4)
