"""What `--out` keeps of the user's, and of an earlier run."""

import os
import shutil

import pytest

from netvet.errors import InputError
from netvet.host.results import remove_logs, results_folder, withdraw_verdict
from running import netvet
from standin import diff, snapshot, write_tree

LOGS = ["logs/build-base.log", "logs/patch-2/pass/round-1-patched/boot-1/nested-guest-console.log"]
RUN = ["result.json", "report.html", "reach.lcov", "base.config", *LOGS]
BISECT = [
    "bisect.json",
    "bisect.log",
    "logs/0123456789ab/against-ba9876543210/round-3-base/pytest.log",
]
NIGHT = [*RUN, "night.json", "results-7.json", "compare/alone/result.json", "series/1/report.md"]
WRITES = {"run": RUN, "bisect": BISECT, "nightly": [*NIGHT, "bisect/1/bisect.html"]}
THEIRS = [
    *("report.odt", "report.d/x", "logs/todo", "logs/saved/console.log", "logs/patch-2/why.log"),
    *("results-old.json", "series/0001-fix.patch", "compare/run.sh", "bisect/1/notes", ".lock"),
]


def names(out):
    return {str(path.relative_to(out)) for path in snapshot(out)} - {".netvet-results"}


def write(out, files):
    write_tree(out, dict.fromkeys(files, "text"))


@pytest.mark.parametrize("first", WRITES)
@pytest.mark.parametrize("second", WRITES)
def test_only_what_netvet_wrote_is_removed(tmp_path, first, second):
    write(tmp_path, THEIRS[::3])
    with results_folder(tmp_path, first):
        write(tmp_path, WRITES[first] + THEIRS[1::3])
    write(tmp_path, THEIRS[2::3])
    with results_folder(tmp_path, second):
        assert names(tmp_path) == set(THEIRS)


@pytest.mark.parametrize("command", WRITES)
def test_so_too_after_a_kill(tmp_path, command):
    with results_folder(tmp_path / "out", command) as out:
        write(out, WRITES[command] + THEIRS)
        shutil.copytree(out, tmp_path / "killed")
    with results_folder(tmp_path / "killed") as out:
        assert names(out) == set(THEIRS)


@pytest.mark.parametrize("command", WRITES)
def test_so_too_where_the_marker_is_empty(tmp_path, command):
    night = {".netvet-night"} if command == "nightly" else set()
    write(tmp_path, {*WRITES[command], *THEIRS, *night} - {"reach.lcov"})
    (tmp_path / ".netvet-results").touch()
    with results_folder(tmp_path):
        assert names(tmp_path) == {*THEIRS, *night}


def test_a_netvet_that_left_the_marker_empty_made_no_captures(tmp_path):
    theirs = {"logs/round-1-base/boot-1/mine.pcap", "logs/debug/report.md"}
    write(tmp_path, {"result.json", *theirs})
    (tmp_path / ".netvet-results").touch()
    with pytest.raises(InputError, match="is not netvet's"), results_folder(tmp_path):
        pass
    assert names(tmp_path) == theirs


@pytest.mark.parametrize("name", ["report.md", "patched.config", "logs/build-patched.log"])
def test_a_users_file_under_a_name_of_netvets_stops_the_run(tmp_path, name):
    with results_folder(tmp_path):
        write(tmp_path, RUN)
    write(tmp_path, [name])
    for _ in range(2):
        with pytest.raises(InputError, match=f"{name} is not netvet's"), results_folder(tmp_path):
            pass
    assert names(tmp_path) == {name}


def test_a_withdrawn_verdict_leaves_the_logs_for_the_next_run_to_remove(tmp_path):
    with results_folder(tmp_path, "nightly"):
        write(tmp_path, NIGHT)
    withdraw_verdict(tmp_path)
    assert names(tmp_path) == {"base.config", *LOGS}
    with results_folder(tmp_path):
        assert not names(tmp_path)


def test_a_folder_in_use_is_left_to_its_run(tmp_path):
    with results_folder(tmp_path):
        write(tmp_path, RUN)
        withdraw_verdict(tmp_path)
        with pytest.raises(InputError, match="another netvet"), results_folder(tmp_path):
            pass
    assert names(tmp_path) == set(RUN)


def test_a_discarded_round_takes_only_its_logs(tmp_path):
    kept = {"logs/round-1-base/notes", "logs/round-2-base/pytest.log"}
    write(tmp_path, [*kept, "logs/round-1-base/boot-1/qemu.log"])
    remove_logs(tmp_path, tmp_path / "logs/round-1-base")
    assert names(tmp_path) == kept


@pytest.fixture
def judged(tree, tmp_path, monkeypatch):
    """A folder with a verdict, which a conflict gives without a build."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.patch").write_text(diff("drivers/veth.c", "other\n", "text\n"))
    assert netvet("run", "x.patch", "--base", tree, "--out", "out").returncode == 1
    return tmp_path / "out"


def test_no_way_of_ending_without_a_verdict_leaves_the_earlier_one(judged, tree, tmp_path):
    run = ["run", "x.patch", "--base", tree]
    ways = [
        (["run", "absent.patch"], {}),
        (["run", "x.patch", "--base", "nowhere"], {}),
        ([*run, "-k", "nothing_at_all"], {}),
        ([*run, "--rounds", "0"], {}),
        ([*run, "--no-such-option"], {}),
        (run, {"NETVET_CACHE_MAX": "much"}),
        (run, {"NETVET_PATIENCE": "0"}),
        (run, {"PATH": str(tmp_path)}),
        (["bisect", "--good", "a", "--bad", "b", "-k", "x"], {}),
        (["nightly", "--config", "absent.yaml"], {}),
    ]
    for number, (args, env) in enumerate(ways):
        out = shutil.copytree(judged, tmp_path / str(number))
        assert netvet(*args, f"--out={out}", env=os.environ | env).returncode in (2, 3)
        assert names(out) == {"command.sh"}, args
    assert netvet(*run, "--out", judged, "--help").returncode == 0
    assert (judged / "result.json").exists()


def test_reporting_again_replaces_only_netvets_reports(judged, tmp_path):
    right = (judged / "report.md").read_text()
    write(judged, ["report.md"])
    assert netvet("report", judged).returncode == 1
    assert (judged / "report.md").read_text() == right

    write(tmp_path / "mine", ["report.md"])
    shutil.copy(judged / "result.json", tmp_path / "mine")
    for _ in range(2):
        done = netvet("report", "mine")
        assert (done.returncode, done.stderr.count("No report was written")) == (1, 1)
        assert (tmp_path / "mine/report.md").read_text() == "text"
    (tmp_path / "mine/report.md").unlink()
    assert netvet("report", "mine").returncode == 1
    assert (tmp_path / "mine/report.md").read_text() == right
