"""Training on the validation part too, once a rehearsal without it has made the choices that need it."""

from collections.abc import Callable
from copy import deepcopy
from math import inf
from pathlib import Path
from time import perf_counter

from hakg.protocol.recommender import Recommender, ScoreFunction, Validate

Training = Callable[[Recommender, Validate, Path | None, bool], None]  # the last: with the validation part


class _NeedsValidation(BaseException):
    """Not an Exception, which a model might catch."""


def refit_for_its_best_epoch(model: Recommender, train: Training, validate: Validate, folder: Path | None) -> None:
    """For the shared loop. The log is the rehearsal's, whose curve and convergence mean something."""
    train(rehearsal := deepcopy(model), validate, folder, False)
    log, settings, start = rehearsal.log, model.settings, perf_counter()
    del rehearsal
    model.settings = settings.model_copy(update={"max_epochs": log.best_epoch})
    train(model, lambda score, users=None: len(model.log.epochs), folder and folder / "refit", True)
    log.seconds["refit"] = perf_counter() - start
    model.settings, model.log = settings, log


def refit_by_replay(model: Recommender, train: Training, validate: Validate) -> None:
    """A loop of its own hears the rehearsal's validation scores again, so it stops and chooses as it did then."""
    blank, heard = deepcopy(model), list[float]()

    def refuse(score: ScoreFunction | Recommender, users: int | None = None) -> float:
        raise _NeedsValidation

    def note(score: ScoreFunction | Recommender, users: int | None = None) -> float:
        heard.append(validate(score, users))
        return heard[-1]

    try:
        train(model, refuse, None, True)  # most never ask, and need no rehearsal
    except _NeedsValidation:
        model.__dict__ = vars(deepcopy(blank))
        train(blank, note, None, False)
        del blank
        train(model, lambda score, users=None: heard.pop(0) if heard else -inf, None, True)
