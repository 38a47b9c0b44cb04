"""The time to build every training pair's subgraph, four ways."""

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol.settings import Scoring
from hakg.protocol.statistics import UNKNOWN, Estimate, mean_interval
from reproduce.execution.display import duration
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, Output, Target, dataset_title
from reproduce.experiments.summaries import GAP
from reproduce.experiments.timing import machine_note, on_one_machine
from reproduce.study import Study

OURS = "guided walks"
METHODS = (OURS, "blind walks", "BFS", "DFS")


def _cells(study: Study) -> list[Cell]:
    runs = [
        study.runs(study.lineup.model("hakg"), data, task="subgraphs", scoring=Scoring())[:1] for data in study.datasets
    ]
    return on_one_machine(study, list(map(Cell, runs)))


def seconds(cell: Cell, method: str) -> Estimate:
    if not cell.records:
        return UNKNOWN
    result = cell.records[0].result
    if method == OURS:
        return Estimate(*[result["seconds"]] * 3)
    return mean_interval(np.array([result["extrapolated"][method]]))


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows, table = [], Table(["Dataset", "Pairs", "Short of K", *(method[0].upper() + method[1:] for method in METHODS)])
    for cell in cells:
        result = cell.records[0].result if cell.records else {}
        counts = {"pairs": result.get("pairs"), "pairs_short": result.get("short")}
        line = [
            dataset_title(study, cell.runs[0].data) + cell.marks,
            *([f"{counts['pairs']:,}", f"{result['short'] / result['pairs']:.2%}"] if result else [GAP] * 2),
        ]
        for method in METHODS:
            time = seconds(cell, method)
            own = {
                "method": method,
                "seconds": time.value,
                "low": time.low,
                "high": time.high,
                "extrapolated": method != OURS,
            }
            rows.append(cell.columns(study) | counts | own)
            line.append("≈ " * (method != OURS) + duration(time.value) if result else GAP)
        table.rows.append(line)
    settings = cells[0].runs[0].settings
    note = (
        f"For every training interaction, with paths of up to {settings['path_length']} links. Walks stop at "
        f"K = {settings['paths']} paths, and BFS and DFS list all of them. All four are compiled, and only "
        "guided walks are charged for assembly. ≈ Extrapolated from 100 pairs: blind walks under a cap, "
        "so a lower bound; searches from their rate under a cap and Knuth's estimate of their size."
    )
    return Output(pd.DataFrame(rows), caption(study, cells, note, machine_note(cells), ranking=False), table)


SUBGRAPHS = Target("Time to build all subgraphs", _cells, _reduce)
