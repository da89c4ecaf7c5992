"""Pipes, locales and homes that are not as usual."""

import os
import signal
import subprocess

import pytest

from running import NETVET, netvet
from standin import TUN, diff


@pytest.fixture(autouse=True)
def series(tree, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s").mkdir()
    (tmp_path / "s/x.patch").write_text(diff("drivers/tun.c", TUN, TUN + "int größe = ;\n"))
    (tmp_path / "s/series.yaml").write_text("title: Größe\n")


def test_a_closed_pipe_ends_netvet_by_its_signal(tree):
    run = ["run", "s", "--base", tree, "-k", "tap_flood", "--out"]
    assert netvet(*run, "out").returncode == 1
    reader, writer = os.pipe()
    os.close(reader)
    for args in (
        ["series", "s"],
        ["report", "out"],
        ["--help"],
        [*run, "other"],
        ["run", "absent"],
    ):
        done = subprocess.run([*NETVET, *args], stdout=writer, stderr=writer)
        assert done.returncode == -signal.SIGPIPE, args
    preview = [*NETVET, *run[:-1], "--dry-run"]
    done = subprocess.run(preview, stdout=writer, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (-signal.SIGPIPE, False)
    os.close(writer)


def test_output_to_a_full_disk_is_the_machines_trouble():
    command = ["sh", "-c", '"$@" >/dev/full 2>&1', "sh", *NETVET, "series", "s"]
    assert subprocess.run(command).returncode == 3


def test_what_the_locale_cannot_spell_is_escaped(tree):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = netvet("series", "s", env=env)
    assert (done.returncode, done.stdout.split()[0]) == (0, r"Gr\xf6\xdfe")
    done = netvet("run", "s", "--base", tree, "-k", "tap_flood", env=env)
    assert done.returncode == 1
    assert "does not build" in done.stdout


@pytest.mark.parametrize(
    ("args", "env"),
    [
        ("run s --base ~absent-user/linux", {}),
        ("check s --base ~absent-user/linux@main", {}),
        ("nightly --base ~absent-user/linux", {}),
        ("nightly --config nightly.yaml", {}),
        ("cache", {"NETVET_CACHE": "~absent-user/cache"}),
    ],
)
def test_the_home_of_no_user_is_bad_input(tmp_path, args, env):
    (tmp_path / "nightly.yaml").write_text("history: ~absent-user/nights\n")
    done = netvet(*args.split(), env=os.environ | env)
    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "~absent-user" in message


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_cache_that_cannot_be_written_comes_with_the_cure(tree, tmp_path, command):
    (tmp_path / "file").touch()
    env = os.environ | {"NETVET_CACHE": str(tmp_path / "file/cache")}
    done = netvet(command, "s", "--base", tree, env=env)
    assert done.returncode == 3
    assert "cannot be written" in done.stderr and "set NETVET_CACHE" in done.stderr
