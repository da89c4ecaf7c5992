"""Whole nights, with real git, real builds of the stand-in tree and the real bisect."""

import json
import os
import shutil

import pytest
from junitparser import JUnitXml

from netvet.errors import InputError, MachineError
from netvet.host.pruning import kept_below_cap
from netvet.kernel.git import fetch_span, remote_tree
from netvet.nightly import night as nightly_night
from nightly.world import CHANNELS, says
from standin import FILES, diff, git, snapshot

FAULTS = "veth_reconfigure and channels"


def red(folder):
    [suite] = JUnitXml.fromfile(str(folder / "junit.xml"))
    return [case.name for case in suite if not (case.is_passed or case.is_skipped)]


def test_a_regression_is_named_stays_known_and_recovers(world, tmp_path):
    assert world.night().verdict == "pass"
    world.slowness = 2  # Another machine.
    world.push_notes()
    assert world.night().verdict == "pass"

    world.push(says("fine", "cost=1"))
    slow = world.push(says("slow", "cost=30"), "veth: <b>slow</b>")
    world.push_notes(20)  # More than the first deepening fetches.
    result = world.night(out=tmp_path / "out")
    assert (result.verdict, [each.commit for each in result.failures]) == ("fail", [slow])
    assert json.loads((tmp_path / "out/result.json").read_text())["failures"][0]["commit"] == slow
    assert "verdict" in red(tmp_path / "out")
    page = (world.history / "index.html").read_text()
    assert "&lt;b&gt;slow" in page and "<b>slow" not in page

    rounds = world.rounds
    idle = world.night(out=tmp_path / "out")
    assert (idle.verdict, world.rounds, world.record.number) == ("pass", rounds, 3)
    assert "Nothing new" in idle.summary and not red(tmp_path / "out")
    assert not (tmp_path / "out/bisect").exists()

    for _ in range(2):
        world.push_notes()
        result = world.night()
        assert (result.verdict, world.statuses) == ("pass", ["known"])
        assert [(each.blame, each.commit) for each in result.failures] == [("base", slow)]
        assert "Known since night 3" in result.summary and not red(world.latest.folder)

    world.push({"drivers/slow.c": None})
    result = world.night()
    assert (result.verdict, world.statuses, result.failures) == ("pass", ["recovered"], ())
    assert "Recovered: regression of instructions_per_packet" in result.summary


def test_drift_is_caught_and_a_known_loss_hides_no_more_of_it(world):
    world.night()
    verdicts = []
    for step in range(1, 5):
        world.push(says("creep", f"cost={7 * step}"))
        verdicts.append(world.night(bisect_minutes=0).verdict)
    assert verdicts == ["pass", "fail", "pass", "fail"]
    assert world.record.findings[0].good == world.root
    assert world.night(repin=True).verdict == "pass"
    assert (world.record.reference, world.statuses) == (world.tip, [])


def test_a_first_nights_fault_is_reported_once_and_known_until_it_is_fixed(world):
    world.push(says("bug", "stalls"))
    assert (world.night(select=FAULTS).verdict, world.statuses) == ("fail", ["new"])
    assert f"night 1: stall in {CHANNELS}" in red(world.latest.folder)
    world.push_notes()
    assert (world.night(select=FAULTS).verdict, world.statuses) == ("pass", ["known"])
    world.push(says("bug", "mended"))
    assert (world.night(select=FAULTS).verdict, world.statuses) == ("pass", ["recovered"])
    again = world.push(says("bug", "stalls again"))
    world.push_notes()
    result = world.night(select=FAULTS)
    assert (result.verdict, [each.commit for each in result.failures]) == ("fail", [again])


def test_a_fault_that_the_settings_name_is_known_from_the_start(world):
    world.push(says("bug", "stalls"))
    with pytest.raises(InputError, match=f"did you mean '{CHANNELS}'"):
        world.night(known=["veth_reconfigure channels"])
    assert world.night(select=FAULTS, known=[CHANNELS]).verdict == "pass"
    assert world.statuses == ["known"]


@pytest.mark.parametrize(
    ("kind", "files"),
    [("build", {"drivers/bug.c": "int (;\n"}), ("kernel-fault", says("bug", "panics"))],
)
def test_a_broken_tree_is_never_green_and_hides_no_regression(world, kind, files):
    world.night()
    broken = world.push(files)
    world.push_notes()
    result = world.night()
    assert (result.verdict, [(f.kind, f.commit) for f in result.failures]) == (
        "fail",
        [(kind, broken)],
    )
    assert world.night().verdict == "undecided"
    world.push(says("slow", "cost=30"))
    assert (world.night().verdict, world.statuses) == ("undecided", ["known"])
    world.push({"drivers/bug.c": None})
    assert world.night(bisect_minutes=0).verdict == "fail"
    assert (world.record.previous, world.statuses) == (world.root, ["recovered", "new"])


def test_a_forced_push_is_bisected_from_the_fork(world):
    fork = world.push_notes(2)
    world.night()
    lost = world.push(says("lost", "cost=1"))
    world.night()
    slow = world.push(says("slow", "cost=40"), onto=fork)
    world.push_notes(2)
    git(world.remote, "gc", "-q", "--prune=now")
    result = world.night(base=f"{world.remote}@main")
    assert (world.record.previous, world.record.rewritten) == (lost, True)
    assert [each.commit for each in result.failures] == [slow]


