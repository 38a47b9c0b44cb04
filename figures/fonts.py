"""Fonts for names in any script. What no installed font can draw is refused, and never drawn as empty boxes."""

import unicodedata
from contextlib import suppress

import matplotlib
from matplotlib import font_manager

USUAL = "DejaVu Sans"  # it comes with matplotlib, and has Latin, Greek and Cyrillic


class Undrawable(Exception):
    pass


def families(text: str) -> list[str]:
    """The usual one, then installed ones for what it lacks."""
    found, missing = [USUAL], _lacking(text, [USUAL])
    # Matplotlib's own list is cached, and misses a font that was installed because of our message.
    for path in sorted(font_manager.findSystemFonts(), key=_preference) if missing else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # damaged, or bitmaps only
            font = font_manager.get_font(path)
            if covered := {character for character in missing if font.get_char_index(ord(character))}:
                font_manager.fontManager.addfont(path)
                found.append(font.family_name)
                missing -= covered
        if not missing:
            break
    return found


def require(texts: list[str], names: list[str]) -> None:
    """That these families can draw each text."""
    shapes = matplotlib.__version_info__ >= (3, 11)
    for text in texts:
        if missing := _lacking(text, names):
            raise Undrawable(
                f"no installed font has {min(missing)!r}, in {text!r}. Install one that does, such as Noto Sans for "
                "that script, or change the name: a model's `label`, or the `title` in dataset.toml."
            )
        if not shapes and any(unicodedata.bidirectional(character) in ("R", "AL") for character in text):
            raise Undrawable(f"{text!r} reads from right to left, which needs matplotlib 3.11 or newer.")


def _lacking(text: str, names: list[str]) -> set[str]:
    if text.isascii():
        return set()
    fonts = [font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[name]))) for name in names]
    return {each for each in set(text) if each.isprintable() and not any(f.get_char_index(ord(each)) for f in fonts)}


def _preference(path: str) -> tuple[bool, bool, str]:
    return "sans" not in path.lower(), "regular" not in path.lower(), path
