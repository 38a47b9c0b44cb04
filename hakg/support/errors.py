"""The error whose message is meant for the user."""

import sysconfig
import traceback
from pathlib import Path


class HakgError(Exception):
    """Bad input or a model that misbehaves. The command line prints the message without a traceback."""


def describe(error: BaseException) -> str:
    """One line on any error: its message, and for an unexpected one the last place in code that is not a library's."""
    if isinstance(error, HakgError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    libraries = ("<", str(Path(__file__).parents[1]), *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib")))
    own = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{'' if isinstance(error, SyntaxError) else place}"
