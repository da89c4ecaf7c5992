"""The real steps on the stand-in tree. The scenario looks into the image, so needs no boot."""

import pytest

from netvet.errors import InputError
from netvet.model.request import KernelRequest, RunRequest
from netvet.report.phrases import remarks
from netvet.validate.command import validate
from standin import diff

SCENARIO = """
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET

def test_own(netvet_bench, record):
    image = netvet_bench.subject.kernel.image.read_bytes()
    record(INSTRUCTIONS_PER_PACKET, 3000 + 100 * (b"dear" in image) + 40 * (b"slow" in image))
    assert b"broken" not in image
    record.part("feature", "assertion" if b"faulty" in image else "passed")
"""


@pytest.fixture
def run(tree, tmp_path, progress):
    def run(*versions, **asked):
        """Each version of veth.c is one patch."""
        (tmp_path / "series").mkdir()
        before = "int veth;\n"
        for number, name in enumerate(versions, 1):
            after = f"int {name};\n"
            (tmp_path / f"series/{number}.patch").write_text(diff("drivers/veth.c", before, after))
            before = after
        (tmp_path / f"test_{tmp_path.name}.py").write_text(SCENARIO)
        request = RunRequest(
            KernelRequest([str(tmp_path / "series")], str(tree), accel="tcg"),
            expression="test_own",
            scenarios=[tmp_path / f"test_{tmp_path.name}.py"],
            out=tmp_path / "out",
            **asked,
        )
        return validate(request, progress)[0]

    return run


@pytest.mark.parametrize(
    ("versions", "found"),
    [
        (["a", "b"], []),
        (["a", "broken", "broken_still", "mended"], [("assertion", 2)]),
        (["a", "broken"], [("assertion", 2)]),
        (["broken", "broken_still"], [("assertion", 1)]),
        (["a = (", "b = (", "mended"], [("build", 1)]),
        (["faulty", "mended"], [("assertion", 1)]),
    ],
)
def test_the_first_patch_that_fails_is_named(run, versions, found):
    result = run(*versions, each_patch=True)
    assert [(failure.kind, failure.patch) for failure in result.failures] == found
    assert result.verdict == ("fail" if found else "pass")


def test_each_patch_gets_its_own_cost(run):
    result = run("dear", "dear_still", "dear_and_slow", "slow", each_patch=True)
    costs = {each.patch: each.after - each.before for each in result.patch_costs}
    assert costs == {1: 100, 2: 0, 3: 40, 4: -100}
    said = [line for line in remarks(result) if "instructions a packet" in line]
    assert [(line[:7], line.split()[-1]) for line in said] == [
        ("Patch 1", "+100.0."),
        ("Patch 3", "+40.0."),
        ("Patch 4", "-100.0."),
    ]


def test_without_it_a_mended_patch_passes(run):
    assert run("broken", "mended").verdict == "pass"


def test_a_part_is_repeated_and_blamed_on_its_own(run):
    [failure] = run("faulty").failures
    assert (failure.blame, failure.params) == ("series", {"case": "feature"})


@pytest.mark.parametrize(("name", "said"), [("veth.sh", "write it like"), ("net:no", "has no")])
def test_an_unknown_selftest(run, name, said):
    with pytest.raises(InputError, match=said):
        run("a", selftests=[name])


def test_a_run_goes_on_if_auto_finds_no_selftest(run):
    assert run("a", selftests=["auto"]).verdict == "pass"
