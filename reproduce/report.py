"""One self-contained HTML page with the verdicts, every figure and table, the data and the settings."""

import base64
import shlex
from pathlib import Path

import jinja2

from hakg.support.atomic import write_atomically
from reproduce.experiments.cells import Output
from reproduce.experiments.datasets import card_lines, cards
from reproduce.options import Options
from reproduce.study import Study


def write_report(study: Study, titles: dict[str, str], outputs: dict[str, Output]) -> Path:
    sections = [
        {
            "name": name,
            "title": titles[name],
            "output": output,
            "command": shlex.join(["hakg", "reproduce", name, *_flags(study.options)]),
            "picture": output.figure is not None
            and base64.b64encode((study.output / f"{name}.png").read_bytes()).decode(),
        }
        for name, output in outputs.items()
    ]
    settings = [
        (data.name, model.label, study.runs(model, data)[0].settings)
        for data in study.datasets
        for model in study.lineup.models
    ]
    template = jinja2.Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    page = template.render(
        profile=study.profile.name, sections=sections, cards=map(card_lines, cards(study)), settings=settings
    )
    write_atomically(study.output / "report.html", page.encode())
    return study.output / "report.html"


def _flags(options: Options) -> list[str]:
    """Those that bear on the results."""
    lists = {"--dataset": options.datasets, "--model": options.models, "--metric": options.metrics}
    names = ("profile", "focus", "seeds", "split", "ratio", "cut", "min_rating", "core", "repeats", "ranking", "users")
    single = {f"--{name.replace('_', '-')}": getattr(options, name) for name in (*names, "reuse")}
    given = {flag: [value] for flag, value in single.items() if value is not None} | lists
    return [word for flag, values in given.items() for value in values for word in (flag, str(value))] + [
        "--refit"
    ] * options.refit
