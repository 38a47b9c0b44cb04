"""Limits, libraries and variables as machines really have them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hakg.support import limits, threads

MIB = 2**20
GROUPS = {
    "0::/jobs/7\n": {
        "jobs/cpu.max": "250000 100000",
        "jobs/7/cpu.max": "max 100000",
        **{"jobs/7/memory.max": 100 * MIB, "jobs/7/memory.current": 70 * MIB},
        "jobs/7/memory.stat": f"anon 5\ninactive_file {20 * MIB}\nactive_file {10 * MIB}",
        **{"jobs/memory.max": "max", "jobs/memory.current": 1, "jobs/memory.stat": "anon 5"},
    },
    # A container sees its own group at the root, under the host's name for it.
    "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n": {
        **{"cpu/cpu.cfs_quota_us": 300_000, "cpu/cpu.cfs_period_us": 100_000},
        **{"memory/memory.limit_in_bytes": 100 * MIB, "memory/memory.usage_in_bytes": 50 * MIB},
        "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {10 * MIB}",
    },
}


@pytest.mark.parametrize("membership", GROUPS, ids=["v2", "v1"])
def test_control_groups_limit_cpus_and_memory(membership, tmp_path, monkeypatch):
    for name, content in (GROUPS[membership] | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "allowed_cpus", lambda: list(range(64)))
    assert (limits.cpu_count(), limits.total_memory(), limits.available_memory()) == (3, 100 * MIB, 60 * MIB)


def test_an_old_glibc_gets_the_largest_threshold_that_it_takes(monkeypatch):
    taken = {}

    def mallopt(option, value):
        return not (option == -3 and value > 32 * MIB) and bool(taken.setdefault(option, value))

    monkeypatch.setattr(threads.platform, "libc_ver", lambda: ("glibc", "2.31"))
    monkeypatch.setattr(threads.ctypes, "CDLL", lambda name: SimpleNamespace(mallopt=mallopt))
    threads.keep_freed_memory()
    assert taken[-3] == 32 * MIB


def hakg_in_a_new_process(folder, **variables):
    """What each engine says when it is built, and then the variables."""
    code = """
import os, hakg
from hakg.data.planted import communities
split = hakg.make_split(communities())
for engine in ("fused", "dgl"):
    try:
        hakg.HAKG(engine=engine).build(hakg.Train(split.train, split.dataset.knowledge, None))
        print("built")
    except hakg.HakgError as error:
        print(error)
print(os.environ["DGLBACKEND"], os.environ["GOMP_SPINCOUNT"])
"""
    return subprocess.check_output(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | variables, text=True
    ).splitlines()


def test_the_users_variables_stay(tmp_path):
    lines = hakg_in_a_new_process(tmp_path, DGLBACKEND="mxnet", GOMP_SPINCOUNT="7")
    assert lines == ["built", "DGLBACKEND is mxnet, and these models need pytorch.", "mxnet 7"]


def test_a_broken_dgl_stops_only_its_engine_and_in_one_line(tmp_path):
    (tmp_path / "dgl.py").write_text("raise OSError('libdgl.so is missing')")
    fused, dgl, _ = hakg_in_a_new_process(tmp_path, DGLBACKEND="pytorch")
    assert fused == "built" and "libdgl.so is missing" in dgl
