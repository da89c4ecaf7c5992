"""Reach in every report."""

import html
import re
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from netvet.bisect import report as bisect
from netvet.cli.commands import app
from netvet.host.results import results_folder
from netvet.model.base import Case
from netvet.model.bisect import BisectResult, Symptom
from netvet.model.reach import Reach
from netvet.model.series import Unrun
from netvet.report import cover, lcov, markdown, page
from netvet.report.reach import details, share
from netvet.report.store import as_json, write_reports
from netvet.series.manifest import load_claims
from report import results
from report.results import hunk, partly_run, passing, reach
from report.test_text_reports import RENDERERS, terminal

SCOPE = "(5 of 11 changed lines ran, 45%; v1 was tested, v2 lacks patch 2/2)"


def words(text):
    return " ".join(text.replace("\\", "").split())


def marks(text):
    """Each row of a page's diff, as its mark, number and sign."""
    return [
        (mark.strip(), int(number), sign)
        for mark, number, sign in re.findall(r"<th>([^<]*)</th><td>(\d+)</td><td>(.?)</td>", text)
    ]


def test_the_verdict_line_gives_the_share_and_the_caveats():
    result = partly_run()
    assert terminal(result, width=40).splitlines()[-1] == f"Verdict: PASS {SCOPE}"
    assert words(cover.render(result)).startswith(f"netvet 0.1.0: PASS {SCOPE}. ")
    assert markdown.render(result).startswith(f"# PASS {SCOPE}: ")
    assert SCOPE in re.search("<h1>.*</h1>", page.render(result))[0]


def test_caveats_stand_there_without_reach_too():
    assert terminal(passing(caveats=("one", "two"))).endswith("Verdict: PASS (one; two)\n")


@pytest.mark.parametrize(
    ("measured", "text"),
    [
        (Reach(lines=41, ran=38), "38 of 41 changed lines ran, 93%"),
        (Reach(lines=1000, ran=999), "999 of 1000 changed lines ran, 99%"),
        (Reach(lines=1000, ran=1), "1 of 1000 changed lines ran, <1%"),
        (Reach(lines=1, ran=1), "1 of 1 changed line ran, 100%"),
        (Reach(lines=2, ran=0), "0 of 2 changed lines ran, 0%"),
        (Reach(lines=0, ran=0), "no changed line has code"),
        (Reach(lines=0, ran=0, unknown="no plugins"), "reach is unknown"),
        (
            reach(hunk("f", 1, ["ran", "not compiled"])),
            "1 of 1 changed line ran, 100%; 1 line not compiled",
        ),
    ],
)
def test_share(measured, text):
    assert share(measured) == text


@pytest.mark.parametrize("report", RENDERERS)
def test_every_report_tells_what_did_not_run_and_what_was_accepted(report):
    text = words(RENDERERS[report](partly_run()))
    assert SCOPE in text
    assert "Not run: tun_xmit in drivers/net/tun.c, lines 13-14, 16; removed line 30" in text
    assert "Accepted as not run: tun_undo: It needs a failed allocation." in text


@pytest.mark.parametrize("report", RENDERERS)
def test_every_report_says_why_reach_is_unknown(report):
    unknown = reach(hunk("f", 1, ["not run"]), unknown="this QEMU loads no plugins")
    text = words(RENDERERS[report](passing(reach=unknown)))
    assert "(reach is unknown)" in text and "this QEMU loads no plugins" in text


@pytest.mark.parametrize("report", ["terminal", "cover"])
def test_lines_are_listed_within_a_bound_but_every_accepted_entry_is_repeated(report):
    hunks = [hunk(f"f{n}", 100 * n, ["not run", "ran"] * 10) for n in range(30)]
    accepted = [Unrun(function=f"f{n}", reason=f"reason {n}.") for n in range(30)]
    text = words(RENDERERS[report](passing(reach=reach(*hunks, accepted=accepted))))
    assert "f0 in drivers/net/tun.c, lines 0, 2, 4, 6, 8, 10, 12, 14 and 2 more" in text
    assert text.count("Not run:") == 11 and "Not run: 200 lines in 20 more functions" in text
    assert all(entry.reason in text for entry in accepted)


def test_functions_of_one_name_are_kept_apart():
    both = reach(hunk("init", 1, ["not run"], file="a.c"), hunk("init", 2, ["not run"], file="b.c"))
    assert details(both) == ["Not run: init in a.c, line 1", "Not run: init in b.c, line 2"]


