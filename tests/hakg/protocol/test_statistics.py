import numpy as np
import pytest
from scipy import stats

from hakg.protocol import statistics


@pytest.fixture(params=[900, 30_000])
def scores(request):
    rng = np.random.default_rng(0)
    theirs = rng.beta(1, 2, request.param)
    return theirs + rng.normal(0.004, 0.1, request.param), theirs


def scipy_interval(samples, statistic, **options):
    found = stats.bootstrap(samples, statistic, method="percentile", n_resamples=1000, batch=100, rng=1, **options)
    return pytest.approx(tuple(found.confidence_interval), abs=0.25 * found.standard_error)


def test_mean_interval_matches_scipy(scores):
    (found,) = statistics.mean_intervals(scores[0][:, None])
    assert found.value == pytest.approx(scores[0].mean())
    assert found[1:] == scipy_interval(scores[:1], np.mean)


@pytest.mark.parametrize("parts", [2, 123, 10_000])
def test_a_level_beyond_the_resamples_matches_the_normal_interval(scores, parts):
    level, error = 1 - 0.05 / parts, stats.sem(scores[0])
    (found,) = statistics.mean_intervals(scores[0][:, None], level)
    assert found[1:] == pytest.approx(stats.norm.interval(level, found.value, error), abs=0.3 * error)


def test_gain_matches_scipy(scores):
    expected = scipy_interval(scores, lambda a, b, axis: a.mean(axis) / b.mean(axis) - 1, paired=True)
    assert statistics.relative_gain(*scores)[1:] == expected


def test_ratio_of_independent_samples_matches_scipy(scores):
    expected = scipy_interval(scores, lambda a, b, axis: a.mean(axis) / b.mean(axis))
    assert statistics.ratio_of_means(*scores)[1:] == expected


def test_gain_by_hand():
    assert statistics.relative_gain(np.array([0.3, 0.6]), np.array([0.2, 0.4])) == pytest.approx((0.5, 0.5, 0.5))
    assert np.isnan(statistics.relative_gain(np.ones(3), np.zeros(3)).value)


def test_paired_test_matches_scipy(scores):
    assert statistics.paired_t_test(*scores) == pytest.approx(stats.ttest_rel(*scores).pvalue)
    assert statistics.paired_t_test(scores[0], scores[0]) == 1


def test_holm_by_hand():
    assert statistics.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm(np.array([0.6, 0.7])).tolist() == [1, 1]


def test_sparsity_groups_by_hand():
    assert statistics.sparsity_groups(np.array([12, 3, 6, 3, 4, 3, 4, 6, 3, 4])).tolist() == [
        3,
        0,
        2,
        0,
        1,
        0,
        1,
        2,
        0,
        1,
    ]


def test_exponent_matches_scipy():
    sizes, seconds = np.array([1.0, 2, 4, 8, 16]), np.array([1.1, 3.7, 17.0, 60.0, 270.0])
    line = stats.linregress(np.log(sizes), np.log(seconds))
    margin = stats.t.ppf(0.975, 3) * line.stderr
    assert statistics.exponent(sizes, seconds) == pytest.approx((line.slope, line.slope - margin, line.slope + margin))
