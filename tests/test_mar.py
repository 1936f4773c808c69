import numpy as np
import pytest
from helpers import coloured_frames, raw_score, statistics
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.api import VAR

from timbrel.features.frames import Frames
from timbrel.methods.mar import Mar, whittle

seeds, orders = st.integers(0, 10_000), st.integers(1, 5)


def lagged_rows(segments, order):
    """[x[n], ..., x[n - p]] for every n that touches a zero-padded segment."""
    rows = []
    for segment in segments:
        padded = np.pad(segment, ((order, order), (0, 0)))
        rows += [padded[n - order : n + 1][::-1].ravel() for n in range(order, len(padded))]
    return np.array(rows)


def fit(segments, order):
    """[I, A_1, ..., A_p] by a direct solve of eq. 2."""
    rows, size = lagged_rows(segments, order), segments[0].shape[1]
    solution = np.linalg.solve(
        rows[:, size:].T @ rows[:, size:], -rows[:, size:].T @ rows[:, :size]
    )
    return np.hstack([np.eye(size), solution.T])


def determinant_ratio(segments, other_model, order):
    """By filtering every frame (eq. 7)."""
    residuals = (
        np.array([model @ row for row in lagged_rows(segments, order)])
        for model in (other_model, fit(segments, order))
    )
    theirs, own = (np.linalg.det(errors.T @ errors) for errors in residuals)
    return theirs / own


@given(seeds, orders, st.integers(1, 7))
def test_distances_equal_the_papers_equations(seed, order, size):
    *training, probe = (coloured_frames(seed + i, 90 + 10 * i, size) for i in range(3))
    x, y = [each - each.mean(axis=0) for each in training], [probe - probe.mean(axis=0)]
    d1, d2 = determinant_ratio(y, fit(x, order), order), determinant_ratio(x, fit(y, order), order)
    expected = {"llr": d1, "d1": d1, "d2": d2, "slr": d1 + d2, "weighted": 0.8 * d1 + 0.2 * d2}
    for distance, value in expected.items():
        score = raw_score(Mar(order, distance, weight=0.2), training, probe)
        assert -score == pytest.approx(np.log10(value), abs=5e-3, rel=2e-3)


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_whittle_solves_yule_walker_and_no_lag_crosses_a_pause(order):
    values = coloured_frames(order)
    speech = np.ones(len(values), bool)
    speech[[50, 120, 121, 122]] = False
    centred = values - values[speech].mean(axis=0)
    method = Mar(order)
    template = method.template([method.accumulate(Frames(values, speech, slice(0, len(values))))])
    coefficients, _ = whittle(template.astype(float))
    expected = fit([centred[:50], centred[51:120], centred[123:]], order)
    np.testing.assert_allclose(np.hstack(list(coefficients)), expected[:, 4:], atol=5e-4)


def test_known_coefficients_are_recovered_as_statsmodels_does():
    known = np.array(
        [
            [[0.5, 0.2, 0], [-0.3, 0.4, 0.1], [0, 0.2, -0.5]],
            [[-0.2, 0, 0.1], [0.1, 0.2, 0], [0.3, 0, 0.1]],
        ]
    )
    values = np.random.default_rng(0).normal(size=(30_000, 3))
    for t in range(2, len(values)):
        values[t] += known[0] @ values[t - 1] + known[1] @ values[t - 2]
    coefficients, residual = whittle(Mar().template([statistics(Mar(), values + 2)]).astype(float))
    theirs = VAR(values + 2).fit(2)
    np.testing.assert_allclose(-coefficients, known, atol=0.02)
    np.testing.assert_allclose(-coefficients, theirs.coefs, atol=5e-4)
    np.testing.assert_allclose(residual, theirs.sigma_u_mle, atol=1e-3)


@given(seeds, orders, st.integers(2, 80))
def test_llr_is_never_negative_and_slr_is_symmetric_from_2(seed, order, count):
    x, y = coloured_frames(seed, count), coloured_frames(seed + 1)
    assert raw_score(Mar(order), [x], y) <= 0
    assert raw_score(Mar(order), [y], x) <= 0
    assert raw_score(Mar(order), [y], y) == pytest.approx(0, abs=1e-5)
    slr = Mar(order, "slr")
    assert raw_score(slr, [x], y) == pytest.approx(raw_score(slr, [y], x))
    assert 10 ** -raw_score(slr, [x], y) >= 2 - 1e-9


@given(seeds, st.floats(0.01, 100), st.sampled_from(["llr", "slr"]))
def test_gain_and_offset_do_not_matter(seed, gain, distance):
    x, y, method = coloured_frames(seed), coloured_frames(seed + 1), Mar(distance=distance)
    expected = raw_score(method, [x], y)
    assert raw_score(method, [x], y * gain) == pytest.approx(expected, abs=1e-4)
    # Only the ridge, which grows with the mean, can tell.
    assert raw_score(method, [x + 1], y) == pytest.approx(expected, rel=5e-3)


def test_a_gallery_longer_than_the_vector_lanes_scores_as_its_rows_do():
    method = Mar()
    templates = [method.probe(statistics(method, coloured_frames(i, 80))) for i in range(150)]
    gallery = method.gallery(templates)
    together = method.distances(templates[:2], gallery)
    for i in (0, 63, 64, 149):
        np.testing.assert_allclose(
            together[:, [i]], method.distances(templates[:2], gallery[[i]]), atol=1e-6
        )
