"""Intervals and tests that count users and seeds together, and the reductions that the figures use.

Scores come as seeds x users. Two models meet the same users, and their seeds are independent. `repeats` are, for each
side, the scores of a like model under several seeds: a side with one seed takes its seed variance from them.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from scipy import special

from hakg.support.arrays import Floats, Ints


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)
Repeats = tuple[Floats | None, Floats | None]


def mean_interval(scores: Floats, level: float = 0.95) -> Estimate:
    return _around(scores.mean(), _Noise.of(scores).margin(level))


def difference(ours: Floats, theirs: Floats, level: float = 0.95, repeats: Repeats = (None, None)) -> Estimate:
    return _around(ours.mean() - theirs.mean(), _Noise.of(ours, -theirs, repeats=repeats).margin(level))


def relative_gain(ours: Floats, theirs: Floats, level: float = 0.95, repeats: Repeats = (None, None)) -> Estimate:
    """mean(ours) / mean(theirs) - 1, by the delta method on the ratio's logarithm."""
    if theirs.mean() == 0:
        return UNKNOWN
    if (ratio := float(ours.mean() / theirs.mean())) == 0:
        return Estimate(-1, -1, np.nan)
    scaled = [None if like is None else like / own.mean() for own, like in zip((ours, theirs), repeats, strict=True)]
    with np.errstate(over="ignore"):
        stretch = float(np.exp(_Noise.of(ours / ours.mean(), -theirs / theirs.mean(), repeats=scaled).margin(level)))
    return Estimate(ratio - 1, ratio / stretch - 1, ratio * stretch - 1)


def p_value(ours: Floats, theirs: Floats, repeats: Repeats = (None, None)) -> float:
    """Two-sided: one less the level at which the interval of the difference just reaches zero."""
    from scipy.optimize import brentq

    noise, gap, smallest = _Noise.of(ours, -theirs, repeats=repeats), abs(ours.mean() - theirs.mean()), 1e-12
    if gap == 0 or noise.users < 2:
        return 1.0
    if noise.margin(1 - smallest) <= gap:
        return smallest
    return float(brentq(lambda p: noise.margin(1 - p) - gap, smallest, 1, xtol=smallest / 1000))


def ratio_of_means(above: Floats, below: Floats, level: float = 0.95) -> Estimate:
    """For two small independent samples, such as epochs' times: Welch's t interval on the ratio's logarithm."""
    ratio = float(above.mean() / below.mean())
    if min(len(above), len(below)) < 2:
        return Estimate(ratio, np.nan, np.nan)
    variances = np.array([each.var(ddof=1) / len(each) / each.mean() ** 2 for each in (above, below)])
    stretch = float(np.exp(_welch_margin(variances, np.array([len(above), len(below)]), level)))
    return Estimate(ratio, ratio / stretch, ratio * stretch)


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
    from scipy.stats import linregress

    if len(sizes) < 3 or len(set(sizes)) < 2:
        return UNKNOWN
    line = linregress(np.log(sizes), np.log(seconds))
    return _around(line.slope, _t(len(sizes) - 2, level) * line.stderr)


class _Noise(NamedTuple):
    """The variances of a sum of models' means. Users and seeds are crossed, so both of theirs hold the residual's."""

    users: int
    by_user: float
    seeds: Ints  # for each model that has several
    by_seed: Floats
    residual: float

    @classmethod
    def of(cls, *models: Floats, repeats: Sequence[Floats | None] = ()) -> "_Noise":
        users = models[0].shape[1]
        if users < 2:
            return cls(users, np.nan, np.zeros(0, int), np.zeros(0), 0.0)
        by_user = np.sum([each.mean(0) for each in models], axis=0).var(ddof=1) / users
        shown = [
            (own if len(own) > 1 or like is None else like, len(own)) for own, like in zip_longest(models, repeats)
        ]
        repeated = [(each, averaged) for each, averaged in shown if len(each) > 1]
        seeds = np.array([len(each) for each, _ in repeated], int)
        by_seed = np.array([each.mean(1).var(ddof=1) / averaged for each, averaged in repeated])
        centred = [(each - each.mean(1, keepdims=True), averaged) for each, averaged in repeated]
        residual = sum(each.var(0, ddof=1).mean() / (each.shape[1] - 1) / averaged for each, averaged in centred)
        if any(averaged == 1 for _, averaged in repeated):  # both variances may then come from the same runs
            seeds, by_seed = seeds.min(keepdims=True), by_seed.sum(keepdims=True)
        return cls(users, by_user, seeds, by_seed, residual)

    def margin(self, level: float) -> float:
        """Each source gets its own t quantile. One pooled quantile covers too little when seeds are few."""
        t = _t(self.users - 1, level)
        beyond_users = _welch_margin(self.by_seed, self.seeds, level) ** 2 - t**2 * self.residual
        return float(np.sqrt(t**2 * self.by_user + max(0, beyond_users)))


def _welch_margin(variances: Floats, sizes: Ints, level: float) -> float:
    if (total := variances.sum()) == 0:
        return 0.0
    return _t(1 / ((variances / total) ** 2 / (sizes - 1)).sum(), level) * float(np.sqrt(total))


def _t(freedom: float, level: float) -> float:
    return float(special.stdtrit(freedom, (1 + level) / 2))


def _around(value: float, margin: float) -> Estimate:
    return Estimate(float(value), float(value - margin), float(value + margin))
