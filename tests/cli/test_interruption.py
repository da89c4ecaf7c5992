import signal

import pytest

from running import Background, netvet
from standin import MAKEFILE, TUN, diff


@pytest.fixture
def args(tree, tmp_path):
    """A run whose series does not compile, so that it has a verdict without a guest."""
    (tmp_path / "x.patch").write_text(diff("drivers/tun.c", TUN, TUN + "syntax error\n"))
    return ["run", tmp_path / "x.patch", "--base", tree, "-k", "tap_flood"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_stopped_build_leaves_nothing_running(args, tree, tmp_path, number):
    hold = tmp_path / "hold"
    hold.touch()
    slow = f"\t@test ! -e {hold} || (trap '' TERM INT; sleep 600)\n\t@ld -r"
    (tree / "Makefile").write_text(MAKEFILE.replace("\t@ld -r", slow))
    args += ["--out", tmp_path / "out"]
    assert "Traceback" not in Background(*args).signal_when_running("sleep", number)
    assert not (tmp_path / "out/result.json").exists()
    hold.unlink()
    again = netvet(*args)
    assert again.returncode == 1
    assert "patched kernel does not build" in again.stdout


def test_two_runs_at_once_build_the_base_once(args, tree, tmp_path):
    (tree / "Makefile").write_text(MAKEFILE.replace("\t@ld -r", "\t@sleep 1\n\t@ld -r"))
    runs = [Background(*args, "--out", tmp_path / name).process for name in "ab"]
    said = "".join(run.communicate(timeout=120)[0] for run in runs)
    assert [run.returncode for run in runs] == [1, 1]
    assert said.count("Building the base kernel: done") == 1
