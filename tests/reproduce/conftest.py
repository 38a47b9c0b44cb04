import json
import shutil
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

from hakg.data.planted import communities
from reproduce.adapter_files import ROOT
from tests.reproduce import warm_commands

MAIN = "from reproduce.cli import main; main()"
COUNTING = """
from pathlib import Path
from hakg import Recommender, Settings

class Model(Recommender):
    name = {name!r}
    label = {name!r}

    class Settings(Settings):
        power: float = 1.0

    def fit(self, train):
        with Path({log!r}).open("a") as log:
            print(self.name, file=log)
        {extra}
        self.table = (train.matrix @ train.matrix.T @ train.matrix).toarray()

    def score(self, users, items):
        return self.table[users, items] * self.settings.power
"""


class Workspace:
    """A user's folder with a small dataset, from which `hakg` is run as a command."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "fits.log"
        self.log.touch()
        self.add_data("shop")
        (folder / "small.toml").write_text('extends = "smoke"\ndatasets = ["shop"]\n')
        self.output = folder / "results" / "small"

    def add_data(self, name, seed=0):
        data = communities(seed=seed)
        graph = data.knowledge
        (self.folder / name).mkdir(exist_ok=True)
        log = {"user": data.user_ids[data.users], "item": data.item_ids[data.items], "timestamp": data.times}
        pd.DataFrame(log).to_csv(self.folder / name / "interactions.csv", index=False)
        triples = {"head": data.item_ids[graph.heads - data.n_users], "relation": "genre", "tail": graph.tails}
        pd.DataFrame(triples).to_csv(self.folder / name / "triples.csv", index=False)

    def adapter(self, file, name=None, extra="pass"):
        """A quick model that notes each of its fits."""
        (self.folder / file).write_text(COUNTING.format(name=name or file[:-3], log=str(self.log), extra=extra))
        return file

    def fits(self):
        """Since the last call."""
        names = sorted(self.log.read_text().splitlines())
        self.log.write_text("")
        return names

    def copy_checkout(self):
        """Commands then run this copy, as `python -c` looks in the current folder first."""
        for package in ("hakg", "baselines", "reproduce", "figures"):
            shutil.copytree(ROOT / package, self.folder / package)

    def words(self, arguments):
        words = list(map(str, arguments))
        if arguments[0] in ("run", "reproduce", "plan", "export", "import") and "--profile" not in words:
            words += ["--profile", "small.toml"] + ["--dataset", "shop"] * (arguments[0] not in ("reproduce", "plan"))
        return words

    def start(self, *arguments):
        """From a new interpreter, as a shell would."""
        words = [sys.executable, "-c", MAIN, *self.words(arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell ignores Ctrl-C in what it starts in the background, and children inherit that.
        restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(words, cwd=self.folder, preexec_fn=restore, **pipes)

    def hakg(self, *arguments, fails=False, cold=False):
        """Standard output, or standard error if it must fail. Unless `cold`, the libraries are imported beforehand."""
        if cold:
            out, err = (process := self.start(*arguments)).communicate(timeout=300)
            status = process.returncode
        else:
            status, out, err = warm_commands.run(MAIN, self.words(arguments), self.folder, timeout=300)
        assert (status != 0) == fails and "Traceback (most" not in err, out + err
        return err if fails else out

    def comparison(self, *models):
        return [
            "reproduce",
            "table-comparison",
            *(word for model in ("mostpop", *models) for word in ("--model", model)),
        ]

    def json(self, *arguments):
        return json.loads(self.hakg(*arguments, "--json"))

    def csv(self, target):
        return pd.read_csv(self.output / f"{target}.csv")


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path)
