"""From measurements with intervals to a verdict."""

from typing import Literal, NamedTuple

import numpy as np

from hakg.protocol.statistics import Estimate
from reproduce.experiments.cells import DISTURBED, INCOMPLETE, NOT_CONVERGED, STALE

Verdict = Literal["holds", "contradicted", "undecided"]
_DOUBTS = {
    INCOMPLETE: "runs are missing",
    STALE: "runs are stale",
    DISTURBED: "the machine was shared",
    NOT_CONVERGED: "a run has not converged",
}


class Evidence(NamedTuple):
    """One measurement, and the range in which the claim puts it."""

    dataset: str
    what: str
    estimate: Estimate
    marks: str  # of the cells that it rests on
    least: float = 0.0
    most: float = np.inf
    unit: Literal["gain", "number", "seconds"] = "gain"

    def judge(self) -> tuple[Verdict, str]:
        _, low, high = self.estimate
        if doubts := [doubt for mark, doubt in _DOUBTS.items() if mark in self.marks]:
            return "undecided", doubts[0]
        if np.isnan([low, high]).any():
            return "undecided", "there is no interval"
        if self.least < low and high <= self.most:
            return "holds", ""
        if high < self.least or low > self.most:
            return "contradicted", ""
        return "undecided", "the interval spans both answers"


def overall(evidence: list[Evidence]) -> tuple[Verdict, str, Evidence]:
    """Contradicted if any part is, holds if every part does. Also why, and the part that stands worst."""
    judged = [(*each.judge(), each) for each in evidence]

    def standing(entry: tuple[Verdict, str, Evidence]) -> tuple[int, float]:
        value, part = entry[2].estimate.value, entry[2]
        margin = np.inf if np.isnan(value) else min(value - part.least, part.most - value)
        return ("contradicted", "undecided", "holds").index(entry[0]), margin

    verdict, _, worst = min(judged, key=standing)
    alike = [reason for own, reason, _ in judged if own == verdict]
    reasons = ", or ".join(dict.fromkeys(filter(None, alike)))
    return verdict, f"{len(alike)} of {len(judged)} parts" + (f": {reasons}" if reasons else ""), worst
