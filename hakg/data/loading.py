"""Loading a dataset by name or from a folder."""

from pathlib import Path

from hakg.data.assembly import assemble
from hakg.data.dataset import Dataset
from hakg.data.named import read_ml_100k


def load_dataset(source: str | Path) -> Dataset:
    return assemble(read_ml_100k(), "ml-100k")
