import pytest

from reproduce.adapters import BASELINES, HAKG_FILE
from reproduce.sources import digest, fingerprints

ADAPTER = '''"""About."""
import helper
from hakg import Recommender

class Mine(Recommender):
    name = "mine"
    grid = {"a": [1]}

    def fit(self, train):
        from package.deep import scale
        return 1
'''


@pytest.fixture
def adapter(tmp_path):
    (tmp_path / "package").mkdir()
    files = {
        "mine.py": ADAPTER,
        "helper.py": "a = 1",
        "package/deep.py": "from . import last",
        "package/last.py": "b = 1",
    }
    for name, text in (files | {"unused.py": "c = 1"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path / "mine.py"


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("mine.py", "return 1", "return 2", True),
        ("mine.py", "return 1", "return 1.0", True),
        ("helper.py", "1", "0", True),
        ("package/last.py", "1", "None", True),
        ("unused.py", "1", "2", False),
        ("mine.py", "About.", "Other words.", False),
        ("mine.py", "return 1", "return (1)  # why", False),
        ("mine.py", "[1]", "[1, 2]", False),
    ],
)
def test_which_edits_change_the_fingerprint(adapter, file, old, new, matters):
    before, path = fingerprints(adapter), adapter.parent / file
    path.write_text(path.read_text().replace(old, new))
    assert (fingerprints(adapter) != before) == matters


def test_own_code_on_pythonpath_counts_and_libraries_installed_there_do_not(adapter, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("elsewhere")
    (adapter.parent / "helper.py").rename(folder / "helper.py")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    assert "helper.py" in fingerprints(adapter)
    (folder / "helper-1.0.dist-info").mkdir()
    assert "helper.py" not in fingerprints(adapter)


def test_models_depend_on_their_own_code_only():
    mostpop, kgat, hakg = (
        set(fingerprints(file)) for file in (BASELINES / "mostpop.py", BASELINES / "kgat.py", HAKG_FILE)
    )
    assert "hakg/training/torch_models.py" not in mostpop and "hakg/protocol/recommender.py" in mostpop
    assert {"hakg/training/torch_models.py", "baselines/bridge/transr.py", "hakg/ops/graph_ops.py"} <= kgat
    assert {
        "hakg/paths/walks.py",
        "hakg/support/simd.py",
        "hakg/support/rng.py",
    } <= hakg and "hakg/model/layers.py" not in kgat
    assert not any(name.startswith(("figures", "reproduce", "hakg/data/formats")) for name in mostpop | kgat | hakg)


def test_equal_settings_have_one_digest():
    assert digest({"a": 1, "b": (2.0, 0.5)}) == digest({"b": [2, 0.5], "a": 1.0}) != digest({"a": True, "b": [2, 0.5]})
