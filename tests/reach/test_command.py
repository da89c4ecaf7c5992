"""Reach in the verdict, on the stand-in tree with a scenario that boots nothing."""

import pytest

from netvet.host.arch import host_arch
from running import Run, netvet
from standin import diff, write_tree

VETH = "drivers/veth.c"
SOURCE = "int veth(int x)\n{\n\treturn x + 1;\n}\n#ifdef CONFIG_OFF\nint off = 1;\n#endif\n"


@pytest.fixture
def run(tree, tmp_path):
    write_tree(tree, {VETH: SOURCE})
    write_tree(tmp_path, {"own/test_own.py": "def test_own():\n    assert True\n"})

    def run(old, new, *options):
        (tmp_path / "a.patch").write_text(diff(VETH, SOURCE, SOURCE.replace(old, new)))
        own = ("--scenarios", tmp_path / "own", "-k", "own")
        return Run(tmp_path / "out", tmp_path / "a.patch", "--base", tree, *own, *options)

    return run


def test_with_k_reach_is_reported_and_decides_nothing(run):
    done = run("x + 1", "x + 2")
    assert done.status == 0, done.said
    place = {"file": VETH, "line": 3, "function": "veth", "side": "patched"}
    assert done.result["reach"].items() >= {"lines": 1, "ran": 0, "not_run": [place]}.items()
    assert "Verdict: PASS (0 of 1 changed line" in done.said


def test_code_under_an_ifdef_that_is_off_is_undecided_even_with_k(run):
    done = run("int off = 1;", "int off = 2;", "--allow-unrun")
    assert done.status == 3, done.said
    assert "`#ifdef CONFIG_OFF` is off" in done.result["summary"]


def test_a_qemu_without_plugins_makes_reach_unknown(run, refusing):
    refusing(host_arch().qemu, "-plugin")
    assert "invalid option" in run("x + 1", "x + 2").result["reach"]["unknown"]
    doctor = netvet("doctor")
    assert doctor.returncode == 3
    assert "does not load TCG plugins (-plugin: invalid option)" in doctor.stdout
