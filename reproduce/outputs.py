"""A target's files in results/<profile>/, and publishing them with the runs behind them."""

import json
import shutil
import zlib
from pathlib import Path

import pandas as pd

from figures import tables
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapter_files import ROOT
from reproduce.experiments.cells import Cell, Output
from reproduce.identity.fingerprints import digest
from reproduce.records import read_record
from reproduce.shipped import Shipped
from reproduce.study import Study

_BEHIND = "behind"  # for each target, the paths of the records that it was made from


def write(study: Study, name: str, title: str, output: Output, cells: list[Cell]) -> list[Path]:
    if any(not cell.records for cell in cells) and _seeds_before(study, name).min() > 0:
        (replaced := study.output / "replaced").mkdir(exist_ok=True)  # a whole output gives way to one with gaps
        for file in study.output.glob(f"{name}.*"):
            shutil.copy(file, replaced)
    data = output.data.drop(columns=["marks", "focus"], errors="ignore").assign(profile=study.profile.name)
    texts = {"csv": tables.csv(data)}
    if output.figure is None:
        assert output.table
        parts = output.table, title, output.notes
        texts |= {"md": tables.markdown(*parts), "tex": tables.latex(*parts)}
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
    files = [file for file in sorted(study.output.glob("*")) if file.suffix in (".png", ".csv", ".md", ".toml")]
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


def _draw(study: Study, name: str, output: Output) -> list[Path]:
    """Drawing takes seconds, so it is skipped when neither the numbers nor the drawing code have changed."""
    assert output.figure is not None
    code = [file.read_text("utf-8") for file in sorted((ROOT / "figures").glob("*.py"))]
    files = [study.output / f"{name}.{suffix}" for suffix in ("pdf", "png")]

    def state() -> bytes:
        return digest([drawn, [file.exists() and zlib.crc32(file.read_bytes()) for file in files]]).encode()

    drawn = digest([tables.csv(output.figure), output.notes, code])
    stamp = study.results / "cache" / "drawn" / study.profile.name / name
    if not stamp.exists() or stamp.read_bytes() != state():
        from figures.page import render

        for suffix, content in render(output.figure, output.notes).items():
            write_atomically(study.output / f"{name}.{suffix}", content)
        write_atomically(stamp, state())
    return files
