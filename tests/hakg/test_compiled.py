import subprocess
import sys

import pytest

MAIN = """
import helper
from helper import SCALE, inner
from hakg.support.compiled import kernel

@kernel()
def outer():
    return inner() + SCALE + helper.inner()

print(outer(), sum(outer.stats.cache_hits.values()))
"""
HELPER = "from numba import njit\nSCALE = {}\n@njit(inline='always')\ndef inner():\n    return {}\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)

    def run(scale, inner):
        (tmp_path / "helper.py").write_text(HELPER.format(scale, inner))
        return subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path, text=True).split()

    return run


def test_a_cached_kernel_follows_what_it_inlines_and_survives_a_cut_file(run, tmp_path):
    assert [run(100, 1), run(100, 1), run(100, 2)] == [["102", "0"], ["102", "1"], ["104", "0"]]
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    assert run(100, 2) == ["104", "0"]
