"""What the released netvet stored opens whole, and its work is taken up where it stopped."""

import dataclasses
import json

import pytest

from netvet.bisect import setup
from netvet.bisect.journal import Journal
from netvet.bisect.report import write_bisect
from netvet.compare.keys import first_config, spell
from netvet.host.arch import ARM64, X86_64
from netvet.host.cache import digest
from netvet.kernel.config import Config, load_config
from netvet.model.base import Case
from netvet.model.bisect import BisectResult
from netvet.model.night import Night
from netvet.model.plan import Plan, PlannedCase, Question
from netvet.model.result import Result
from netvet.model.series import Accept, Claim, Envelope, Patch, Series, Unrun
from netvet.nightly.history.store import Store
from netvet.report.store import read_result, render_reports
from released.scenes import MANIFEST, STORED, Scene
from standin import git

MODELS = {"result": Result, "bisect": BisectResult, "night": Night, "journal": Journal}


@pytest.fixture
def scene(tmp_path, monkeypatch):
    scene = Scene(tmp_path, monkeypatch)
    scene.restore()
    return scene


def known_to(stored, read):
    """`read` without the keys that have been added since."""
    if isinstance(stored, dict):
        return {key: known_to(value, read[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [known_to(*pair) for pair in zip(stored, read, strict=True)]
    return read


def check_whole(folder):
    paths = [path for path in folder.rglob("*.json") if path.stem in MODELS]
    for path in paths:
        stored = json.loads(path.read_text())
        read = MODELS[path.stem].model_validate(stored).model_dump(mode="json", by_alias=True)
        assert known_to(stored, read) == stored, path
    return {path.stem for path in paths}


def test_every_stored_value_is_read():
    assert check_whole(STORED) == MODELS.keys()


def test_so_is_every_value_of_a_real_run(shared):
    if not (shared / "released/stored").is_dir():
        pytest.skip("no stored run is in ../shared")
    assert "result" in check_whole(shared / "released/stored")


def test_a_result_gives_its_reports_and_claims_no_reach(tmp_path):
    render_reports(read_result(STORED / "history/nights/000001/series/1"), tmp_path)
    assert (tmp_path / "report.md").read_text().startswith("# PASS: A leaner veth\n")
    assert "Reach" not in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "reach.lcov").exists()


def test_a_finished_bisect_gives_its_page(tmp_path):
    stored = (STORED / "history/nights/000002/bisect/1/bisect.json").read_text()
    write_bisect(BisectResult.model_validate_json(stored), tmp_path)
    page = (tmp_path / "bisect.html").read_text()
    assert "FOUND" in page and "veth: rework the channels" in page


def test_an_interrupted_bisect_resumes(scene):
    result = scene.bisect()
    assert result.first_bad == git(scene.world.remote, "rev-parse", "made~5")
    assert "Resumed after 3 steps." in result.notes
    # Only the three steps between the ends are booted, the interrupted one among them.
    assert len(set(scene.runner.boots)) == 3


def test_it_resumes_though_its_k_now_selects_more_cases(scene):
    scene.cases.append("packet_cost path=backlog")
    assert "Resumed after 3 steps." in scene.bisect().notes


def test_it_resumes_on_the_config_that_it_began_with(scene, monkeypatch):
    wider = Config({"CONFIG_NET": "y", "CONFIG_FAILSLAB": "y"}, frozenset(), {})
    monkeypatch.setattr(setup, "config_for", lambda _: wider)
    built, builds = [], scene.runner.builds

    def noting(tree, config, **options):
        built.append(config.bundled)
        return builds(tree, config, **options)

    monkeypatch.setattr(scene.runner, "builds", noting)
    assert "Resumed after 3 steps." in scene.bisect().notes
    assert built and all(options == {"CONFIG_NET": "y"} for options in built)


@pytest.mark.parametrize(
    ("arch", "profile", "released"),
    [
        (X86_64, "perf", "b38cc6a23f08cd5f4ee7"),
        (X86_64, "debug", "44804d06bf371c7296f9"),
        (ARM64, "perf", "7dc4c4b7575d81403ba8"),
        (ARM64, "debug", "abed240172d4ee1bd6f6"),
    ],
)
def test_the_first_release_s_config_can_still_be_made(arch, profile, released):
    """An option that joins `kconfigs/` joins the later ones in `keys.py` too."""
    assert digest(first_config(load_config(arch, profile=profile), profile).bundled) == released


def test_another_question_does_not_get_its_journal(scene):
    assert scene.bisect(either_way=True).notes == ()


def test_an_unchanged_night_is_recognised(scene, progress):
    assert scene.night().summary.startswith("Nothing new since night 2.")
    assert (scene.world.rounds, Store(scene.world.history, progress).numbers()) == (0, [1, 2])


def test_the_next_night_knows_the_stored_failure(scene):
    scene.world.push_notes()
    scene.night()
    [finding] = scene.world.record.findings
    assert (scene.world.record.number, finding.status, finding.since) == (3, "known", 2)
    assert finding.subject == "veth: rework the channels"


def test_accepting_unrun_code_in_a_carried_series_is_a_change(scene):
    unrun = "unrun:\n  - {function: veth_open, reason: It needs a failed allocation.}\n"
    (scene.folder / "lean/series.yaml").write_text(MANIFEST + unrun)
    scene.night()
    assert scene.world.record.number == 3


CASE = Case(scenario="tap_flood")
TARGET = {"scenario": "tap_flood", "metric": "ring_loss"}


@pytest.mark.parametrize(
    ("value", "without_effect"),
    [
        (CASE, set()),
        (PlannedCase(CASE, full=True), {"why", "asked"}),
        # Reach never decides a night, and a night does not search.
        (Plan(()), {"must_reach", "caveats", "search", "fail_fast", "later_stage"}),
        (Question(()), set()),
        (Claim(**TARGET), set()),
        (Accept(**TARGET), set()),
        (Unrun(function="tun_open", reason="why"), set()),
        (Envelope(), set()),
        (Patch("subject", "author", "", b"", ()), set()),
        (Series("name", "title", ()), {"notes", "caveats", "differs"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_field_is_in_the_key_or_left_out_on_purpose(value, without_effect):
    """A new field that bears on what is tested goes into `keys.py`, through `_IF_SET`."""

    def changed(name):
        if dataclasses.is_dataclass(value):
            return dataclasses.replace(value, **{name: "other"})
        return value.model_copy(update={name: "other"})

    assert {name for name in vars(value) if spell(changed(name)) == spell(value)} == without_effect


def test_a_class_name_is_no_part_of_a_key():
    renamed = type("Inquiry", (Question,), {})
    assert spell(renamed((CASE,))) == spell(Question((CASE,)))
