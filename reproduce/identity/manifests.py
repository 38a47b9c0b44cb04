"""A manifest lists a run's inputs, as in {"adapter/net.py": "code:1f3a…"}.

A name starts with the place that it is relative to, so that a copy elsewhere has the same manifest. A state is how
the input was read, then its hash.
"""

import hashlib
import json
import os
from pathlib import Path

from reproduce.adapter_files import ROOT
from reproduce.identity.fingerprints import code_hash, digest

Manifest = dict[str, str]
LOG = "inputs.jsonl"
ABSENT = "absent"
PACKAGES = tuple(ROOT / name for name in ("hakg", "baselines", "reproduce", "figures"))


def name_of(path: str, adapter: str) -> str:
    if not Path(path).is_absolute():
        return f"cwd/{path}"
    if any(map((real := Path(path).resolve()).is_relative_to, PACKAGES)):
        return f"install/{real.relative_to(ROOT)}"
    home = (ROOT / adapter).parent
    for folder in () if Path(path).is_relative_to(home) else _python_path():
        if Path(path).is_relative_to(folder) and _on_python_path(inner := os.path.relpath(path, folder)) == Path(path):
            return f"pythonpath/{inner}"
    return f"adapter/{os.path.relpath(path, home)}"


def state_of(name: str, how: str, adapter: str) -> str:
    """`how` is "file", "names" for a folder's, "value" for a variable's, or "code" and then some of its classes."""
    place, _, rest = name.partition("/")
    kind, *classes = how.split()
    if kind == "value":
        return f"{how}:{digest(os.environ.get(rest))}"
    folders = {"install": ROOT, "adapter": (ROOT / adapter).parent, "cwd": Path()}
    path = folders[place] / rest if place in folders else _on_python_path(rest)
    try:
        if kind == "code":
            return f"{how}:{code_hash(path.read_bytes(), tuple(classes))}"
        if kind == "names":
            return f"{how}:{digest(sorted(each.name for each in path.iterdir() if each.name != '__pycache__'))}"
        with path.open("rb") as file:
            return f"{how}:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    except (OSError, SyntaxError, ValueError):
        return f"{how}:{ABSENT}"


def read_log(file: Path) -> Manifest:
    """A later line replaces an earlier one, and null withdraws it. A damaged log vouches for nothing."""
    try:
        entries = dict(map(json.loads, file.read_bytes().splitlines()))
    except (OSError, ValueError, TypeError):
        return {}
    return {name: state for name, state in sorted(entries.items()) if state}


def only_code(manifest: Manifest) -> Manifest:
    return {name: state for name, state in manifest.items() if state.startswith("code")}


class Snapshot:
    """The inputs as a command first saw them, so that it keeps to one version of each."""

    def __init__(self) -> None:
        self._states: dict[tuple[str, str, str], str] = {}

    def changed(self, manifest: Manifest, adapter: str) -> list[str]:
        found = []
        for name, state in manifest.items():
            question = name, state.partition(":")[0], "" if name.startswith("install/") else adapter
            if question not in self._states:
                self._states[question] = state_of(*question)
            if self._states[question] != state:
                found.append(name.partition("/")[2])
        return found


def _python_path() -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _on_python_path(name: str) -> Path:
    return next((folder / name for folder in _python_path() if (folder / name).exists()), Path(os.devnull, name))
