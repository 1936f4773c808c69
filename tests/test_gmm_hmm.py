import itertools

import numpy as np
import pytest
from helpers import coloured_frames, raw_score, statistics
from hmmlearn.hmm import GMMHMM, GaussianHMM
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from timbrel.errors import LimitError
from timbrel.features.frames import Frames
from timbrel.methods import gaussians, gmm, hmm
from timbrel.methods.fusion import Fusion, best_weight
from timbrel.methods.gaussians import Gaussians, expanded
from timbrel.methods.mar import Mar

FRAMES = coloured_frames(0, 5000, 3)  # more than two blocks
LENGTHS = [1800, 1, 3199]
STARTS = np.isin(np.arange(5000), [0, 1800, 1801])


def some_gaussians(states, mixtures):
    rng = np.random.default_rng(1)
    count = states * mixtures
    weights = rng.dirichlet(np.full(mixtures, 5), states).ravel()
    return Gaussians(weights, FRAMES[::400][:count], rng.uniform(1, 3, (count, 3)))


def some_chain(states, mixtures):
    rows = np.random.default_rng(2).dirichlet(np.full(states, 3), states + 1)
    return hmm.Chain(rows[0], rows[1:], some_gaussians(states, mixtures))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("steps", [1, 5])
def test_gmm_steps_and_likelihoods_agree_with_scikit_learn(steps):
    model = some_gaussians(1, 6)
    theirs = GaussianMixture(
        6,
        covariance_type="diag",
        max_iter=steps,
        tol=0,
        weights_init=model.weights,
        means_init=model.means,
        precisions_init=1 / model.variances,
    ).fit(FRAMES)
    for _ in range(steps):
        model, log_likelihood = gmm.em_step(model, expanded(FRAMES))
    assert log_likelihood == pytest.approx(theirs.lower_bound_, abs=1e-4)
    for ours, expected in zip(
        model, (theirs.weights_, theirs.means_, theirs.covariances_), strict=True
    ):
        np.testing.assert_allclose(ours, expected, atol=2e-3)
    method = gmm.Gmm(6)
    score = method.score([FRAMES], method.gallery([model.packed()]))
    assert score[0, 0] == pytest.approx(theirs.score(FRAMES), abs=1e-4)


def test_cmn_ignores_each_recordings_offset():
    probe = coloured_frames(1, size=3)
    normalised, plain = gmm.Gmm(4, cmn=True), gmm.Gmm(4)
    expected = raw_score(normalised, [FRAMES], probe)
    assert raw_score(normalised, [FRAMES], probe + 3) == pytest.approx(expected, abs=1e-3)
    assert raw_score(plain, [FRAMES], FRAMES + 3) < raw_score(plain, [FRAMES], FRAMES) - 1


def test_hmm_likelihood_is_the_sum_over_all_paths():
    chain, frames = some_chain(3, 2), FRAMES[:5]
    weights, means, variances = chain.gaussians
    densities = weights * norm.pdf(frames[:, None], means, np.sqrt(variances)).prod(axis=2)
    emissions = densities.reshape(5, 3, 2).sum(axis=2)
    total = sum(
        chain.initial[path[0]]
        * chain.transitions[path[:-1], path[1:]].prod()
        * emissions[range(5), path].prod()
        for path in itertools.product(range(3), repeat=5)
    )
    method = hmm.Hmm(3, 2)
    score = method.score([statistics(method, frames)], method.gallery([method.packed(chain)]))
    assert score[0, 0] == pytest.approx(np.log(total) / 5, abs=1e-4)


def test_baum_welch_with_mixtures_agrees_with_hmmlearn():
    chain = some_chain(3, 2)
    theirs = GMMHMM(3, 2, covariance_type="diag", n_iter=1, init_params="", random_state=0)
    theirs.startprob_, theirs.transmat_ = chain.initial, chain.transitions
    weights, means, variances = chain.gaussians
    theirs.weights_, theirs.means_ = weights.reshape(3, 2), means.reshape(3, 2, 3)
    theirs.covars_ = variances.reshape(3, 2, 3)
    before = theirs.score(FRAMES, LENGTHS)
    theirs.fit(FRAMES, LENGTHS)
    ours, log_likelihood = hmm.baum_welch_step(chain, expanded(FRAMES), STARTS)
    assert log_likelihood == pytest.approx(before / 5000, abs=1e-4)
    np.testing.assert_allclose(ours.initial, theirs.startprob_, atol=1e-4)
    np.testing.assert_allclose(ours.transitions, theirs.transmat_, atol=1e-4)
    np.testing.assert_allclose(ours.gaussians.weights, theirs.weights_.ravel(), atol=1e-4)
    np.testing.assert_allclose(ours.gaussians.means, theirs.means_.reshape(6, 3), atol=1e-3)
    # hmmlearn's GMMHMM takes variances about the means that the step began with.
    about_old_means = ours.gaussians.variances + (ours.gaussians.means - means) ** 2
    np.testing.assert_allclose(about_old_means, theirs.covars_.reshape(6, 3), atol=2e-3)


def test_several_baum_welch_steps_agree_with_hmmlearn():
    chain = some_chain(4, 1)
    theirs = GaussianHMM(4, "diag", n_iter=6, tol=0, init_params="", covars_prior=0)
    theirs.startprob_, theirs.transmat_ = chain.initial, chain.transitions
    theirs.means_, theirs.covars_ = chain.gaussians[1:]
    theirs.fit(FRAMES, LENGTHS)
    for _ in range(6):
        chain, _ = hmm.baum_welch_step(chain, expanded(FRAMES), STARTS)
    np.testing.assert_allclose(chain.transitions, theirs.transmat_, atol=1e-3)
    np.testing.assert_allclose(
        chain.gaussians.variances, theirs.covars_.diagonal(0, 1, 2), atol=3e-3
    )


def test_no_transition_crosses_a_pause():
    method, speech = hmm.Hmm(3, 2), np.arange(60) // 10 != 2
    gallery = method.gallery([method.packed(some_chain(3, 2))])
    whole = method.accumulate(Frames(FRAMES[:60], speech, slice(0, 60)))
    parts = [statistics(method, part) for part in (FRAMES[:20], FRAMES[30:60])]
    together, first, second = method.score([whole, *parts], gallery)[:, 0]
    assert 50 * together == pytest.approx(20 * first + 30 * second)


def test_too_many_frames_are_refused(monkeypatch):
    monkeypatch.setattr(gaussians, "MOST_FRAMES", 6000)
    with pytest.raises(LimitError, match="at most 6000 frames"):
        gmm.Gmm().template([FRAMES, FRAMES])


def test_fusion_is_the_weighted_sum():
    parts, probe = (Mar(), hmm.Hmm(2, 2)), coloured_frames(1, size=3)
    first, second = (raw_score(part, [FRAMES], probe) for part in parts)
    fused = raw_score(Fusion(*parts, share=0.3), [FRAMES], probe)
    assert fused == pytest.approx(0.3 * first + 0.7 * second, abs=1e-3)


def test_the_fusion_weight_is_that_of_the_likelihoods():
    rng = np.random.default_rng(0)
    truth = rng.integers(8, size=3000)
    first, second = (np.eye(8)[truth] + noise * rng.normal(size=(3000, 8)) for noise in (1, 2))
    assert best_weight(first, second, truth) == pytest.approx(0.8, abs=0.04)
