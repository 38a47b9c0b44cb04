"""Where a tuning looks next, by Optuna's TPE, and when it gives up on a trial. Both follow from the trials so far."""

from itertools import accumulate
from math import floor, log
from typing import Any, NamedTuple

import numpy as np

from reproduce.runs import differing

Grid = dict[str, Any]  # setting -> a list, or a Range's fields
Point = dict[str, Any]

ROUND = 4  # trials that run at once. It is fixed, so that every machine tries the same points
EDGE = 0.05  # of a range's length
_GRACE = 3  # a trial may take this many times the epochs to get as far as the others
_DRAWS = 400


class Trial(NamedTuple):
    point: Point
    value: float | None  # None: it failed, or was stopped early
    curve: list[float]  # validation by epoch


def next_points(grid: Grid, history: list[Trial], count: int) -> list[Point]:
    """New ones. There are fewer once a grid of lists is used up."""
    import optuna
    from optuna.trial import create_trial

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    spaces, seed = {name: _distribution(axis) for name, axis in grid.items()}, len(history)
    guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=ROUND, multivariate=True, constant_liar=True)
    search = optuna.create_study(direction="maximize", sampler=guided)
    for point, value, _ in history:
        if (params := _params(grid, point)) is not None:
            search.add_trial(create_trial(params=params, distributions=spaces, value=value or 0.0))
    if len(history) < ROUND:
        for params in _spread(spaces):
            search.enqueue_trial(params)
    found: list[Point] = []
    for _ in range(_DRAWS):
        if len(found) == count:
            break
        point = {name: _value(grid[name], drawn) for name, drawn in search.ask(spaces).params.items()}
        if all(differing(point, other) for other in (*found, *(trial.point for trial in history))):
            found.append(point)
        elif search.sampler is guided:  # it has begun to repeat itself
            search.sampler = optuna.samplers.RandomSampler(seed)
    return found


def bar(history: list[Trial]) -> list[float]:
    """For each epoch, the median of the best scores that the finished trials had in a third as many.

    There is none in the first third of their usual length, where a low learning rate would always lose.
    """
    curves = [list(accumulate(trial.curve, max)) for trial in history if trial.value is not None and trial.curve]
    medians = [
        round(float(np.median([curve[min(epoch, len(curve) - 1)] for curve in curves])), 4)
        for epoch in range(max(map(len, curves), default=0))
    ]
    spared = max(_GRACE, int(np.median([*map(len, curves)])) // _GRACE) if curves else 0
    return [0.0] * spared + [median for median in medians for _ in range(_GRACE)][spared:]


def at_an_edge(axis: Any, value: Any) -> bool:
    """Or beyond it, so that a better value may lie outside. Nothing lies beyond 0, and two values are a switch."""
    if not _is_number(value) or value == 0:
        return False
    if isinstance(axis, list):
        return len(axis) > 2 and all(map(_is_number, axis)) and not min(axis) < value < max(axis)
    low, high, at = map(log if axis["log"] else float, (axis["low"], axis["high"], value))
    return not EDGE < (at - low) / (high - low) < 1 - EDGE


def _spread(spaces: dict[str, Any]) -> list[Point]:
    """A round with a point in each part of each axis. So few random ones often all lie at one end."""
    from scipy.stats.qmc import LatinHypercube

    def at(space: Any, share: float) -> Any:
        if hasattr(space, "choices"):
            return int(share * len(space.choices))
        whole = isinstance(space.low, int)
        low, high = space.low, space.high + whole
        value = low * (high / low) ** share if space.log else low + (high - low) * share
        return floor(value) if whole else value

    shares = LatinHypercube(len(spaces), scramble=False, rng=0).random(ROUND).tolist()
    return [{name: at(spaces[name], share) for name, share in zip(spaces, row, strict=True)} for row in shares]


def _distribution(axis: Any) -> Any:
    from optuna import distributions

    if isinstance(axis, list):  # by place, as a value may itself be a list
        ordered = len(axis) > 2 and all(map(_is_number, axis))
        return (
            distributions.IntDistribution(0, len(axis) - 1)
            if ordered
            else distributions.CategoricalDistribution(range(len(axis)))
        )
    whole = isinstance(axis["low"], int) and isinstance(axis["high"], int)
    return (distributions.IntDistribution if whole else distributions.FloatDistribution)(**axis)


def _value(axis: Any, drawn: Any) -> Any:
    if isinstance(axis, list):
        return axis[drawn]
    return drawn if isinstance(drawn, int) else min(max(float(f"{drawn:.2g}"), axis["low"]), axis["high"])


def _params(grid: Grid, point: Point) -> Point | None:
    """None for a profile's point that lies outside the grid."""
    params = {}
    for name, axis in grid.items():
        if isinstance(axis, list) and point[name] in axis:
            params[name] = axis.index(point[name])
        elif isinstance(axis, dict) and _is_number(point[name]) and axis["low"] <= point[name] <= axis["high"]:
            params[name] = point[name]
    return params if len(params) == len(grid) else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
