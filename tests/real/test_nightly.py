"""A week of a local repository of real 7.2 that stands in for net-next."""

import json

import pytest

from netvet.kernel.bases import open_base
from netvet.nightly.carried import carry, load_carried
from netvet.nightly.settings import Settings
from real_history import VETH_XMIT, linux_history, nops
from running import netvet
from standin import diff, git

pytestmark = [pytest.mark.kernel, pytest.mark.extended]

BRANCH = "nightly"
VETH = VETH_XMIT[0]


def test_a_week_of_nights(linux, tmp_path):
    remote, out, history = linux_history(linux), tmp_path / "out", tmp_path / "history"

    def push(parent, *changes):
        return remote.line(parent, changes, branch=BRANCH)

    def notes(text):
        return f"docs: {text}", {"Documentation/nightly.rst": text}

    def night(status, url=f"file://{remote.path}"):
        options = ["-k", "packet_cost path=veth", "--accel", "tcg", "--out", out]
        done = netvet("nightly", "--base", f"{url}@{BRANCH}", "--history", history, *options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def stored(name):
        return json.loads((out / name).read_text())

    def blamed():
        return [(f["kind"], f["blame"], f["commit"]) for f in stored("result.json")["failures"]]

    [first] = push(remote.base, notes("first"))
    night(0)
    assert "Round 1" not in night(0).stderr
    [quiet] = push(first, notes("quiet"))
    night(0)
    assert [row["change"] for row in stored("result.json")["comparisons"]] == ["same"]

    # 110 of a packet's 3,500 or so instructions.
    slower = ("veth: slower", remote.plant(quiet, *VETH_XMIT, nops(110)))
    _, slow, after = push(quiet, notes("before"), slower, notes("after"))
    night(1)
    assert blamed() == [("regression", "series", slow)]
    assert 1.02 < stored("result.json")["comparisons"][0]["estimate"] < 1.045
    assert [stored("result.json")["reach"][count] for count in ("lines", "ran")] == [1, 1]

    [still] = push(after, notes("still"))
    assert "Known" in night(0).stdout
    assert blamed() == [("regression", "base", slow)]

    [reverted] = push(still, ("Revert veth: slower", {VETH: remote.read(quiet, VETH)}))
    assert "Recovered" in night(0).stdout
    assert blamed() == []

    [forced] = push(quiet, notes("forced"))
    night(0)
    assert (stored("night.json")["previous"], stored("night.json")["rewritten"]) == (reverted, True)

    assert "cannot fetch" in night(3, f"file://{tmp_path}/unreachable").stderr

    error = ("veth: broken", {VETH: "#error planted\n" + remote.read(quiet, VETH)})
    broken, _ = push(forced, error, notes("broken"))
    night(1)
    assert blamed() == [("build", "series", broken)]

    shown = netvet("history", "--history", history, "--rebuild")
    assert "the last 7 of 7 nights" in shown.stdout, shown.stdout + shown.stderr
    git(remote.path, "branch", "-D", BRANCH)


def test_the_posted_series_on_7_3(shared, tmp_path, progress):
    names = ("tun-backpressure-v11.mbox", "requeue-order.mbox")
    carried = load_carried([str(shared / "series" / name) for name in names])
    tree = open_base("debian:7.3", progress)
    carried = carry(carried, (), Settings().request(()), tree, tmp_path, progress, measure=False)
    assert [each.status for each in carried] == ["conflicts", "upstream"]


def test_a_bundled_series_and_a_merged_patch_on_7_3(tmp_path, progress):
    tree = open_base("debian:7.3", progress)
    now = tree.read(VETH).data.decode()
    (tmp_path / "merged.patch").write_text(diff(VETH, now.replace("DRV_NAME", "OLD_NAME"), now))
    carried = load_carried(["tun-backpressure", str(tmp_path / "merged.patch")])
    carried = carry(carried, (), Settings().request(()), tree, tmp_path, progress, measure=False)
    assert [each.status for each in carried] == ["conflicts", "upstream"]
