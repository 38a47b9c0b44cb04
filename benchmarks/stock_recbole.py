"""Stock RecBole, with its own loaders, samplers and trainer, patched only so that it runs."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.knowledge_aware_recommender import KGAT
from recbole.trainer import Trainer
from recbole.utils import get_model, get_trainer

from baselines.bridge.mends import old_libraries
from hakg.protocol.parts import Split

SECONDS = 2.5  # for each pass; a longer one is extrapolated from its steps so far


def write_atomic_files(split: Split, folder: Path) -> None:
    knowledge, n_users = split.dataset.knowledge, split.dataset.n_users
    (folder / "data").mkdir()

    def write(suffix: str, **columns: Any) -> None:
        frame = pd.DataFrame({f"{name}:token": values for name, values in columns.items()})
        frame.to_csv(folder / "data" / f"data.{suffix}", sep="\t", index=False)

    for name, matrix in (("train", split.train), ("valid", split.validation), ("test", split.test)):
        users, items = matrix.nonzero()
        write(f"{name}.inter", user_id=users, item_id=items)
    write("kg", head_id=knowledge.heads, relation_id=knowledge.relations, tail_id=knowledge.tails)
    items = np.intersect1d(split.dataset.items, np.append(knowledge.heads, knowledge.tails) - n_users)
    write("link", item_id=items, entity_id=n_users + items)


class Stock:
    def __init__(self, folder: Path, model: str, **settings: Any) -> None:
        columns = {"inter": ["user_id", "item_id"], "kg": ["head_id", "relation_id", "tail_id"]}
        common = {
            "data_path": str(folder),
            "benchmark_filename": ["train", "valid", "test"],
            "load_col": columns | {"link": ["item_id", "entity_id"]},
            "eval_args": {"mode": "uni100"},
            "eval_batch_size": 101 * 256,
            "metrics": ["Hit", "NDCG", "MRR"],
            "use_gpu": False,
        }
        logging.disable(logging.WARNING)
        # Config sets aliases that NumPy 2 has dropped, and reads the command line.
        with (
            chdir(folder),
            patch.object(Config, "compatibility_settings"),
            patch.object(sys, "argv", ["recbole"]),
            patch.object(KGAT, "init_graph"),
            patch.dict(os.environ),
            old_libraries(),
        ):
            self.config = Config(model=model, dataset="data", config_dict=common | settings)
            self.train_data, _, self.test_data = data_preparation(self.config, create_dataset(self.config))
            self.model = get_model(model)(self.config, self.train_data._dataset)
            self.trainer = get_trainer(self.config["MODEL_TYPE"], model)(self.config, self.model)
        if model == "KGAT":
            with torch.no_grad():
                self.model.update_attentive_A()  # in place of init_graph

    def epoch_seconds(self, number: int = 0) -> float:
        """The model's own trainer chooses the passes, and each of them is cut short."""
        whole_pass, unrun = Trainer._train_epoch, []

        def short_pass(trainer: Trainer, loader: Any, *arguments: Any, **options: Any) -> Any:
            stamps: list[float] = []
            loss = whole_pass(trainer, _stamped(loader, stamps), *arguments, **options)
            steps = np.diff(stamps)[1:]  # the first warms up
            unrun.append(steps.mean() * len(loader) - (stamps[-1] - stamps[0]))
            return loss

        start = perf_counter()
        with patch.object(Trainer, "_train_epoch", short_pass), old_libraries():
            self.trainer._train_epoch(self.train_data, number)
        return perf_counter() - start + float(sum(unrun))

    def evaluation_seconds(self) -> float:
        start = perf_counter()
        with patch.object(np, "float", float, create=True):
            self.trainer.evaluate(self.test_data, load_best_model=False)
        return perf_counter() - start


def _stamped(loader: Any, stamps: list[float]) -> Iterator[Any]:
    """The loader's first batches. `stamps` gets the time at the start and after each step."""
    stamps.append(perf_counter())
    for batch in loader:
        yield batch
        stamps.append(perf_counter())
        if len(stamps) > 4 and stamps[-1] - stamps[1] > SECONDS:
            return
