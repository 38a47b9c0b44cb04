"""A tuning trial. One that falls behind is left as an interrupted training, which a later run can finish."""

from typing import Any

from hakg.protocol.evaluation import VALIDATION_METRIC, evaluate
from hakg.protocol.parts import Split
from hakg.protocol.recommender import FitLog, Progress, Recommender
from hakg.protocol.settings import Scoring


class FellBehind(BaseException):
    """Not an Exception, which a model might catch."""


def hold_to(bar: list[float], log: FitLog) -> None:
    if bar and log.epochs and log.epochs[log.best_epoch - 1].validation < bar[min(len(log.epochs), len(bar)) - 1]:
        log.converged = False
        raise FellBehind


def trial(model: Recommender, split: Split, scoring: Scoring, progress: Progress) -> dict[str, Any]:
    return {"validation": evaluate(model, split, scoring, progress).mean(VALIDATION_METRIC)}
