"""The commands that repeat a study's conditions, for captions and the report."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from reproduce.adapter_files import location
from reproduce.adapters import Adapter
from reproduce.options import Options

_LISTS = ("datasets", "models", "metrics")
_SINGLE = ("focus", "seeds", "split", "ratio", "cut", "min_rating", "core", "repeats", "ranking", "users", "reuse")


def hakg_command(target: str, options: Options) -> str:
    words = ["hakg", "reproduce", target]
    for name, values in _given(options).items():
        flag = "--" + (name[:-1] if name in _LISTS else name).replace("_", "-")
        words += [word for value in values for word in (flag, value)]
    return shlex.join(words + ["--refit"] * options.refit)


def tuning_command(options: Options, models: list[Adapter], variants: bool) -> str:
    """It tunes these models, or the variants of the one, on the same data and protocol."""
    files = (each for each in (*options.models, options.focus or "") if each.endswith(".py"))
    typed = {location(Path(file).expanduser().resolve()): file for file in files}
    names = [typed.get(model.file, model.name) for model in models]
    alone = ["mostpop"] * all(name.endswith(".py") for name in names)  # files would join all the usual models
    whom = (
        replace(options, models=[], focus=names[0]) if variants else replace(options, models=names + alone, focus=None)
    )
    words = ["make", "tune-variants" if variants else "tune"]
    for name, values in _given(replace(whom, metrics=[], seeds=None, reuse=None)).items():
        text = " ".join(value.replace(" ", "\\ ") if name in _LISTS else value for value in values)
        quoted = f'"{text}"' if " " in text and re.fullmatch(r"[\w ./-]+", text) else shlex.quote(text)
        words.append(f"{name.upper()}={quoted}")
    return " ".join(words)


def _given(options: Options) -> dict[str, list[str]]:
    """Those that bear on the results, where they are not the defaults."""
    values = {name: getattr(options, name) for name in ("profile", *_LISTS, *_SINGLE)}
    return {
        name: [*map(str, value if name in _LISTS else [value])]
        for name, value in values.items()
        if value != getattr(Options(), name)
    }
