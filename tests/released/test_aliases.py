"""A program that was written for the first release."""

from importlib import import_module

import pytest

from netvet.aliases import MOVED
from standin import diff

SCENARIO = """
from netvet.plugin.bench import Bench

def test_own(netvet_bench):
    assert isinstance(netvet_bench, Bench)
"""


@pytest.mark.parametrize("old", MOVED)
def test_a_moved_module_offers_the_same_objects(old):
    new, renamed = MOVED[old]
    before, now = import_module(old), import_module(new)
    names = {name: name for name in vars(now) if not name.startswith("_")} | renamed
    assert all(getattr(before, one) is getattr(now, other) for one, other in names.items())


def test_it_runs_and_its_own_note_reaches_the_result_once(tree, tmp_path, progress):
    from netvet.workflows import validate
    from netvet.workflows.request import KernelRequest, RunRequest

    (tmp_path / "a.patch").write_text(diff("drivers/veth.c", "int veth;\n", "int htev;\n"))
    (tmp_path / "test_old.py").write_text(SCENARIO)
    progress.note("Run by a robot.")
    results = []
    for profile in ("debug", "perf"):
        kernels = KernelRequest(
            [str(tmp_path / "a.patch")], str(tree), accel="tcg", profile=profile
        )
        request = RunRequest(kernels, "own", [tmp_path / "test_old.py"], out=tmp_path / "out")
        results.append(validate.validate(request, progress)[0])
    assert [result.verdict for result in results] == ["pass", "pass"]
    assert "faults only" in results[0].notes[1]
    assert results[1].notes == ("Run by a robot.",)
