"""Lists from a stored model. A list is a measurement like any other, so only what is not stored yet is done."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hakg.protocol.lists import check_length, trained_on, user_numbers
from hakg.protocol.naming import described
from hakg.protocol.settings import Scoring
from hakg.support.errors import HakgError
from reproduce.execution import fitted
from reproduce.execution.display import console
from reproduce.experiments.captions import dataset_name
from reproduce.options import Options
from reproduce.runs import Run, split_of
from reproduce.study import Study

Lists = list[dict[str, Any]]


def recommend(
    model: str | os.PathLike,
    dataset: str | os.PathLike = "ml-100k",
    users: Iterable[object] | None = None,
    top: int = 20,
    explain: bool = False,
    *,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
    results: str | os.PathLike = "results",
    **options: Any,
) -> Lists:
    """What `hakg recommend --json` prints. `options` are its other flags, such as profile="cpu"."""
    with Study(Options(datasets=[os.fspath(dataset)], results=Path(results), **options)) as study:
        return stored_lists(study, study.one_run(os.fspath(model), seed, settings or {}), users, top, explain)


def stored_lists(study: Study, run: Run, users: Iterable[object] | None, top: int, explain: bool) -> Lists:
    if not run.model.file:
        raise HakgError(f"{run.model.name} has imported scores and no adapter to make lists.")
    if explain and not run.model.explains:
        raise HakgError(f"{run.model.name} gives no explanations. HAKG, KPRN, RKGE and adapters with explain() do.")
    split = split_of(run.data, run.split)
    try:
        numbers = user_numbers(split.dataset, users)
    except HakgError as error:
        used = dataset_name(run.data, study)
        raise HakgError(f"{error}" + f" The data in use is {used}." * (used != run.data.name)) from None
    check_length(len(numbers), top, explain)
    if cold := int((trained_on(split).getnnz(axis=1)[numbers] == 0).sum()):
        console.print(f"Users with no training interaction, whose lists cannot follow their tastes: {cold:,}.")
    details = {"users": numbers.tolist(), "top": int(top), "explain": bool(explain)}
    run = replace(run, task="recommend", scoring=Scoring(), details=details)
    if _is_stored_without_weights(study, run):
        console.print(f"The stored run of {run.model.name} has no weights, so it is fitted again.")
    failures, record = study.runner.run([run]), study.store.get(run)
    if record is None:
        raise HakgError("\n".join(failures))
    return described(split.dataset, numbers, record.result)


def _is_stored_without_weights(study: Study, run: Run) -> bool:
    folder = None if study.store.get(run) else study.store.attempt(run)
    if folder is None or not any(folder.glob("*-*.json")):
        return False
    return not any(folder.glob("*.safetensors" if run.model.on_shared_loop else fitted.FILE))


def as_frame(lists: Lists) -> pd.DataFrame:
    """A row for each listed item, with its heaviest path."""
    rows = [{"user": own["user"], "rank": rank} | item for own in lists for rank, item in enumerate(own["items"], 1)]
    frame = pd.DataFrame(rows or {"user": [], "rank": [], "item": [], "score": []})
    if "paths" in frame:
        frame["path"] = [paths[0]["text"] if paths else "" for paths in frame.pop("paths")]
    return frame


def as_lines(lists: Lists, paths: int = 3) -> Iterable[str]:
    for own in lists:
        yield f"User {own['user']}"
        for rank, item in enumerate(own["items"], 1):
            name = f"{item['name']} [{item['item']}]" if "name" in item else item["item"]
            yield f"{rank:4}  {'' if item['score'] is None else format(item['score'], '.4g'):>9}  {name}"
            yield from (f"{'':17}{path['weight']:<+8.2g} {path['text']}" for path in item.get("paths", [])[:paths])
            if item.get("paths") == []:
                yield f"{'':17}No path is behind this score."
