"""Finding the record that stands nearest to a run that has none, for `plan` and `--at-hand`."""

from typing import Any, NamedTuple

from hakg.protocol.settings import Scoring, SplitSettings
from reproduce.records import Record
from reproduce.runs import Run, differing
from reproduce.store import Store


class Stale(NamedTuple):
    record: Record
    reason: str


def stale_records(store: Store, run: Run) -> list[Stale]:
    """Those of the same run under other code, data or settings, nearest first."""
    found = []
    for record in store.records(run):
        settings = run.other_settings(record.training["settings"])
        if _same_question(run, record) and not _is_another_variant(run, record, settings):
            changes = {
                "sources": store.snapshot.changed(record.inputs or {}, run.model.file),
                "settings": settings,
                "data": [record.dataset] * _other_data(run, record),
            }
            reason = "; ".join(f"{kind} changed: {', '.join(names)}" for kind, names in changes.items() if names)
            otherwise = "made by an earlier release" if record.inputs is None else "to be trained again"
            nearness = not changes["data"], -len(settings), record.environment["date"]
            found.append((nearness, Stale(record, reason or otherwise)))
    return [stale for _, stale in sorted(found, key=lambda each: each[0], reverse=True)]


def _same_question(run: Run, record: Record) -> bool:
    now, then = run.training, record.training
    split, scoring = SplitSettings().model_dump(), Scoring().model_dump()
    return (
        (record.dataset == run.data.name or then["data"] == now["data"])
        and all(then[part] == now[part] for part in ("model", "share", "graph", "seed", "machine"))
        and record.measurement.get("details") == run.measurement.get("details")
        and then.get("filters", {}) == now["filters"]
        and not differing(split | now["split"], split | then["split"])
        and not differing(run.measurement["scoring"], scoring | record.measurement["scoring"])
    )


def _other_data(run: Run, record: Record) -> bool:
    if record.inputs is None:
        return record.training["data"] != run.training["data"]
    same = record.training["parts"] == run.training["parts"]
    return not same or record.measurement["candidates"] != run.measurement["candidates"]


def _is_another_variant(run: Run, record: Record, changed: list[str]) -> bool:
    """A profile's edit may lie between the two, but not an ablation, a sweep or another profile."""
    then: dict[str, Any] = record.training
    varied = then.get("varied")
    if varied is None:  # format 1 does not say, so go by what the ablations switch off
        switched = (pair for changes in run.model.ablations.values() for pair in changes.items())
        varied = [
            name for name, value in switched if then["settings"].get(name) == value != run.model.defaults.get(name)
        ]
    return bool(changed) and (
        then.get("profile", run.profile) != run.profile or bool({*varied, *run.varied} & {*changed})
    )
