"""The memory that guests may take, read from stand-ins for /proc and /sys/fs/cgroup."""

import pytest

from netvet.host import memory

GB = 2**30


def version_2(folder, limit, anon=0):
    stat = f"anon {anon}\nfile {3 * GB}\nshmem 0\n"
    return {f"{folder}/memory.max": f"{limit}\n", f"{folder}/memory.stat": stat}


def version_1(folder, limit):
    stat = f"rss 0\ntotal_cache {3 * GB}\ntotal_rss {GB // 2}\ntotal_shmem {GB // 2}\n"
    return {f"{folder}/memory.limit_in_bytes": f"{limit}\n", f"{folder}/memory.stat": stat}


HOSTS = {
    "a kernel without cgroups": (None, {}, 16),
    "no limit": ("0::/user.slice\n", version_2("user.slice", "max"), 16),
    "a limit above what is free": ("0::/\n", version_2(".", 64 * GB), 16),
    "a container": ("0::/\n", version_2(".", 4 * GB, anon=GB), 3),
    "a limit on a group above": (
        "0::/ci.slice/a job.scope\n",
        version_2("ci.slice", 4 * GB, anon=2 * GB) | version_2("ci.slice/a job.scope", 3 * GB),
        2,
    ),
    "a container under version 1": (
        "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n",
        version_1("memory", 4 * GB),
        3,
    ),
    "no limit under version 1": ("4:memory:/job\n", version_1("memory/job", 2**63 - 4096), 16),
}


@pytest.mark.parametrize(("listing", "files", "gigabytes"), HOSTS.values(), ids=HOSTS)
def test_the_tightest_limit_counts_and_the_page_cache_does_not(
    monkeypatch, tmp_path, listing, files, gigabytes
):
    monkeypatch.setattr(memory, "PROC", tmp_path)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    proc = {"meminfo": f"MemAvailable: {16 * 2**20} kB\n", "self/cgroup": listing}
    for name, text in (proc | files).items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    assert memory.available_mb() == gigabytes * 1024
