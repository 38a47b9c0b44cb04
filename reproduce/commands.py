"""What each command does, once its flags are parsed."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from figures import tables
from hakg.protocol.metrics import METRICS
from hakg.support.errors import HakgError
from reproduce import outputs, targets
from reproduce.execution.display import console, duration
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, with_records
from reproduce.experiments.datasets import card_lines, cards
from reproduce.experiments.summaries import metric_label, number
from reproduce.options import CUTOFFS
from reproduce.profile import load_profile
from reproduce.study import Study
from reproduce.tasks.inspection import check_file

out = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def reproduce(study: Study, target: str, at_hand: bool) -> None:
    made = targets.make(study, target, at_hand)
    for output in made.outputs.values() if target not in targets.EVERYTHING else ():
        if output.table:
            out.print(tables.terminal(output.table), "")
        out.print(" ".join(output.notes))
    for files in made.files.values():
        out.print("Wrote " + ", ".join(map(_shown, files)), soft_wrap=True)
    _raise_if(made.failures)


def plan(study: Study, target: str, as_json: bool) -> None:
    from reproduce import plan as planning

    steps = planning.plan(study, target)
    left, counts = planning.seconds_left(study, steps), Counter(step.state for step in steps)
    unknown = sum(step.seconds is None for step in steps)
    if as_json:
        runs = [
            {"run": str(step.run)} | {key: value for key, value in vars(step).items() if key != "run"} for step in steps
        ]
        print(json.dumps({"seconds": left, "unknown": unknown, "runs": runs}))
    else:
        out.print(tables.terminal(planning.plan_table(steps)), "")
        states = ", ".join(f"{counts[state]} {state}" for state in ("done", "stale", "missing"))
        apart = f", apart from {unknown} whose time is unknown" if unknown else ""
        out.print(f"{len(steps)} runs: {states}. Time left on this machine: about {duration(left)}{apart}.")
    _raise_if(list(study.catalogue.broken.values()))


def run(study: Study, model: str, seed: int, assignments: list[str], as_json: bool) -> None:
    one = study.one_run(model, seed, dict(map(_setting, assignments)))
    _raise_if(study.runner.run([one]))
    record = study.store.get(one)
    if record is None:
        raise HakgError(f"No scores of {one.model.name} have been imported for this dataset, protocol and seed.")
    cell = with_records(study, Cell([one]), False)
    notes = caption(study, [cell])
    if not as_json:
        out.print(f"{one}: {_headline(study, cell)}; {duration(sum(record.seconds.values()))}")
        out.print(" ".join(notes))
        return
    metrics = [f"{name}@{cutoff}" for name in METRICS for cutoff in range(1, CUTOFFS + 1)] + study.metrics
    summary = {
        "model": one.model.name,
        "dataset": one.data.name,
        "profile": study.profile.name,
        "seed": seed,
        "settings": one.settings | record.log.chosen,
        "metrics": {metric: value for metric in metrics if np.isfinite(value := cell.scores(metric).mean())},
        "users": len(record.ranks.evaluated),
        "converged": record.log.converged,
        "best_epoch": record.log.best_epoch,
        "validation": [epoch.validation for epoch in record.log.epochs],
        "engine": record.log.engine,
        "seconds": sum(record.seconds.values()),
        "notes": " ".join(notes),
        "record": str(record.path),
    }
    print(json.dumps(summary))


def recommend(
    study: Study,
    model: str,
    seed: int,
    assignments: list[str],
    users: list[str] | None,
    top: int,
    explain: bool,
    as_json: bool,
    output: Path | None,
) -> None:
    from reproduce.recommending import as_frame, as_lines, stored_lists

    lists = stored_lists(study, study.one_run(model, seed, dict(map(_setting, assignments))), users, top, explain)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(tables.csv(as_frame(lists)).encode())  # in place, as it may be a pipe or a link
        console.print(f"Wrote {output}", soft_wrap=True)
    if as_json or not output:
        print(json.dumps(lists) if as_json else "\n".join(as_lines(lists)))


def data(study: Study, as_json: bool) -> None:
    (card,) = cards(study)
    if as_json:
        print(json.dumps(card))
    else:
        first, *rest = map(list, card_lines(card))
        out.print(tables.terminal(tables.Table(first, rest, text_columns=2)))


def check(study: Study, names: list[str]) -> None:
    small, failures = load_profile("smoke").settings, []
    for model in map(study.catalogue.find, names) if names else study.catalogue.installed:
        if not model.file:
            raise HakgError(f"{model.name} has imported scores and no adapter to check.")
        out.print(model.name)
        for finding in study.process.call(
            check_file, model.file, small.get(model.name, {}), with_torch=model.uses_torch
        ):
            detail = f": {finding.problem}\n        {finding.advice}" if finding.problem else ""
            out.print(f"  {'FAIL' if finding.problem else 'ok  '}  {finding.check}{detail}", soft_wrap=True)
            failures += [f"{model.name} fails the check that it {finding.check}."] * bool(finding.problem)
    _raise_if([*failures, *study.catalogue.broken.values()])


def export(study: Study, folder: Path) -> None:
    from reproduce.exchange import export_split

    out.print("Wrote " + ", ".join(map(_shown, export_split(study, folder))), soft_wrap=True)
    out.print("These files do not hide the test items: anyone with this package can work them out.")


def import_(study: Study, name: str, file: Path) -> None:
    from reproduce.exchange import import_scores

    cell = with_records(study, Cell([import_scores(study, name, file)]), False)
    out.print(f"{name} on {cell.dataset}: {_headline(study, cell)}. It now joins the comparisons on this data.")
    if depth := cell.records[0].result.get("depth"):
        out.print(f"Its shortest list has {depth:,} items that are new to the user, so longer cut-offs are gaps.")


def publish(study: Study, folder: Path) -> None:
    files, runs = outputs.publish(study, folder)
    out.print(f"Copied {files} files to {folder / study.profile.name}, and {runs} runs to {folder / 'runs'}.")


def _headline(study: Study, cell: Cell) -> str:
    return ", ".join(
        f"{metric_label(metric)} {number(cell.scores(metric).mean(), '{:.4f}')}" for metric in study.metrics
    )


def _setting(assignment: str) -> tuple[str, Any]:
    """The value is JSON, or else plain text. `none` lifts a cap."""
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise HakgError(f"Write --set as key=value, not {assignment!r}.")
    words = {"none": None, "true": True, "false": False}
    try:
        return name, words[text.lower()] if text.lower() in words else json.loads(text)
    except ValueError:
        return name, text


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _raise_if(failures: list[str]) -> None:
    if failures:
        raise HakgError("\n".join(dict.fromkeys(failures)))
