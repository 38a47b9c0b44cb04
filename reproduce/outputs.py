"""A target's files in results/<profile>/, and publishing them with the runs behind them."""

import json
import zlib
from pathlib import Path

import pandas as pd

from figures import tables
from figures.latex_table import latex_table
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapter_files import ROOT
from reproduce.experiments.cells import Cell, Output
from reproduce.identity.fingerprints import digest
from reproduce.records import read_record
from reproduce.shipped import Shipped
from reproduce.study import Study

_BEHIND = "behind"  # for each target, the paths of the records that it was made from
_UNPUBLISHED = {"fig-explain"}  # it shows names from the datasets, which are not ours to pass on


class NotDrawn(HakgError):
    """The CSV was written, and the figure could not be."""


def write(study: Study, name: str, output: Output, cells: list[Cell]) -> list[Path]:
    if any(not cell.records for cell in cells) and _seeds_before(study, name).min() > 0:
        _keep_aside(study, _files(study, name))  # a whole output gives way to one with gaps
    data = output.data.drop(columns=["marks", "focus", "dataset_title"], errors="ignore")
    texts = {"csv": tables.csv(data.assign(profile=study.profile.name))}
    if output.figure is None:
        assert output.table
        texts["md"] = tables.markdown(output.table, output.title, output.notes)
        texts["tex"] = latex_table(output.table, name, output.title, output.notes)
    for suffix, text in texts.items():
        write_atomically(study.output / f"{name}.{suffix}", text.encode())
    own = (record for cell in cells if not cell.stale for record in cell.records if not record.shipped)
    paths = sorted({str(record.path.relative_to(study.results)) for record in own if record.path})
    write_atomically(study.output / _BEHIND / f"{name}.json", json.dumps(paths).encode())
    pictures = [] if output.figure is None else _draw(study, name, output)
    return [*pictures, *(study.output / f"{name}.{suffix}" for suffix in texts)]


def has_numbers(study: Study, name: str) -> bool:
    return bool(_seeds_before(study, name).max() > 0)


def publish(study: Study, folder: Path) -> tuple[int, int]:
    """Returns how many files and runs were kept."""
    kinds = (".png", ".csv", ".md", ".toml")
    files = [file for file in sorted(study.output.glob("*")) if file.suffix in kinds and file.stem not in _UNPUBLISHED]
    if not files:
        raise HakgError(f"{study.output} has no outputs yet.")
    paths = set()
    for listed in (study.output / _BEHIND).glob("*.json"):
        try:
            paths |= set(json.loads(listed.read_bytes())) if study.output / f"{listed.stem}.csv" in files else set()
        except ValueError:
            raise HakgError(f"{listed} is damaged. Make {listed.stem} again.") from None
    records = [record for path in sorted(paths) if not (record := read_record(study.results / path)).disturbed]
    Shipped(folder).add(sorted(records, key=lambda record: record.environment["date"]))
    for file in files:
        write_atomically(folder / study.profile.name / file.name, file.read_bytes())
    return len(files), len(records)


def _seeds_before(study: Study, name: str) -> pd.Series:
    """The runs behind each row of the output that is there now."""
    try:
        return pd.read_csv(study.output / f"{name}.csv").get("seeds", pd.Series([1]))
    except (OSError, ValueError):
        return pd.Series([0])


def _files(study: Study, name: str) -> list[Path]:
    return sorted(file for stem in (name, f"{name}-column") for file in study.output.glob(f"{stem}.*"))


def _keep_aside(study: Study, files: list[Path]) -> None:
    for file in files:
        write_atomically(study.output / "replaced" / file.name, file.read_bytes())


def _draw(study: Study, name: str, output: Output) -> list[Path]:
    """Drawing takes seconds, so it is skipped when neither the numbers nor the drawing code have changed."""
    assert output.figure is not None
    code = [file.read_text("utf-8") for file in sorted((ROOT / "figures").glob("*.py"))]
    files = [study.output / f"{name}{end}" for end in (".pdf", ".tex", "-column.pdf", "-column.tex", ".png")]

    def state() -> bytes:
        return digest([drawn, [file.exists() and zlib.crc32(file.read_bytes()) for file in files]]).encode()

    drawn = digest([tables.csv(output.figure), output.title, output.notes, code])
    stamp = study.results / "cache" / "drawn" / study.profile.name / name
    if not stamp.exists() or stamp.read_bytes() != state():
        from figures.fonts import Undrawable
        from figures.page import render

        try:
            contents = render(output.figure, name, output.title, output.notes)
        except Undrawable as error:
            _keep_aside(study, earlier := [file for file in files if file.exists()])
            for file in earlier:  # they show other numbers than the CSV now does
                file.unlink()
            raise NotDrawn(f"{name}.csv is written, but {name} is not drawn: {error}") from None
        for file in files:
            write_atomically(file, contents[file.name])
        write_atomically(stamp, state())
    return files
