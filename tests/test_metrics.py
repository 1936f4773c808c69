import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit, logsumexp

from timbrel.evaluation.bootstrap import Resampler
from timbrel.evaluation.metrics import Roc
from timbrel.evaluation.summary import summarise
from timbrel.evaluation.trials import Design, Scored
from timbrel.scoring.closed_set import a_posteriori, against_best_other


@pytest.mark.parametrize(
    ("targets", "impostors", "eer"),
    [
        ([2, 3], [0, 1], 0),
        ([1, 1], [1, 1, 1], 0.5),
        ([1, 3], [0, 2], 0.25),
        ([0], [1], 0.5),
        ([-np.inf, 3], [-np.inf, 2], 1 / 3),
    ],
)
def test_known_equal_error_rates(targets, impostors, eer):
    assert Roc.of(targets, impostors).eer() == pytest.approx(eer)


def test_four_million_scores():
    rng = np.random.default_rng(0)
    eer = Roc.of(rng.normal(2, size=2_000_000), rng.normal(size=2_000_000)).eer()
    assert eer == pytest.approx(0.15866, abs=5e-4)


def scored_matrix(scores, truth):
    names = [str(i) for i in range(scores.shape[1])]
    design = Design.complete(names, [f"p{i}" for i in range(len(truth))], list(map(str, truth)))
    return Scored("test", design, scores.ravel())


@given(st.integers(0, 10_000), st.integers(0, 3))
def test_figures_agree_with_llreval(seed, decimals):
    rng = np.random.default_rng(seed)
    truth = np.arange(40) % 5
    scores = (3 * rng.normal(size=(40, 5)) + 6 * np.eye(5)[truth] - 2).round(decimals)
    scored = scored_matrix(scores, truth)
    target = scored.design.target
    targets, impostors = scored.score[target], scored.score[~target]
    pav = PAV(scored.score, target.astype(int))
    threshold = -logit(0.01)
    expected = {
        "open_set_eer": ROCCH(pav).EER(),
        "min_dcf": ROCCH(pav).Bayes_error_rate(logit(0.01)) / 0.01,
        "actual_dcf": (targets < threshold).mean() + 99 * (impostors >= threshold).mean(),
        "cllr": cllr(targets, impostors),
        "min_cllr": min_cllr(pav),
    }
    figures = summarise(scored)
    assert {key: figures[key].value for key in expected} == pytest.approx(expected, abs=1e-5)


def test_identification_counts_ties_against_and_leaves_strangers_out():
    scores = np.array([[3, 1, 0], [2, 2, 0], [5, 4, 3], [9, 9, 9.0]])
    figures = summarise(scored_matrix(scores, [0, 1, 2, "stranger"]), top=2)
    assert (figures["identified"].count, figures["identified"].total) == (1, 3)
    assert figures["identified_top_k"].count == 2


def test_closed_set_normalisations_equal_their_definitions():
    scores = np.random.default_rng(0).normal(size=(6, 9)) * 3
    for i, j in np.ndindex(scores.shape):
        others = np.sort(np.delete(scores[i], j))[::-1]
        assert against_best_other(scores)[i, j] == pytest.approx(scores[i, j] - others[0])
        posterior = np.exp(scores[i, j] - logsumexp([scores[i, j], *others[:4]]))
        assert a_posteriori(scores)[i, j] == pytest.approx(logit(posterior))
    assert len(np.unique(a_posteriori(scores * 1e4))) == scores.size


def test_intervals_reflect_speakers_and_not_trials():
    speaker = np.repeat(np.arange(20), 500)
    rate = Resampler(speaker, speaker).mean(speaker < 10, np.ones(len(speaker), bool))
    assert rate.value == 0.5
    assert rate.interval == pytest.approx((0.3, 0.7), abs=0.051)
    assert (rate - rate).interval == (0, 0)


def test_more_speakers_than_groups_get_the_binomial_interval():
    own = np.arange(50_000)
    wrong = np.random.default_rng(0).random(len(own)) < 0.1
    low, high = Resampler(own, own).mean(wrong, np.ones(len(own), bool)).interval
    assert high - low == pytest.approx(2 * 1.96 * (0.1 * 0.9 / len(own)) ** 0.5, rel=0.15)
