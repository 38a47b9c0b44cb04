"""From measurements with intervals to a verdict."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from hakg.protocol.statistics import Estimate
from reproduce.experiments.cells import DISTURBED, NOT_CONVERGED, STALE, UNTUNED_MARK, Cell

Verdict = Literal["contradicted", "under 1%", "undecided", "holds"]  # the first that any part earns is the claim's
SMALL_GAIN = 0.01
MISSING = "runs are missing"
_DOUBTS = {
    STALE: "runs are stale",
    DISTURBED: "the machine was shared",
    NOT_CONVERGED: "a run has not converged",
    UNTUNED_MARK: "a model is not tuned",
}


def doubts_about(cells: list[Cell]) -> list[str]:
    """The known confounds in a measurement that rests on these."""
    return [doubt for mark, doubt in _DOUBTS.items() if any(mark in cell.marks for cell in cells)]


class Evidence(NamedTuple):
    """One measurement, and the range in which the claim puts it."""

    what: str
    estimate: Estimate
    doubts: list[str]
    least: float = 0.0
    most: float = np.inf
    unit: Literal["gain", "number", "seconds"] = "gain"
    seeds: int = 0  # the fewest on any side

    def judge(self) -> tuple[Verdict, str]:
        _, low, high = self.estimate
        if self.doubts:
            return "undecided", self.doubts[0]
        if np.isnan([low, high]).any():
            return "undecided", "there is no interval"
        if self.unit == "gain" and self.least == 0 and low > -SMALL_GAIN and high < SMALL_GAIN:
            return "under 1%", ""
        if high < self.least or low > self.most:
            return "contradicted", ""
        if self.least < low and high <= self.most:
            return "holds", ""
        if self.unit == "gain" and high < SMALL_GAIN:
            return "under 1%", ""
        return "undecided", "the interval spans both answers"


def overall(evidence: list[Evidence]) -> tuple[Verdict, str, Evidence]:
    """The verdict of the part that stands worst, why, and that part."""
    judged = [(*each.judge(), each) for each in evidence]

    def standing(entry: tuple[Verdict, str, Evidence]) -> tuple[int, float]:
        value, part = entry[2].estimate.value, entry[2]
        margin = np.inf if np.isnan(value) else min(value - part.least, part.most - value)
        return get_args(Verdict).index(entry[0]), margin

    verdict, _, worst = min(judged, key=standing)
    alike = [reason for own, reason, _ in judged if own == verdict]
    reasons = ", or ".join(dict.fromkeys(filter(None, alike)))
    return verdict, f"{len(alike)} of {len(judged)} parts" + (f": {reasons}" if reasons else ""), worst