def test_a_side_branch_that_forked_before_the_first_night_is_searched(world):
    main = world.push_notes(20)
    world.night()
    slow = world.push(says("slow", "cost=40"), onto=world.root)
    world.push(says("slow", "cost=40"), "merge", onto=main, merge=slow)
    assert [each.commit for each in world.night().failures] == [slow]


def test_a_bisect_that_got_no_time_is_done_the_next_night(world):
    world.night()
    slow = world.push(says("slow", "cost=40"))
    assert [each.commit for each in world.night(bisect_minutes=0).failures] == [None]
    world.push_notes()
    result = world.night()
    assert (result.verdict, [each.commit for each in result.failures]) == ("pass", [slow])


def test_an_undecided_night_is_tried_again_against_the_same_kernel(world):
    world.night()
    world.push(says("slow", "cost=40"))
    world.trouble = "pktgen said nothing"
    assert world.night().verdict == "undecided"
    world.trouble = None
    assert world.night(bisect_minutes=0).verdict == "fail"


def test_a_lost_kernel_is_undecided_once(world, private_cache):
    world.push_notes()
    world.night()
    world.push(says("other", "cost=1"), onto=world.root)
    git(world.remote, "gc", "-q", "--prune=now")
    shutil.rmtree(private_cache / "git")
    result = world.night()
    assert result.verdict == "undecided" and "cannot be compared" in result.summary
    world.push_notes()
    assert world.night().verdict == "pass"


def test_a_night_that_ends_early_leaves_the_history_whole(world, tmp_path, monkeypatch):
    world.night(out=tmp_path / "out")
    before = snapshot(world.history / "nights")
    world.push_notes()
    world.remote.rename(tmp_path / "away")
    with pytest.raises(MachineError, match="cannot fetch"):
        world.night(out=tmp_path / "out")
    assert not (tmp_path / "out/result.json").exists()
    (tmp_path / "away").rename(world.remote)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(nightly_night, "hunt", interrupt)
        world.night()
    assert snapshot(world.history / "nights") == before
    # What SIGKILL would have left.
    (world.history / ".tonight/logs").mkdir(parents=True)
    (world.history / ".tonight/stale").touch()
    assert (world.night().verdict, world.record.number) == ("pass", 2)
    assert not (world.latest.folder / "stale").exists()


def test_each_series_has_its_own_result(world, tmp_path):
    veth = ("drivers/veth.c", FILES["drivers/veth.c"])
    steps = [FILES["drivers/tun.c"], "int first;\n", "int second;\n"]
    for name, text in {
        "stale.patch": diff("drivers/veth.c", "int other;\n", "int more;\n"),
        "merged/1.patch": diff("drivers/tun.c", *steps[:2]),
        "merged/2.patch": diff("drivers/tun.c", *steps[1:]),
        "good.patch": diff(*veth, "int veth = 1;\n"),
        "slow.patch": diff(*veth, 'char veth[] = "cost=50";\n'),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    world.push({"drivers/tun.c": steps[2]})
    names = ["stale.patch", "merged", "good.patch"]
    assert world.night(series=names).verdict == "pass"
    assert [each.status for each in world.record.series] == ["conflicts", "upstream", "holds"]
    assert world.stored("series/3/result.json")["base"]["commit"] == world.tip

    # Another series is something new, on the same commit too.
    assert world.night(series=["slow.patch"]).verdict == "fail"
    assert "series slow.patch" in red(world.latest.folder)
    world.push_notes()
    assert world.night(series=["slow.patch"]).verdict == "pass"
    assert world.record.series[0].status == "fails"


def test_a_named_reference_is_compared_from_the_first_night(world):
    git(world.remote, "tag", "v1", world.root)
    world.push(says("slow", "cost=40"))
    with pytest.raises(InputError, match="the reference 'v2' is no commit"):
        world.night(reference="v2")
    assert world.night(reference="v1", bisect_minutes=0).verdict == "fail"


@pytest.mark.parametrize(
    ("base", "cause"),
    [("debian:7.2", "not a git tree"), ("http://me:key@127.0.0.1:1/x", "credentials")],
)
def test_a_base_that_cannot_be_followed(world, base, cause):
    with pytest.raises(InputError, match=cause):
        world.night(base=base)


def test_deepening_brings_no_file_a_second_time(world, private_cache, progress):
    world.push({f"many/{number}.c": f"int n{number};\n" for number in range(300)})
    world.push_notes(3)
    where = f"file://{world.remote}"
    old = remote_tree(where, "main", progress)
    packs = set(private_cache.glob("git/*/objects/pack/*.pack"))
    world.push_notes(3)
    span = fetch_span(where, old, remote_tree(where, "main", progress), progress)
    assert (span.fork, len(span.commits)) == (old.commit, 3)
    assert set(private_cache.glob("git/*/objects/pack/*.pack")) == packs != set()


def test_a_trimmed_mirror_keeps_what_later_nights_go_back_to(world, private_cache, monkeypatch):
    world.night()
    reference, broken = world.tip, {"drivers/bug.c": "int (;\n"}
    world.push_notes()
    world.night()
    world.push(broken)
    for mark in private_cache.glob("git/*/wanted/*"):
        os.utime(mark, (1, 1))
    monkeypatch.setenv("NETVET_CACHE_MAX", "1K")
    with kept_below_cap():
        world.night(bisect_minutes=0)  # Has no use for the reference.

    world.tip = None
    git(world.remote, "update-ref", "-d", "refs/heads/main")
    world.push({**FILES, "README": "a new history"})
    git(world.remote, "prune")
    assert world.night().verdict == "pass"
    assert world.record.reference == reference
