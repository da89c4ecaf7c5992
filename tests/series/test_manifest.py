import pytest

from netvet.errors import InputError
from netvet.model.series import Accept, Claim, Unrun
from netvet.series.load import load_series
from netvet.series.manifest import load_claims
from series.postbag import subjects, unsent

PATCHES = {"0001.patch": unsent(1, 2), "0002.patch": unsent(2, 2)}
FULL = """\
title: A change
base: debian:7.2.12
posted: 1@example.org  # the design
claims:
  - &first {scenario: s, where: {qdisc: fq, threads: 1}, metric: m, at_most: 1e-3}
  - {<<: *first, metric: n}
accepts:
  - {scenario: s, metric: m, ratio_at_most: 1.05}
params:
  s: {threads: [1, 2], iommu: true, gro: off}
"""
CLAIM = "claims:\n  - scenario: s\n    metric: m\n"


def test_a_manifest(folder, tmp_path):
    series = folder(PATCHES | {"series.yaml": FULL})
    assert (series.title, series.base) == ("A change", "debian:7.2.12")
    assert series.posted == "1@example.org"
    where = {"qdisc": "fq", "threads": 1}
    assert series.claims == tuple(
        Claim(scenario="s", where=where, metric=metric, at_most=0.001) for metric in "mn"
    )
    assert series.accepts == (Accept(scenario="s", metric="m", ratio_at_most=1.05),)
    assert series.sweeps == {"s": {"threads": [1, 2], "iommu": [True], "gro": ["off"]}}
    assert load_series("folder/series.yaml").patches == series.patches
    assert load_claims(tmp_path / "folder/series.yaml").claims == series.claims


def test_a_manifest_pasted_from_a_web_page(folder):
    pasted = FULL.replace(" ", "\xa0").replace("\n", "\r\n")
    assert folder(PATCHES | {"series.yaml": pasted}) == folder({"series.yaml": FULL})


def test_functions_accepted_as_not_run(folder, tmp_path):
    text = (
        "unrun:\n- {function: ring_free(), reason: Needs a failed allocation}\n"
        "- function: _probe2\n  file: ./drivers/a.c\n  reason: |\n    Needs\n    hardware\n"
    )
    wanted = (
        Unrun(function="ring_free", reason="Needs a failed allocation"),
        Unrun(function="_probe2", reason="Needs hardware", file="drivers/a.c"),
    )
    assert folder(PATCHES | {"series.yaml": text}).unrun == wanted
    assert load_claims(tmp_path / "folder/series.yaml").unrun == wanted


def test_listed_patches(folder):
    series = folder(PATCHES | {"x.patch": "", "series.yaml": "patches: [0002.patch, 0001.patch]"})
    assert subjects(series) == ["step 2", "step 1"]
    assert "x.patch is not in `patches`" in series.notes


def test_a_stale_patch_beside_a_manifest(folder):
    with pytest.raises(InputError, match="both patch 2"):
        folder(PATCHES | {"0002-old.patch": unsent(2, 2, "old"), "series.yaml": FULL})


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("title: a\nclames: []", 2, "unknown key `clames`; did you mean `claims`"),
        (CLAIM + "    atmost: 1", 4, "did you mean `at_most`"),
        ("accepts:\n- {scenario: s, metric: m, at_most: 1}", 2, "did you mean `ratio_at_most`"),
        ("base: a\ntitle: b\nbase: c", 3, "duplicate key `base`, first given on line 1"),
        (CLAIM, 2, "needs a bound"),
        (CLAIM + "    at_most: 5%", 4, "must be a number .* not the text '5%'"),
        (CLAIM + "    at_least: 1\n    at_most:", 5, "`at_most` must be a number .* not empty"),
        (CLAIM + "    at_most: -1", 4, "or equal to 0, not -1"),
        ("params:\n  s:\n    threads: [1, 2, 1]", 3, "1 is listed twice"),
        (
            "params:\n  s:\n    threads:",
            3,
            "(?<!of )`threads` must be one word or number, not empty",
        ),
        ('"\\ud800": 1', 1, "unknown key"),
        (CLAIM + "    at_most: true", 4, "must be a number"),
        (CLAIM + "    at_most: 1e999", 4, "finite"),
        (CLAIM + "    at_most: 1\n    at_least: 2", 5, "is above"),
        (CLAIM + "    where: {threads: [1]}", 4, "one word or number, not a list"),
        ("claims:\n- {metric: m, at_most: 1}", 2, "has no `scenario`"),
        ("claims: {scenario: s}", 1, "must be a list"),
        ("base: 7.20", 1, "must be text, not 7.20"),
        ("params:\n  s:\n    threads: []", 3, "not empty"),
        ("patches:\n- 001.patch", 2, "did you mean 0001.patch"),
        ("patches:\n- 0001.patch\n- 0001.patch", 3, "listed twice"),
        ("title: tun: stop", 1, "in quotes"),
        ("claims:\n\t- a", 2, "not tabs"),
        ("unrun:\n- {function: tun_*, reason: r}", 2, "no wildcard, not the text 'tun_"),
        ("unrun:\n- {function: '*', reason: r}", 2, "no wildcard"),
        ("unrun:\n- function: a, b\n  reason: r", 2, "one function's name, not"),
        ("unrun:\n- {function: a}", 2, "has no `reason`"),
        ("unrun:\n- {reason: r}", 2, "has no `function`"),
        ("unrun:\n- function: a\n  reason: ' '", 3, "`reason` must be text"),
        ("unrun:\n- tun_attach", 2, "each of `unrun` must be a mapping"),
        ("- a", 1, "the file must be a mapping"),
    ],
)
def test_a_mistake_names_its_line(folder, text, line, cause):
    with pytest.raises(InputError, match=f"series.yaml, line {line}: .*{cause}"):
        folder(PATCHES | {"series.yaml": text})


@pytest.mark.parametrize(("text", "cause"), [("", "empty"), ("a: &a [*a]", "contain themselves")])
def test_an_unusable_claims_file(tmp_path, text, cause):
    (tmp_path / "claims").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_claims(tmp_path / "claims")
