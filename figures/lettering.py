"""Measuring and wrapping a figure's text, so that a name is never cut."""

import re
from functools import lru_cache

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path


def inches(text: str, size: float = 7) -> float:
    """The width of its longest line."""
    return max(_inches(line, size, tuple(matplotlib.rcParams["font.family"])) for line in text.split("\n"))


def wrapped(text: str, width: float, size: float = 7) -> str:
    """Lines of at most `width` inches. A word that is longer than that is broken."""
    if inches(text, size) <= width:
        return text
    lines = [""]
    for word in re.findall(r"[^ \n]+ *|\n", text):
        for piece in [word] if inches(word.rstrip(), size) <= width else word:
            if piece == "\n" or inches(lines[-1] + piece.rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece.strip("\n")
    return "\n".join(line.rstrip() for line in lines)


@lru_cache(maxsize=4096)
def _inches(line: str, size: float, families: tuple[str, ...]) -> float:
    return text_to_path.get_text_width_height_descent(line, FontProperties(family=families, size=size), False)[0] / 72
