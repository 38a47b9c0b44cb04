import numpy as np
import pytest
from scipy import stats

from hakg.protocol import statistics


@pytest.fixture(params=[10, 900])
def scores(request):
    """One seed of each model."""
    rng = np.random.default_rng(0)
    theirs = rng.beta(1, 2, (1, request.param))
    return theirs + rng.normal(0.004, 0.1, request.param), theirs


@pytest.mark.parametrize("level", [0.95, 0.9995])
def test_with_one_seed_the_intervals_and_the_test_are_scipys(scores, level):
    paired = stats.ttest_rel(scores[0][0], scores[1][0])
    alone = stats.ttest_1samp(scores[0][0], 0)
    assert statistics.mean_interval(scores[0], level)[1:] == pytest.approx(alone.confidence_interval(level))
    assert statistics.difference(*scores, level)[1:] == pytest.approx(paired.confidence_interval(level))
    assert statistics.p_value(*scores) == pytest.approx(paired.pvalue)
    assert statistics.p_value(scores[0], scores[0]) == 1


def test_seeds_that_change_nothing_change_no_interval(scores):
    repeated = [np.repeat(each, 3, axis=0) for each in scores]
    assert statistics.relative_gain(*repeated) == pytest.approx(statistics.relative_gain(*scores))


def test_when_only_seeds_vary_the_test_is_welchs():
    ours, theirs = np.array([0.290, 0.303, 0.316]), np.array([0.234, 0.287, 0.340])
    found = statistics.p_value(*(np.tile(each[:, None], 900) for each in (ours, theirs)))
    assert found == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue) and found > 0.5


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("spreads", [(0, 0), (0.02, 0.02), (0.013, 0.053), (0.1, 0)])
def test_coverage_by_simulation(seeds, spreads):
    """Hits of 300 users who differ, under models whose quality moves with the seed. The truth is 0.44 against 0.4."""
    rng, covered, trials = np.random.default_rng(0), np.zeros(3), 600
    for _ in range(trials):
        ease = rng.uniform(-0.1, 0.1, 300)
        ours, theirs = (
            (rng.random((seeds, 300)) < mean + ease + rng.normal(0, spread, (seeds, 1))).astype(float)
            for mean, spread in zip((0.44, 0.4), spreads, strict=True)
        )
        found = (
            statistics.mean_interval(ours),
            statistics.difference(ours, theirs),
            statistics.relative_gain(ours, theirs),
        )
        covered += [each.low < truth < each.high for each, truth in zip(found, (0.44, 0.04, 0.1), strict=True)]
    assert covered.min() / trials > 0.93  # two standard errors of the simulation below 0.95
    assert seeds < 5 or covered.max() / trials < 0.99


@pytest.mark.parametrize("spread", [0, 0.02, 0.08])
@pytest.mark.parametrize("against_the_default", [True, False])
def test_one_seed_covers_the_truth_with_the_variance_of_repeats(spread, against_the_default):
    rng, covered, trials = np.random.default_rng(0), np.zeros(3), 600
    for _ in range(trials):
        ease = rng.uniform(-0.1, 0.1, 300)
        default, other, variant = (
            (rng.random((seeds, 300)) < mean + ease + rng.normal(0, spread, (seeds, 1))).astype(float)
            for mean, seeds in ((0.44, 5), (0.44, 1), (0.4, 1))
        )
        ours = default if against_the_default else other
        found = (
            statistics.difference(ours, variant, repeats=(default, default)),
            statistics.relative_gain(ours, variant, repeats=(default, default)),
            statistics.difference(ours, variant),
        )
        covered += [each.low < truth < each.high for each, truth in zip(found, (0.04, 0.1, 0.04), strict=True)]
    assert covered[:2].min() / trials > 0.92
    assert spread < 0.08 or covered[2] / trials < 0.85  # what is lost without them


def test_a_ratio_of_few_epochs_covers_the_truth():
    rng = np.random.default_rng(0)
    found = [statistics.ratio_of_means(rng.normal(6, 0.6, 4), rng.normal(2, 0.1, 9)) for _ in range(2000)]
    assert np.mean([each.low < 3 < each.high for each in found]) == pytest.approx(0.95, abs=0.015)


def test_gain_by_hand():
    ours, theirs = np.array([[0.3, 0.6]]), np.array([[0.2, 0.4]])
    assert statistics.relative_gain(ours, theirs) == pytest.approx((0.5, 0.5, 0.5))
    assert np.isnan(statistics.relative_gain(ours, 0 * theirs).value)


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


def test_exponent_by_hand():
    """The logarithms are (0, 1, 2) and (0, 2.3, 4): residuals (-0.1, 0.2, -0.1), and t is 12.706."""
    margin = 12.706 * np.sqrt(0.06 / 2)
    found = statistics.exponent(np.exp([0, 1, 2]), np.exp([0, 2.3, 4]))
    assert found == pytest.approx((2, 2 - margin, 2 + margin), abs=1e-3)
