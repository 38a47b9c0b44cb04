"""Measuring and wrapping a figure's text, so that a name is never cut."""

import re

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path


def inches(text: str, size: float = 7) -> float:
    """The width of its longest line."""
    font = FontProperties(size=size)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72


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
