import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from figures import tables
from figures.latex_table import latex_table
from figures.notes import Detail

NAMES = ["a_b & 50%", r"\input{x} #1 $y$ ~^", "[bold]|<b>*c*", "=1+1", "a--b"]
TABLE = tables.Table(
    ["Model", "ρ ≈ 1"],
    [[name, "0.5 ± 0.1†‡§° −3%"] for name in NAMES],
    bold={(0, 0)},
    rules={2},
    underlined={(1, 1)},
    groups=["", "a & b"],
)


WORDS = "The gain over the strongest rival is at least half of that claimed, on a/folder/with/a_very_long_path_name"
AWKWARD = {
    "prose": tables.Table(
        ["", "Claim", "ML-100K", "MI-1M", "Last-FM", "Yelp", "Book-Crossing", "Weakest part (interval)", "Holds if"],
        [[str(row), WORDS, *["contradicted"] * 5, WORDS * 2, WORDS] for row in range(12)],
        text_columns=9,
        bold={(row, column) for row in range(12) for column in range(2, 7)},
    ),
    "wide": tables.Table(
        ["Model", *(f"Precision@{n}" for n in range(30))],
        [["W" * 40, *(f"0.{row:02}{n:02}†¶" for n in range(30))] for row in range(70)],
        groups=["", *["One group"] * 30],
    ),
}
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def compiled(folder, document_class, latex):
    """The text of the pages, and the log."""
    preamble = rf"\documentclass{document_class}\usepackage{{booktabs}}\title{{A paper}}\begin{{document}}"
    (folder / "t.tex").write_text(f"{preamble}\n{latex}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=folder, check=True, capture_output=True, timeout=120)
    text = subprocess.check_output(["pdftotext", "-layout", "t.pdf", "-"], cwd=folder, text=True)
    return text, (folder / "t.log").read_text(errors="replace")


@needs_latex
def test_latex_compiles_and_keeps_text_as_text(tmp_path):
    notes = ["Note & more.", Detail("Provenance\n\\undefined")]
    text, _ = compiled(tmp_path, "{article}", latex := latex_table(TABLE, "name", "100% a_b", notes))
    assert all(part in text for part in ("b & 50%", r"\input{x} #1 $y$", "[bold]|<b>*c*", "a--b", "Note & more."))
    assert "Provenance" in latex and "Provenance" not in text


@needs_latex
def test_a_table_too_large_for_a_page_loses_nothing_and_overflows_nowhere(tmp_path):
    if not subprocess.run(["kpsewhich", "acmart.cls"], capture_output=True).stdout:
        pytest.skip("needs the acmart class")
    latex = "".join(latex_table(table, name, "Title", [WORDS]) for name, table in AWKWARD.items())
    text, log = compiled(tmp_path, "[sigconf]{acmart}", latex)
    assert "Overfull" not in log and "Float too large" not in log and text.count("contradicted") == 60
    assert all(text.count(cell[:6]) == 1 for cells in AWKWARD["wide"].rows for cell in cells[1:])


def test_latex_says_which_characters_need_another_engine():
    assert "% pdfLaTeX cannot set 推 荐." in latex_table(tables.Table(["Model"], [["推荐 é"]]), "name", "Title", [])


def test_markdown_keeps_text_as_text():
    html = MarkdownIt().enable("table").render(tables.markdown(TABLE, "Title", []))
    assert "<td><strong>a_b &amp; 50%</strong></td>" in html and "<td>[bold]|&lt;b&gt;*c*</td>" in html
    assert r"<td>\input{x} #1 $y$ ~^</td>" in html and "a &amp; b ρ ≈ 1</th>" in html and "<ins>0.5" in html


def test_the_terminal_keeps_text_as_text():
    console = Console(width=200)
    with console.capture() as shown:
        console.print(tables.terminal(TABLE))
    assert all(name in shown.get() for name in NAMES)


def test_csv_defuses_formulas_and_leaves_numbers():
    frame = pd.DataFrame({"model": ["=1+1", "a,b"], "gain": [-0.5, 2], "mixed": [-1, "@x"]})
    assert tables.csv(frame).splitlines() == ["model,gain,mixed", "'=1+1,-0.5,-1", '"a,b",2,\'@x']
