import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from figures import tables

NAMES = ["a_b & 50%", r"\input{x} #1 $y$ ~^", "[bold]|<b>*c*", "=1+1"]
TABLE = tables.Table(["Model", "ρ ≈ 1"], [[name, "0.5 ± 0.1†‡§° −3%"] for name in NAMES], bold={(0, 0)}, rules={2})


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_and_keeps_text_as_text(tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(preamble + tables.latex(TABLE, "100% a_b", ["Note & more."]) + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True, timeout=120)
    text = subprocess.check_output(["pdftotext", "-layout", "t.pdf", "-"], cwd=tmp_path, text=True)
    assert all(part in text for part in ("b & 50%", r"\input{x} #1 $y$", "[bold]|<b>*c*", "Note & more."))


def test_markdown_keeps_text_as_text():
    html = MarkdownIt().enable("table").render(tables.markdown(TABLE, "Title", []))
    assert "<td><strong>a_b &amp; 50%</strong></td>" in html and "<td>[bold]|&lt;b&gt;*c*</td>" in html
    assert r"<td>\input{x} #1 $y$ ~^</td>" in html


def test_the_terminal_keeps_text_as_text():
    console = Console(width=200)
    with console.capture() as shown:
        console.print(tables.terminal(TABLE))
    assert all(name in shown.get() for name in NAMES)


def test_csv_defuses_formulas_and_leaves_numbers():
    frame = pd.DataFrame({"model": ["=1+1", "a,b"], "gain": [-0.5, 2], "mixed": [-1, "@x"]})
    assert tables.csv(frame).splitlines() == ["model,gain,mixed", "'=1+1,-0.5,-1", '"a,b",2,\'@x']
