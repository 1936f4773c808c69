import numpy as np
import pytest
from helpers import coloured_frames, raw_score, statistics
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from timbrel.methods.eigenspace import Eigenspace


def frame_by_frame(training, probe, k):
    """Eqs. 2, 4 and 5 as printed, with scikit-learn's eigenvectors."""
    pca = PCA(k).fit(training)

    def mean_distance(origin):
        return np.mean(
            [
                (x - origin) @ (x - origin)
                - sum(((x - origin) @ phi) ** 2 for phi in pca.components_)
                for x in probe
            ]
        )

    mean = probe.mean(axis=0)
    return {
        "projection": mean_distance(pca.mean_),
        "dynamic": mean_distance(mean),
        "static": np.sum((mean - pca.mean_) ** 2),
    }


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_distances_equal_the_papers_equations(seed, k):
    first, second, probe = (coloured_frames(seed + i, 60, 6) for i in range(3))
    expected = frame_by_frame(np.vstack([first, second]), probe, k)
    for distance, value in expected.items():
        score = raw_score(Eigenspace(k, distance), [first, second], probe)
        assert np.exp(-score) == pytest.approx(value, rel=1e-3)
    integrated = np.log(expected["dynamic"]) + 0.3 * np.log(expected["static"])
    score = raw_score(Eigenspace(k, alpha=0.3), [first, second], probe)
    assert -score == pytest.approx(integrated, abs=1e-3)


def test_alpha_is_eq_7_with_each_recording_left_out():
    speakers = [np.split(coloured_frames(seed, 240), 4) for seed in range(3)]
    distances = [
        frame_by_frame(np.vstack(own[:i] + own[i + 1 :]), own[i], 2)
        for own in speakers
        for i in range(4)
    ]
    dynamic, static = (
        np.var(np.log([d[kind] for d in distances])) for kind in ("dynamic", "static")
    )
    method = Eigenspace(2)
    tuned = method.tuned(
        [[method.sample(statistics(method, each)) for each in own] for own in speakers]
    )
    assert tuned.fitted_alpha == pytest.approx(dynamic / static, rel=1e-3)


@pytest.mark.parametrize("distance", ["projection", "dynamic", "static", "integrated"])
def test_zero_distances_stay_finite(distance):
    frames = coloured_frames(0)
    assert np.isfinite(raw_score(Eigenspace(4, distance), [frames], frames))


def test_the_template_is_under_half_a_kilobyte():
    method = Eigenspace()
    assert method.template([statistics(method, coloured_frames(0, size=16))]).nbytes <= 500