def test_the_entries_can_be_pasted_as_they_are(tmp_path):
    entries = (
        Unrun(function="tun_undo", reason="Say why: it's <long> & # " + "so long " * 30 + "é."),
        Unrun(function="null", reason="Say why.", file="drivers/net/a  b.c"),
    )
    result = passing(reach=Reach(lines=2, ran=0, unexcused=entries))
    printed = re.search(r"^unrun:\n(.+\n)+", terminal(result, width=30), re.M)[0]
    shown = re.search(r'<pre class="paste">(.*?)</pre>', page.render(result), re.S)[1]
    assert html.unescape(shown) + "\n" == printed
    assert len(printed.splitlines()) == 6
    (tmp_path / "claims.yaml").write_text(printed)
    assert load_claims(tmp_path / "claims.yaml").unrun == entries


def test_the_page_marks_each_line_in_words_and_lists_a_set_of_cases_once():
    cases = tuple(f"case {n}." for n in range(40))
    measured = reach(
        hunk("f", 1, [None, "ran", "ran", "not run", "not compiled"], cases=cases),
        hunk("g", 9, ["not run"], kind="removed"),
    )
    text = page.render(passing(reach=measured))
    assert marks(text) == [
        ("", 1, ""),
        ("ran A", 2, "+"),
        ("ran A", 3, "+"),
        ("not run", 4, "+"),
        ("not compiled", 5, "+"),
        ("not run", 9, "-"),
    ]
    assert [text.count(case) for case in cases] == [1] * 40
    assert "Left out" not in text


def test_a_huge_diff_shows_what_did_not_run_first_and_says_what_is_left_out():
    new_file = hunk("f", 1, ["ran"] * 19_999 + ["not run"], file="new.c")
    text = page.render(passing(reach=reach(new_file, hunk("g", 7, ["not run"]))))
    rows = marks(text)
    assert rows[0] == ("not run", 7, "+") and rows[200] == ("not run", 20_000, "+")
    assert f"Left out: {20_001 - len(rows)} lines in 1 file, 0 of them not run." in text
    assert len(text) < 1_000_000


def test_lcov_has_the_patched_sides_lines_that_have_code():
    measured = reach(
        hunk("f", 1, [None, "ran", "not run", "not compiled"], cases=("one", "two")),
        hunk("f", 2, ["not run"], kind="removed", file="gone.c"),
        hunk("g", 9, ["ran"], cases=()),
    )
    lines = "TN: SF:drivers/net/tun.c DA:2,2 DA:3,0 DA:9,1 LF:3 LH:2 end_of_record"
    assert lcov.render(measured) == lines.replace(" ", "\n") + "\n"


def test_a_files_name_cannot_add_records():
    assert len(lcov.render(results.hostile().reach).splitlines()) == 7


@pytest.mark.skipif(not shutil.which("lcov"), reason="lcov is not installed")
def test_lcov_reads_the_file_that_the_report_command_writes(tmp_path):
    (tmp_path / "result.json").write_text(as_json(partly_run()))
    CliRunner().invoke(app, ["report", str(tmp_path)])
    argv = ["lcov", "--summary", tmp_path / "reach.lcov"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "(4 of 9 lines)" in done.stdout + done.stderr


def test_a_later_run_does_not_inherit_the_lcov_file(tmp_path):
    for result in (partly_run(), results.conflict()):
        with results_folder(tmp_path) as out:
            write_reports(result, out)
        assert (out / "reach.lcov").exists() == bool(result.reach)


def test_a_bisect_shows_the_reach_of_its_answer():
    result = BisectResult(
        outcome="found",
        summary="It is the third.",
        first_bad="3" * 40,
        symptom=Symptom(kind="stall", message="stalled", case=Case(scenario="tap_flood")),
        reach=reach(hunk("tun_xmit", 4, ["ran", "not run"])),
    )
    for text in ("\n".join(bisect.summary_lines(result)), bisect.render(result)):
        assert "Reach of this commit in tap_flood: 1 of 2 changed lines ran, 50%." in text
        assert "Not run: tun_xmit in drivers/net/tun.c, line 5" in text
    assert marks(bisect.render(result)) == [("ran A", 4, "+"), ("not run", 5, "+")]
