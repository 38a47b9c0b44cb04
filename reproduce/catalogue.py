"""Finding the models: HAKG, every file in baselines/, files named by path, and imported scores."""

import json
import pickle
import re
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapter_files import BASELINES, HAKG_FILE, location
from reproduce.adapters import Adapter
from reproduce.execution.process import Process
from reproduce.identity.fingerprints import digest
from reproduce.identity.manifests import Snapshot
from reproduce.identity.observer import observed
from reproduce.tasks.inspection import describe_class

PAPER_ORDER = ["hakg", "mostpop", "bprmf", "neumf", "cke", "fmg", "mcrec", "han", "rkge", "kprn", "kgat"]


class Catalogue:
    """Adapters are imported in another process, so a broken one harms nothing, and described only once per edit."""

    def __init__(self, results: Path, process: Process, snapshot: Snapshot) -> None:
        self.results, self.process, self.snapshot = results, process, snapshot
        self.broken: dict[Path, str] = {}
        self._described: dict[Path, Adapter] = {}

    @cached_property
    def installed(self) -> list[Adapter]:
        """The paper's, later models, references, then the user's. Broken files are left out and noted."""
        found: dict[str, Adapter] = {}
        files = [HAKG_FILE, *(file for file in sorted(BASELINES.glob("*.py")) if file.name[0] not in "_.")]
        adapters = [adapter for file in files if (adapter := self._attempt(file))]
        for adapter in sorted(adapters, key=lambda each: self._home(each.name).name != Path(each.file).name):
            if found.setdefault(adapter.name, adapter) is not adapter:
                clash = f"the name {adapter.name!r} is taken by {found[adapter.name].file}."
                self.broken[BASELINES / Path(adapter.file).name] = f"{adapter.file}: {clash}"
        return sorted(found.values(), key=display_order)

    @property
    def imported(self) -> list[Adapter]:
        names = []
        for file in (self.results / "imported").glob("*.json"):
            try:
                names.append(json.loads(file.read_bytes())["name"])
            except (ValueError, KeyError, TypeError):
                raise HakgError(f"{file} is damaged. Delete it, and import that model's scores again.") from None
        return [Adapter(name, name, "") for name in sorted(names)]

    def add_imported(self, name: str) -> None:
        write_atomically(self.results / "imported" / f"{digest(name)}.json", json.dumps({"name": name}).encode())

    def find(self, wanted: str) -> Adapter:
        """By name, or by the path of a .py file."""
        if adapter := self.find_unless_broken(wanted):
            return adapter
        raise HakgError("\n".join(self.broken.values()))

    def find_unless_broken(self, wanted: str) -> Adapter | None:
        if wanted.endswith(".py"):
            file = Path(wanted).expanduser().resolve()
            if not file.is_file():
                raise HakgError(f"There is no adapter file {wanted}.")
            return self._attempt(file)
        home = self._home(wanted.lower())  # looked at first, to spare importing every adapter
        if wanted.isidentifier() and home.is_file():
            adapter = self._attempt(home)
            if adapter is None or adapter.name == wanted.lower():
                return adapter
        known = {adapter.name: adapter for adapter in (*self.imported, *self.installed)}
        if wanted in known:
            return known[wanted]
        close = get_close_matches(wanted.lower(), known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The models: {', '.join(known)}."
        raise HakgError("\n".join([f"No model is named {wanted!r}. {hint}", *self.broken.values()]))

    def _attempt(self, file: Path) -> Adapter | None:
        try:
            return None if file in self.broken else self._describe(file)
        except HakgError as error:
            self.broken[file] = str(error)
            return None

    @staticmethod
    def _home(name: str) -> Path:
        return HAKG_FILE if name == "hakg" else BASELINES / f"{name}.py"

    def _describe(self, file: Path) -> Adapter:
        if file not in self._described:
            cached = self.results / "cache" / "adapters" / f"{digest(location(file))}.json"
            self._described[file] = self._remembered(file, cached) or self._inspected(file, cached)
        return self._described[file]

    def _remembered(self, file: Path, cached: Path) -> Adapter | None:
        with suppress(OSError, ValueError, TypeError):
            fields, inputs = json.loads(cached.read_bytes())
            if not self.snapshot.changed(inputs, location(file)):
                return Adapter(file=location(file), **fields)
        return None

    def _inspected(self, file: Path, cached: Path) -> Adapter:
        try:
            likely_torch = re.search(rb"torch|recbole", file.read_bytes(), re.IGNORECASE) is not None
            call = pickle.dumps([describe_class])
            fields, inputs = self.process.call(observed, location(file), None, call, with_torch=likely_torch)
        except HakgError as error:
            raise HakgError(f"{location(file)}: {error}") from None
        write_atomically(cached, json.dumps([fields, inputs]).encode())
        self.snapshot.changed(fields["code"], location(file))  # this version is now the command's
        return Adapter(file=location(file), **fields)


def display_order(adapter: Adapter) -> tuple[int, int, str]:
    place = PAPER_ORDER.index(adapter.name) if adapter.name in PAPER_ORDER else len(PAPER_ORDER)
    return place, {"modern": 0, "added": 2}.get(adapter.role, 1), adapter.name
