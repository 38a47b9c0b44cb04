"""LaTeX for a two-column article: text kept as text, the room that it takes, and a figure's floats."""

import re
import unicodedata
from typing import NamedTuple

from figures.notes import Detail, printed

POINTS_AN_INCH = 72.27
PAGE_HEIGHT = 626.0  # in points. This and the widths are ACM's sigconf, which is within 3% of IEEE's


class Span(NamedTuple):
    width: float
    star: str  # after the float's name


COLUMN, PAGE = Span(241.0, ""), Span(506.0, "*")

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_MATH = {
    **dict(zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)),
    **{"Δ": "Delta", "±": "pm", "≈": "approx", "×": "times", "≥": "geq", "≤": "leq", "∞": "infty", "→": "rightarrow"},
    **{"←": "leftarrow", "▲": "bigtriangleup"},
}
_RAISED = {"†": "dagger", "‡": "ddagger", "§": "mathsection", "¶": "mathparagraph", "°": "circ"}
# Symbols come from the maths fonts. Without cm-super the text ones are bitmaps, on which microtype fails.
_ESCAPED = {
    **{character: "\\" + character for character in "&%#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "*": "{*}", '"': r'\texttt{"}'},
    **{"$": r"$\$$", "`": r"\`{}", "–": "--", "−": "$-$", "\u00a0": "~", "\u200b": r"\allowbreak{}"},
    **{character: rf"${{\{name}}}$" for character, name in _MATH.items()},
    **{character: rf"$^{{\{name}}}$" for character, name in _RAISED.items()},
}
# In ems, for Computer Modern at 7 points. Other text faces and sizes are narrower.
_EMS = {
    " \u00a0.,:;'!|ijl[]": 0.39,
    "frstI-()": 0.47,
    "0123456789–*†‡§¶°/acegoz": 0.57,
    "w+−±≈×@#": 0.94,
    "mM%": 1.06,
    "W—": 1.16,
}
_EM = {character: width for characters, width in _EMS.items() for character in characters} | {"\u200b": 0.0}
_LONGEST_WORD = 18


def escape(text: str) -> str:
    apart = re.sub("-(?=-)", "-\u200b", breakable(text))  # two hyphens would become a dash
    return "".join(_ESCAPED.get(character, character) for character in apart)


def breakable(text: str) -> str:
    """On one line, with places to break inside a word that a column might not hold."""

    def loosened(word: re.Match[str]) -> str:
        return "\u200b".join(re.findall(r"[^/_=-]{1,14}[/_=-]?|.", word[0]))

    line = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", unicodedata.normalize("NFC", text))
    return re.sub(rf"[^ \u00a0\u200b]{{{_LONGEST_WORD + 1},}}", loosened, line)


def ems(text: str) -> float:
    """An upper estimate of its width."""
    return sum(_EM.get(each, 0.64 if each.islower() else 0.88 if each.isascii() else 1.0) for each in text)


def lines(text: str, size: float, width: float) -> int:
    """About how many it takes at this font size."""
    return 1 + int(1.08 * size * ems(text) / width)


def file(packages: str, notes: list[str], floats: list[list[str]]) -> str:
    """The floats, under comments that say what they need and hold the details."""
    body = [line for each in floats for line in each]
    comments = [rf"Needs \usepackage{{{packages}}}."]
    if foreign := sorted({each for each in "".join(body) if each > "\u017f" and each not in "‘’“”—…"}):
        comments.append(f"pdfLaTeX cannot set {' '.join(foreign)}. Use XeLaTeX or LuaLaTeX, with a font that can.")
    comments += [" ".join(note.split()) for note in notes if isinstance(note, Detail)]
    return "\n".join([*(f"% {comment}" for comment in comments), *body, ""])


def caption(kind: str, name: str, title: str, part: int, notes: str = "") -> list[str]:
    """What is too tall for a page goes on in a further float, whose label ends in its number."""
    heading = escape(title) + " (continued)" * bool(part)
    text = rf"\caption[{heading}]{{{heading}. \textmd{{{notes}}}}}" if notes else rf"\caption{{{heading}.}}"
    return [text, rf"\label{{{kind}:{name}{f'-{part + 1}' * bool(part)}}}"]


def room_for_figure(span: Span, title: str, notes: list[str]) -> float:
    """The inches of a page that its caption leaves."""
    text = " ".join(["Figure 10: (continued)", title, *printed(notes)])
    return (PAGE_HEIGHT - 24 - 11 * lines(text, 8.2, span.width)) / POINTS_AN_INCH


def figure(name: str, title: str, notes: list[str], span: Span, widths: list[float]) -> str:
    """A float for each page of `name`.pdf. `widths` are theirs, in inches."""
    floats = []
    for part, width in enumerate(widths):
        options = rf"width={min(1, width * POINTS_AN_INCH / span.width):.3g}\linewidth" + f",page={part + 1}" * bool(
            part
        )
        floats.append(
            [
                rf"\begin{{figure{span.star}}}[tp]\centering",
                rf"\includegraphics[{options}]{{{name}.pdf}}",
                rf"\providecommand{{\Description}}[1]{{}}\Description{{{escape(title)}}}",  # ACM asks for one
                *caption("fig", name, title, part, escape(" ".join(printed(notes)))),
                rf"\end{{figure{span.star}}}",
            ]
        )
    return file("graphicx", notes, floats)
