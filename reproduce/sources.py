"""Fingerprints of the source that a run depends on: its adapter and all that it imports from local files."""

import ast
import hashlib
import json
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
_OURS = ("hakg", "baselines", "reproduce", "figures")
_DECLARATIONS = {"label", "role", "grid", "ablations", "sweeps"}  # they choose or caption runs, and change none
Import = tuple[int, str, str]  # leading dots, module, imported name or ""


def digest(value: Any) -> str:
    """A short hash of JSON data, in which 1 and 1.0 are the same."""
    canonical = json.loads(json.dumps(value), parse_float=lambda text: int(f) if (f := float(text)).is_integer() else f)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:16]


def fingerprints(*starts: Path) -> dict[str, str]:
    """File name -> hash of its code, for these files and the local files that they import, however indirectly.

    Comments, docstrings and layout do not count, nor does the place where the code is installed.
    """
    folders = [start.parent for start in starts if not _is_ours(start) or start.parent.name == "baselines"]
    searched = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    folders += [folder for folder in searched if not any(folder.glob("*.dist-info"))]  # those hold installed libraries
    found: dict[Path, str] = {}
    waiting = list(starts)
    while waiting:
        file = waiting.pop()
        if file not in found:
            found[file], imports = _parse(file.read_bytes(), file.name)
            waiting += [target for each in imports for target in _resolve(each, file, folders)]
    return dict(sorted((_name(file, folders), code) for file, code in found.items()))


def _is_ours(file: Path) -> bool:
    return any(file.is_relative_to(ROOT / package) for package in _OURS)


def _name(file: Path, folders: list[Path]) -> str:
    bases = [ROOT] if _is_ours(file) else [folder for folder in folders if file.is_relative_to(folder)]
    return file.relative_to(bases[0] if bases else file.parent).as_posix()


def _resolve(statement: Import, importer: Path, folders: list[Path]) -> Iterator[Path]:
    dots, module, name = statement
    parts = module.split(".") if module else []
    for base in [importer.parents[dots - 1]] if dots else [ROOT] if parts[0] in _OURS else folders:
        path = base.joinpath(*parts)
        package = path / "__init__.py"
        if parts and path.with_suffix(".py").is_file():
            yield path.with_suffix(".py")
        elif name and path.is_dir() and (inner := list(_resolve((1, name, ""), package, []))):
            yield from inner
        elif package.is_file():
            # One name from our packages depends on the module that defines it, not on all that they export.
            exports = [each for each in _parse(package.read_bytes(), package.name)[1] if name and each[2] == name]
            yield from _resolve(exports[0], package, folders) if exports and _is_ours(package) else [package]


@lru_cache(maxsize=1024)
def _parse(source: bytes, name: str) -> tuple[str, list[Import]]:
    tree, imports = ast.parse(source, name), list[Import]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, node.module or "", alias.name) for alias in node.names]
        elif isinstance(node, ast.ClassDef) and "name" in map(_assigned, node.body):
            node.body = [statement for statement in node.body if _assigned(statement) not in _DECLARATIONS]
    return hashlib.sha256(_code(tree).encode()).hexdigest()[:16], imports


def _assigned(statement: ast.stmt) -> str:
    return getattr(statement.targets[0], "id", "") if isinstance(statement, ast.Assign) else ""


def _code(node: Any) -> str:
    """Like ast.dump without docstrings and empty fields, which differ between Python versions."""
    if isinstance(node, list):
        return "[" + "".join(map(_code, node)) + "]"
    if isinstance(node, ast.Constant):
        return ascii(node.value) + ","
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    fields = "".join(name + _code(value) for name, value in ast.iter_fields(node) if value not in (None, []))
    return f"{type(node).__name__}({fields})"
