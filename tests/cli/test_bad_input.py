import json

import pytest

from netvet.cli import main as entry
from standin import TUN, diff


@pytest.fixture
def cli(tmp_path, tree, monkeypatch, capsys):
    """Runs the command line in this process. Returns its status and what it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(entry.signal, "signal", lambda *_: None)
    (tmp_path / "good.patch").write_text(diff("drivers/tun.c", TUN, TUN + "int more;\n"))

    def run(*args):
        monkeypatch.setattr("sys.argv", ["netvet", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            entry.main()
        said = capsys.readouterr()
        return ended.value.code, said.err + said.out

    return run


CLAIM = "claims:\n  - {{scenario: {}, where: {}, metric: {}, at_most: 1}}\n"


@pytest.mark.parametrize(
    ("args", "content", "cause"),
    [
        ("absent.mbox", "", "absent.mbox"),
        ("input", "", "empty"),
        ("good.patch --base nonsense", "", "unknown base 'nonsense'"),
        ("good.patch --base debian:seven", "", "unknown base debian:seven"),
        ("good.patch -k nothing_at_all", "", "selects no scenario"),
        ("good.patch -k and", "", "-k"),
        ("good.patch --no-series", "", "--no-series"),
        ("good.patch --kconfig absent", "", "cannot read absent"),
        ("good.patch --scenarios absent.py", "", "absent.py does not exist"),
        ("good.patch --param rules", "", "write it like"),
        ("good.patch --param veth_latency.rule=1", "", "did you mean rules"),
        ("good.patch --param veth_latency.rules=many", "", "takes values like 5000"),
        ("good.patch --claims input", "title: x\nclaimz: []\n", "line 2"),
        ("good.patch --claims input", CLAIM.format("tap_flod", {}, "ring_loss"), "tap_flood?"),
        ("good.patch --claims input", CLAIM.format("tap_flood", {}, "ringloss"), "ring_loss?"),
        (
            "good.patch --claims input",
            CLAIM.format("tap_flood", {"threads": 9}, "ring_loss"),
            "not among its cases",
        ),
    ],
)
def test_one_message_and_exit_2_before_anything_is_built(
    cli, tree, tmp_path, private_cache, args, content, cause
):
    (tmp_path / "input").write_text(content)
    status, said = cli("run", "--base", tree, *args.split())
    assert status == 2
    [message] = said.splitlines()
    assert cause in message
    assert not (private_cache / "workshops").exists()


def test_a_misspelt_key_in_series_yaml_names_its_line(cli, tmp_path):
    (tmp_path / "series.yaml").write_text("title: x\n\nbsae: debian:7.2\n")
    status, said = cli("run", ".")
    assert status == 2
    assert "line 3" in said and "bsae" in said


def test_a_scenario_file_that_does_not_import(cli, tmp_path):
    (tmp_path / "test_mine.py").write_text("import no_such_module\n")
    status, said = cli("run", "good.patch", "--scenarios", "test_mine.py")
    assert status == 2
    assert "no_such_module" in said


def test_an_unreachable_tree_is_undecided(cli, tmp_path):
    status, said = cli("run", "good.patch", "--base", f"file://{tmp_path}/gone@main")
    assert status == 3
    assert "cannot fetch" in said


def test_a_full_disk_is_undecided(cli, tree, tmp_path):
    (tree / "Makefile").write_text("allnoconfig:\n\tcat Makefile > /dev/full\n")
    status, said = cli("run", "good.patch", "--base", tree)
    assert status == 3
    assert "No space left on device" in said


def test_files_of_the_users_in_out_are_not_lost(cli, tree, tmp_path):
    (tmp_path / "report.txt").write_text("mine")
    assert cli("run", "good.patch", "--base", tree, "--out", ".")[0] == 2
    assert (tmp_path / "report.txt").read_text() == "mine"


def test_a_conflict_fails_without_a_build_and_can_be_reported_again(cli, tree, tmp_path):
    (tmp_path / "bad.patch").write_text(diff("drivers/tun.c", "other\n", "text\n"))
    status, said = cli("run", "bad.patch", "--base", tree, "--out", "out")
    assert status == 1
    assert "drivers/tun.c, hunk 1" in " ".join(said.split())
    (tmp_path / "out/junit.xml").unlink()
    assert cli("report", "out")[0] == 1
    assert "<failure" in (tmp_path / "out/junit.xml").read_text()


def test_a_bug_in_netvet_does_not_read_as_a_failed_series(cli, monkeypatch):
    monkeypatch.setattr("netvet.validate.command.validate", None)
    assert cli("run", "good.patch")[0] == 3


def test_doctor_and_run_name_what_is_missing(cli, tree, tmp_path, monkeypatch):
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "debian"})
    assert "Install what is missing" not in cli("doctor")[1]
    monkeypatch.setenv("PATH", str(tmp_path))
    for args in (["doctor"], ["run", "good.patch", "--base", tree]):
        status, said = cli(*args)
        assert status == 3
        assert "apt-get install gcc make flex" in said


def test_series_as_json(cli):
    status, said = cli("series", "requeue-order", "--json")
    assert status == 0
    assert json.loads(said)["patches"][0]["files"] == ["net/sched/sch_generic.c"]
