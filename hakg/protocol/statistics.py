"""Intervals over users, paired tests, and the reductions that the figures use."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from hakg.support.arrays import Floats, Ints

RESAMPLES = 2000
NORMAL_ABOVE = 20_000  # users; resampled means are then drawn from their normal limit


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def mean_intervals(values: Floats, level: float = 0.95) -> list[Estimate]:
    """For users x quantities: each quantity's mean, with its percentile bootstrap interval."""
    low, high = _percentiles(_resampled_means(values), level)
    return [Estimate(*map(float, each)) for each in zip(values.mean(0), low, high, strict=True)]


def relative_gain(ours: Floats, theirs: Floats, level: float = 0.95) -> Estimate:
    """mean(ours) / mean(theirs) - 1 on the same users, who are resampled together. NaN where theirs is zero."""
    means = _resampled_means(np.column_stack([ours, theirs]))
    if theirs.mean() == 0:
        return Estimate(np.nan, np.nan, np.nan)
    gains = means[:, 0] / np.maximum(means[:, 1], 1e-300) - 1
    return Estimate(float(ours.mean() / theirs.mean() - 1), *map(float, _percentiles(gains, level)))


def ratio_of_means(above: Floats, below: Floats, level: float = 0.95) -> Estimate:
    """For two independent samples, each resampled alone. One measurement gives no interval."""
    ratio = float(above.mean() / below.mean())
    if min(len(above), len(below)) < 2:
        return Estimate(ratio, np.nan, np.nan)
    ratios = _resampled_means(above[:, None]) / _resampled_means(below[:, None])[::-1]
    return Estimate(ratio, *map(float, _percentiles(ratios.ravel(), level)))


def paired_t_test(ours: Floats, theirs: Floats) -> float:
    """The two-sided p-value."""
    differences = ours - theirs
    if len(differences) < 2 or not differences.any():
        return 1.0
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return float(2 * special.stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def sparsity_groups(counts: Ints, groups: int = 4) -> Ints:
    """Each user's group, sparsest first. The groups' interaction totals are as equal as whole users allow."""
    order = np.argsort(counts, kind="stable")
    midpoints = np.cumsum(counts[order]) - counts[order] / 2
    result = np.empty(len(counts), np.int64)
    result[order] = np.minimum(groups * midpoints // max(1, counts.sum()), groups - 1)
    return result


def exponent(sizes: Floats, seconds: Floats, level: float = 0.95) -> Estimate:
    """The least-squares slope of log time against log size, with its t interval."""
    x, y = (np.log(values) - np.log(values).mean() for values in (sizes, seconds))
    if len(x) < 3 or not x.any():
        return Estimate(np.nan, np.nan, np.nan)
    slope = x @ y / (x @ x)
    error = np.sqrt(((y - slope * x) ** 2).sum() / (len(x) - 2) / (x @ x))
    margin = special.stdtrit(len(x) - 2, (1 + level) / 2) * error
    return Estimate(float(slope), float(slope - margin), float(slope + margin))


def _percentiles(samples: Floats, level: float) -> Floats:
    """Too few resamples lie in the far tails, so a stricter level stretches the 95% interval as a normal one would."""
    tail = max(0.025, (1 - level) / 2)
    middle, *ends = np.quantile(samples, [0.5, tail, 1 - tail], axis=0)
    return middle + (np.array(ends) - middle) * (special.ndtri((1 - level) / 2) / special.ndtri(tail))


def _resampled_means(values: Floats) -> Floats:
    if len(values) <= NORMAL_ABOVE:
        return values.mean(0) + _resampling_weights(len(values)) @ (values - values.mean(0)).astype(np.float32)
    covariance = np.atleast_2d(np.cov(values.T)) / len(values)
    return np.random.default_rng(0).multivariate_normal(values.mean(0), covariance, RESAMPLES)


@lru_cache(maxsize=5)
def _resampling_weights(users: int) -> Floats:
    rng, weights = np.random.default_rng(0), np.empty((RESAMPLES, users), np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(users, size=users), minlength=users) / users
    return weights
