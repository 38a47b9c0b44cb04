"""One self-contained HTML page with the verdicts, every figure and table, the data and the settings."""

import base64
from itertools import groupby
from pathlib import Path

import jinja2

from hakg.support.atomic import write_atomically
from reproduce.experiments.cells import Output, dataset_title
from reproduce.experiments.datasets import card_lines, cards
from reproduce.experiments.invocation import hakg_command
from reproduce.study import Study


def write_report(study: Study, outputs: dict[str, Output]) -> Path:
    sections = [
        {
            "name": name,
            "title": output.title,
            "output": output,
            "command": hakg_command(name, study.options),
            "picture": output.figure is not None
            and base64.b64encode((study.output / f"{name}.png").read_bytes()).decode(),
        }
        for name, output in outputs.items()
    ]
    settings = [
        (dataset_title(study, data), model.label, study.runs(model, data)[0].settings)
        for data in study.datasets
        for model in study.lineup.models
    ]
    template = jinja2.Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    page = template.render(
        focus="" if study.lineup.focus_name == "hakg" else study.lineup.focus.label,
        groupby=groupby,
        profile=study.profile.name,
        sections=sections,
        cards=map(card_lines, cards(study)),
        settings=settings,
    )
    write_atomically(study.output / "report.html", page.encode())
    return study.output / "report.html"
