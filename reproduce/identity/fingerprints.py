"""Short hashes of data and of code."""

import ast
import hashlib
import json
from functools import lru_cache
from typing import Any

DECLARATIONS = ("label", "role", "grid", "tuned_apart", "ablations", "sweeps")  # they choose or caption runs


def digest(value: Any) -> str:
    """Of JSON data, in which 1 and 1.0 are the same."""
    canonical = json.loads(json.dumps(value), parse_float=lambda text: int(f) if (f := float(text)).is_integer() else f)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:16]


@lru_cache(maxsize=1024)
def code_hash(source: bytes, classes: tuple[str, ...] = ()) -> str:
    """Without comments, layout, docstrings that no code reads, and the declarations of these classes."""
    tree = ast.parse(source)
    for node in ast.walk(tree) if classes else ():
        if isinstance(node, ast.ClassDef) and node.name in classes:
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
            node.body = [each for each in node.body if _assigned(each) not in {*DECLARATIONS} - used]
    return hashlib.sha256(_code(tree, b"__doc__" in source).encode()).hexdigest()[:16]


def _assigned(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def _code(node: Any, docstrings: bool) -> str:
    """Like ast.dump without empty fields, which differ between Python versions."""
    if isinstance(node, list):
        return "[" + "".join(_code(each, docstrings) for each in node) + "]"
    if isinstance(node, ast.Constant):
        return ascii(node.value) + ","
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and not docstrings:
        return ""
    fields = [name + _code(value, docstrings) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return f"{type(node).__name__}({''.join(fields)})"
