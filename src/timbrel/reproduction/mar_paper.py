"""Griffin, Matsui and Furui, "Distance measures for text-independent speaker recognition based on
MAR model"."""

from typing import Any

import numpy as np

from timbrel.arrays import Floats
from timbrel.methods.fusion import best_weight
from timbrel.reproduction.bench import Bench, Matrix
from timbrel.reproduction.findings import Claim, Curves, Finding, Row, Table

TITLE = "Multivariate auto-regression (Griffin, Matsui and Furui)"
SENTENCES = (1, 2, 5, 10)
WEIGHTS = (0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1)
ORDERS = (1, 2, 3, 4)
PERIODS = (8, 16, 24, 32)
FOLDS = 4
IDENTIFIED = "Identified (%)"


def _matrices(bench: Bench, **settings: Any) -> list[Matrix]:
    return [bench.matrix(bench.system("mar", **settings), count) for count in SENTENCES]


def _by_sentences(bench: Bench, distance: str) -> Floats:
    return np.array([matrix.identified() for matrix in _matrices(bench, distance=distance)])


def _identified(bench: Bench, sentences: int, **settings: Any) -> Floats:
    return bench.matrix(bench.system("mar", **settings), sentences).identified()


def _crossover(llr: Floats, slr: Floats, rate: str) -> list[Claim]:
    return [
        Claim.where(f"SLR has the better {rate} rate with 1 training sentence", slr[0] > llr[0]),
        Claim.where(f"LLR has the better {rate} rate with 5 and with 10", llr[2:] > slr[2:]),
    ]


def figure_1(bench: Bench) -> Finding:
    llr, slr = _by_sentences(bench, "llr"), _by_sentences(bench, "slr")
    return Finding(
        "Fig. 1: identification against the number of training sentences",
        "Order 2, a 16 ms frame period, one test sentence. Closed set.",
        curves=Curves("Training sentences", IDENTIFIED, SENTENCES, {"LLR": llr, "SLR": slr}),
        claims=[
            Claim.where("More training sentences identify better", np.diff([llr, slr], axis=1) > 0),
            *_crossover(llr, slr, "identification"),
        ],
    )


def figure_2(bench: Bench) -> Finding:
    series = {}
    for name in ("LLR", "SLR"):
        matrices = _matrices(bench, distance=name.lower())
        series[f"{name}, normalised"] = 100 - np.array([each.posterior_eer() for each in matrices])
        series[name] = 100 - np.array([each.open_eer() for each in matrices])
    llr, plain_llr, slr, plain_slr = series.values()
    return Finding(
        "Fig. 2: verification against the number of training sentences",
        "The rate is 100 less the EER. Normalised is the a posteriori probability among the "
        "claimed and the best four other speakers, and so closed-set; the rest is open-set.",
        curves=Curves("Training sentences", "Verification rate (%)", SENTENCES, series),
        claims=[
            Claim.where(
                "Normalisation improves both distances throughout", llr > plain_llr, slr > plain_slr
            ),
            *_crossover(llr, slr, "normalised verification"),
        ],
    )


def table_1(bench: Bench) -> Finding:
    ours = {"d1 (LLR)": _by_sentences(bench, "llr"), "d2": _by_sentences(bench, "d2")}
    paper = {"d1 (LLR)": (59.3, 90.0, 98.7, 98.0), "d2": (60.7, 79.3, 92.7, 91.3)}
    d1, d2 = ours.values()
    rows = [
        Row(f"{name}, {count} sentence{'s' * (count > 1)}", theirs, rate)
        for name in ours
        for count, theirs, rate in zip(SENTENCES, paper[name], ours[name], strict=True)
    ]
    return Finding(
        "Table 1: identification by each part of SLR",
        "d1 filters the test sentence by the speaker's model; d2 does the reverse.",
        Table(IDENTIFIED, rows),
        claims=[
            Claim.where(
                "d2 gains less than d1 from 1 to 10 sentences", d2[-1] - d2[0] < d1[-1] - d1[0]
            )
        ],
    )


def section_7_1(bench: Bench) -> Finding:
    series = {
        f"L = {count}": np.array(
            [_identified(bench, count, distance="weighted", weight=w) for w in WEIGHTS]
        )
        for count in SENTENCES
    }
    long = np.array(list(series.values())[2:])
    return Finding(
        "Section 7.1: the weighted distance (1 - w) d1 + w d2",
        "L is the number of training sentences. At w = 0 this ranks as LLR, and at 0.5 as SLR.",
        curves=Curves("w", IDENTIFIED, WEIGHTS, series),
        claims=[
            Claim.where(
                "With 5 and 10 sentences, some w from 0.1 up does as well as LLR (within 0.5)",
                long[:, 1:].max(axis=1) >= long[:, 0] - 0.5,
            )
        ],
    )


