"""One style for every figure. Marker and dash tell models apart without colour."""

import zlib
from typing import Any, NamedTuple

import pandas as pd
import seaborn as sns

FOCUS_WIDTH = 1.9

# Paul Tol's muted and vibrant colours, which stay distinct under colour blindness. Only the focus is red and round.
_FOCUS = ("#CC3311", "o")
_KNOWN = {
    "hakg": ("#882255", "h"),
    "mostpop": ("#777777", "x"),
    "bprmf": ("#0077BB", "s"),
    "neumf": ("#33BBEE", "v"),
    "cke": ("#117733", "^"),
    "fmg": ("#999933", "<"),
    "mcrec": ("#EE7733", ">"),
    "han": ("#44AA99", "P"),
    "rkge": ("#CC6677", "X"),
    "kprn": ("#AA4499", "p"),
    "kgat": ("#332288", "D"),
    "itemknn": ("#777777", "v"),
    "ease": ("#000000", "s"),
    "ials": ("#882255", "^"),
    "lightgcn": ("#997700", "D"),
    "multvae": ("#6699CC", "<"),
    "rp3beta": ("#009988", ">"),
    "walkboost": ("#004488", "p"),
    "cfkg": ("#999933", "s"),
    "kgcn": ("#44AA99", "v"),
    "kgin": ("#332288", "^"),
    "kgnnls": ("#117733", "<"),
    "kgrec": ("#AA4499", "D"),
    "ktup": ("#EE7733", "p"),
    "lightkg": ("#0077BB", "H"),
    "mkr": ("#777777", ">"),
    "ripplenet": ("#663300", "d"),
}
_SPARE_COLOURS = ("#000000", "#EE3377", "#009988", "#663300", "#6699CC")
_SPARE_MARKERS = ("*", "8", "d", "1", "+", "2", "H")
_STROKES = {"reference": ((0, (3, 1.5)), "none"), "modern": ((0, (1, 1)), "left")}  # by role: the dash and the fill
GROUP_COLOURS = (
    "#CC6677",
    "#332288",
    "#DDAA33",
    "#117733",
    "#33BBEE",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#555555",
)
GROUP_MARKERS = "os^vD<>PXp"


class Look(NamedTuple):
    label: str
    colour: str
    marker: str
    role: str
    focus: bool

    def line(self, **changes: Any) -> dict[str, Any]:
        """Keywords for Axes.plot."""
        dash, fill = _STROKES.get("" if self.focus else self.role, ("-", "full"))
        return {
            "color": self.colour,
            "marker": self.marker,
            "markersize": (4.6 if self.focus else 3.4) * (1.5 if self.marker in "*12+" else 1),
            "markerfacecolor": "white" if fill == "none" else self.colour,
            "markerfacecoloralt": "white",
            "fillstyle": "left" if fill == "left" else "full",
            "markeredgewidth": 0.7,
            "linestyle": dash,
            "linewidth": FOCUS_WIDTH if self.focus else 0.75,
            "zorder": 4 if self.focus else 3,
        } | changes


def looks(frame: pd.DataFrame) -> dict[str, Look]:
    """By model, in the frame's order. An added model's look follows from its name, unless another has taken it."""
    found: dict[str, Look] = {}
    for model, label, role, focus in frame[["model", "label", "role", "focus"]].drop_duplicates("model").to_numpy():
        pick = zlib.crc32(model.encode())
        spares = [
            (_SPARE_COLOURS[k % len(_SPARE_COLOURS)], _SPARE_MARKERS[k % len(_SPARE_MARKERS)])
            for k in range(pick, pick + 35)
        ]
        taken = {look.marker for look in found.values() if look.role not in _STROKES}
        own = _KNOWN.get(model, next((spare for spare in spares if spare[1] not in taken), spares[0]))
        found[model] = Look(label, *(_FOCUS if focus else own), role, focus)
    return found


def settings() -> dict[Any, Any]:
    """For matplotlib.rc_context."""
    return sns.axes_style("ticks") | {
        "font.family": "DejaVu Sans",
        "font.size": 7,
        "axes.labelsize": 7,
        "axes.labelpad": 2,
        "axes.titlesize": 7.5,
        "axes.titlepad": 3,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#E6E6E6",
        "grid.linewidth": 0.5,
        **{
            f"{axis}tick.major.{what}": size
            for axis in "xy"
            for what, size in (("size", 2), ("width", 0.6), ("pad", 2))
        },
        "xtick.labelsize": 6.5,
        "ytick.labelsize": 6.5,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "text.parse_math": False,  # a $ in a name is a $
        "text.usetex": False,
        "pdf.fonttype": 42,
    }
