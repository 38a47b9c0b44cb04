"""Figure 6: the focus model and KGAT under splits by ratio."""

from hakg.protocol.settings import BY_SHARE
from reproduce.experiments.captions import INTERVALS, caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target
from reproduce.experiments.paper_tables import scores, side_by_side
from reproduce.experiments.summaries import compared, direction_notes, metric_label, percent
from reproduce.study import Study

RATIOS = (0.8, 0.85, 0.9, 0.95)


def _cells(study: Study) -> list[Cell]:
    if not (models := study.lineup.among("hakg", "kgat")):
        raise NotApplicable("Imported scores cover one split only.")
    method = study.split.method if study.split.method in BY_SHARE else "ratio"
    return [
        Cell(
            study.runs(
                model, data, split=study.split.model_copy(update={"method": method, "ratio": ratio, "cut": None})
            ),
            {"ratio": ratio},
        )
        for data in study.datasets
        for ratio in RATIOS
        for model in models
    ]


def _reduce(study: Study, cells: list[Cell]) -> Output:
    focus = {(cell.dataset, cell.tags["ratio"]): cell for cell in cells if cell.model.name == study.lineup.focus_name}
    frame = compared(study, cells, lambda cell: focus.get((cell.dataset, cell.tags["ratio"])))
    parts = [cell.records[0].result["parts"] if cell.records else None for cell in cells for _ in study.metrics]
    for place, name in enumerate(("train_share", "validation_share", "test_share")):
        frame[name] = [sizes[place] / sum(sizes) if sizes else None for sizes in parts]
    # Against the strongest rival, as in the paper.
    smallest = frame.sort_values("gain").dropna(subset="gain").drop_duplicates(["dataset", "ratio", "metric"])
    figure = frame.assign(
        kind="steps",
        panel=frame["metric"].map(metric_label),
        tick=frame["ratio"].map("{:.0%}".format),
        x_label="Share for training, ρ",
        main=frame["metric"] == study.main_metric,
        annotation=smallest["gain"].map(percent),
    )
    notes = ["A tenth of ρ validates.", INTERVALS, *direction_notes(study.metrics)]
    if len(smallest):
        notes.insert(0, f"Above each ratio: {study.lineup.focus.label}'s gain over the best other model.")
    table = side_by_side(scores(figure).assign(section=figure["tick"]), {"tick": "ρ", "label": "Model"}, "tick")
    return Output(frame, caption(study, cells, *notes), table, figure)


FIG6 = Target("The comparison under splits by ratio", _cells, _reduce)