def figure_3(bench: Bench) -> Finding:
    series = {
        f"{name}, L = {count}": np.array(
            [_identified(bench, count, distance=name.lower(), order=p) for p in ORDERS]
        )
        for count in (10, 1)
        for name in ("LLR", "SLR")
    }
    long, _, *short = series.values()
    gains = np.diff(long, axis=0)
    return Finding(
        "Fig. 3: identification against the order of the model",
        "L is the number of training sentences.",
        curves=Curves("Order", IDENTIFIED, ORDERS, series),
        claims=[
            Claim.where(
                "With 1 sentence the order hardly matters (within 5 points)",
                np.ptp(short, axis=1) <= 5,
            ),
            Claim.where(
                "With 10, LLR gains from order 1 to 2, and less from 2 to 3",
                gains[1] > 0,
                gains[0] > gains[1],
            ),
            Claim.where("Order 4 is no better than order 3", gains[2] <= 0),
            Claim.where("The best order is 2 or 3", np.isin(long.argmax(axis=0) + 1, (2, 3))),
        ],
    )


def figure_4(bench: Bench) -> Finding:
    series = {
        f"L = {count}": np.array([_identified(bench, count, hop_ms=period) for period in PERIODS])
        for count in SENTENCES
    }
    return Finding(
        "Fig. 4: identification against the frame period",
        "LLR at order 2. The paper's own periods are lost with its plot, but for 16 ms.",
        curves=Curves("Frame period (ms)", IDENTIFIED, PERIODS, series),
        claims=[
            Claim.where(
                "16 ms is best for any number of sentences",
                *(curve.argmax(axis=0) == PERIODS.index(16) for curve in series.values()),
            )
        ],
    )


def _fused(mar: Matrix, hmm: Matrix) -> Matrix:
    """Each probe is scored with a weight that was fitted on other speakers."""
    fused = (mar.raw + hmm.raw) / 2
    for fold in range(FOLDS):
        others = np.flatnonzero(np.arange(mar.raw.shape[1]) % FOLDS != fold)
        fitting = np.isin(mar.truth, others)
        if len(others) > 1 and fitting.any():
            within = np.flatnonzero(fitting)[:, None], others
            share = best_weight(
                mar.raw[within], hmm.raw[within], np.searchsorted(others, mar.truth[fitting])
            )
            fused[~fitting] = share * mar.raw[~fitting] + (1 - share) * hmm.raw[~fitting]
    return Matrix(fused, mar.truth)


def table_2(bench: Bench) -> Finding:
    mar, hmm = (bench.matrix(bench.system(name)) for name in ("mar", "hmm"))
    rows = [
        Row("MAR: identified", 98.0, mar.identified()),
        Row("HMM: identified", 93.3, hmm.identified()),
        Row("MAR and HMM: identified", 98.7, _fused(mar, hmm).identified()),
        Row("MAR: verified, unnormalised", 66.1, 100 - mar.open_eer()),
        Row("HMM: verified, unnormalised", 97.3, 100 - hmm.open_eer()),
        Row("MAR: verified, normalised", 99.7, 100 - mar.posterior_eer()),
        Row("HMM: verified, normalised", 100, 100 - hmm.posterior_eer()),
    ]
    by_mar, by_hmm, by_both, _, _, mar_verified, hmm_verified = (row.ours for row in rows)
    return Finding(
        "Table 2: against, and with, an ergodic HMM",
        "The HMM has 8 states of 8 Gaussians. The paper fitted the weight of the sum on its test "
        "data; here it is fitted on other speakers.",
        Table("Rate (%)", rows),
        claims=[
            Claim.where(
                "MAR identifies almost as well as the HMM (at most 5 points under)",
                by_mar >= by_hmm - 5,
            ),
            Claim.where(
                "Normalised, it verifies almost as well (at most 1 point under)",
                mar_verified >= hmm_verified - 1,
            ),
            Claim.where(
                "The two together identify better than either", by_both > np.maximum(by_mar, by_hmm)
            ),
        ],
    )


EXPERIMENTS = (figure_1, figure_2, table_1, section_7_1, figure_3, figure_4, table_2)
