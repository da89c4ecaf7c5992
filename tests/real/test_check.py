"""`netvet check` with the real scripts and the real kbuild."""

import json
from dataclasses import replace

import pytest

from netvet.check import command as workflow
from netvet.kernel.bases import open_base
from netvet.model.request import KernelRequest
from netvet.series.load import load_series
from running import BASE, netvet
from standin import diff

pytestmark = pytest.mark.kernel

FAULTY = """
/**
 * planted - has one fault for each check
 * @wrong: is not its parameter
 */
static inline int planted(int right)
{
	return max(right,1);
}

int planted_too(void);
int planted_too(void)
{
	int only_set;

	only_set = planted(1);
	return 0;
}
"""


def check(series, *args, base=BASE):
    done = netvet("check", series, "--base", base, "--json", *args)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)["checks"]


def found(checks, name, level):
    return [
        {**finding, "patch": outcome["patch"]}
        for outcome in checks
        for finding in outcome["findings"]
        if (outcome["check"], finding["level"]) == (name, level)
    ]


def grown(tree, path, text):
    before = tree.read(path).data.decode()
    return diff(path, before, before + text)


def test_the_posted_veth_series_has_the_disorder_that_its_reviewer_saw(shared):
    skip = "--skip=build,checkpatch,cc,kernel-doc"
    _, checks = check(shared / "series/veth-bql-v6.mbox", "--fuzz", skip)
    seen, inner = found(checks, "variable-order", "warn")
    assert (seen["patch"], seen["file"], inner["patch"]) == (2, "drivers/net/veth.c", 2)
    assert seen["excerpt"] == "struct veth_rq *rq = NULL;\nstruct netdev_queue *txq = NULL;"
    assert inner["excerpt"].startswith("bool bql_charged")


def test_two_swapped_declarations_in_the_bundled_veth_series_are_found(rearranged):
    longer, shorter = "u32 usecs = coal->tx_coalesce_usecs;", "struct net_device *peer;"
    swap = (f"{longer}\n+\t{shorter}", f"{shorter}\n+\t{longer}")
    series = rearranged("veth-bql", (1, 2, 3, 4, 5), swap)
    _, checks = check(series, "--skip=build,checkpatch,cc,kernel-doc")
    [seen] = found(checks, "variable-order", "warn")
    assert (seen["patch"], seen["file"]) == (5, "drivers/net/veth.c")
    assert seen["excerpt"] == f"{shorter}\n{longer}"


@pytest.mark.extended
def test_a_fetched_series_compiles_in_the_sandbox(linux, tmp_path, progress, monkeypatch):
    (tmp_path / "a.patch").write_text(grown(linux, "drivers/net/dummy.c", FAULTY))
    series = replace(load_series(str(tmp_path / "a.patch")), remote=True)
    monkeypatch.setattr(workflow, "load_stack", lambda *_: [series])
    review = workflow.check(KernelRequest(base=BASE), progress, skip=["cc", "checkpatch"])
    [warning] = found(review.model_dump()["checks"], "build", "fail")
    assert warning["excerpt"] == "int only_set;"
    assert found(review.model_dump()["checks"], "kernel-doc", "fail")


@pytest.mark.parametrize("base", [BASE, pytest.param("debian:6.12", marks=pytest.mark.extended)])
def test_each_tool_finds_its_planted_fault(base, tmp_path, progress):
    tree = open_base(base, progress)
    changes = grown(tree, "drivers/net/dummy.c", FAULTY)
    changes += grown(tree, "drivers/net/eql.c", "/* Not in the config. */\n")
    (tmp_path / "a.patch").write_text(changes)
    status, checks = check(tmp_path / "a.patch", base=base)

    def said(name, level="fail"):
        return " ".join(f"{one['file']} {one['message']}" for one in found(checks, name, level))

    assert status == 1
    assert "dummy.c ERROR SPACING" in said("checkpatch")
    assert "dummy.c planted() is inline" in said("inline")
    assert "dummy.c warning" in said("kernel-doc") and "'right'" in said("kernel-doc")
    assert "netdev@vger.kernel.org" in said("cc", "warn")
    [warning] = found(checks, "build", "fail")
    assert warning["excerpt"] == "int only_set;" and "unused-but-set" in warning["message"]
    [gap] = found(checks, "build", "not run")
    assert gap["file"] == "drivers/net/eql.c" and "CONFIG_EQUALIZER" in gap["message"]
