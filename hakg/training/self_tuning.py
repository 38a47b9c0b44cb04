"""The base of a model that fits in seconds, and so can choose its main settings on validation by itself."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

from hakg.protocol.recommender import Recommender, Train
from hakg.protocol.settings import Settings as BaseSettings

VALIDATION_USERS = 5000


class SelfTuning(Recommender):
    """Subclasses implement `learn`. A setting that is None is chosen from its ladder, and a given value is kept."""

    class Settings(BaseSettings):
        validation_ranking: Literal["sampled", "full"] = "sampled"

    settings: Settings
    ladders: ClassVar[dict[str, list[Any]]]  # setting -> values in order; the search starts in the middle

    @abstractmethod
    def learn(self, train: Train, settings: Any) -> None:
        """Fit under these settings, none of which is left open."""

    def fit(self, train: Train) -> None:
        ladders = {name: values for name, values in self.ladders.items() if getattr(self.settings, name) is None}
        judged = self if self.settings.validation_ranking == "full" else self.score
        scores: dict[tuple[int, ...], float] = {}

        def learn_at(rungs: tuple[int, ...]) -> None:
            self.log.chosen = {name: ladders[name][rung] for name, rung in zip(ladders, rungs, strict=True)}
            self.learn(train, self.settings.model_copy(update=self.log.chosen))

        def score(rungs: tuple[int, ...]) -> float:
            if rungs not in scores:
                train.progress("choosing settings", len(scores), len(scores) + len(ladders))
                learn_at(rungs)
                scores[rungs] = train.validate(judged, VALIDATION_USERS)
            return scores[rungs]

        best, before = tuple(len(values) // 2 for values in ladders.values()), None
        while best != before:  # climb one ladder at a time, until no step gains
            before = best
            for axis, values in enumerate(ladders.values()):
                for step in (1, -1):
                    while 0 <= best[axis] + step < len(values):
                        near = (*best[:axis], best[axis] + step, *best[axis + 1 :])
                        if score(best) >= score(near):
                            break
                        best = near
        if best != next(reversed(scores), None):
            learn_at(best)
