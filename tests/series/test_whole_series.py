"""No part of a series is lost without a word."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import standin
from netvet.errors import InputError
from netvet.series.hunks import read_hunks
from netvet.series.stack import load_several
from netvet.series.subject import parse_subject
from series.postbag import REVIEWER, body, diff, mail, posting, subjects, unsent

SECOND_HUNK = "@@ -20,2 +20,3 @@\n \tone();\n+\ttwo();\n \tthree();\n"
STAT = (
    " net/a.c          | 3 ++-\n .../deep/b.c     | 2 +-\n"
    " 2 files changed, 3 insertions(+), 2 deletions(-)\n\n"
)
FIRST, LAST = diff("net/a.c"), diff("net/very/deep/b.c")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FIRST + SECOND_HUNK, r"shorter than its diffstat: it lacks /?\S*deep/b.c\. "),
        (FIRST + LAST, r"shorter than its diffstat: it has \+2 and -2 lines of \+3 and -2"),
        ("", "ends after its diffstat"),
    ],
)
def test_a_patch_that_was_cut_off(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(mail("[PATCH] whole", body(diff())), mail("[PATCH] cut", body(STAT + text)))


def test_a_whole_patch_and_a_diffstat_in_a_commit_message(load):
    assert len(load(mail("[PATCH] a", body(STAT + FIRST + SECOND_HUNK + LAST))).patches) == 1
    assert len(load(mail("[PATCH] a", f"Elsewhere:\n{STAT}{body(FIRST)}")).patches) == 1


@pytest.mark.parametrize("hunk", ["-7 +6,0 @@\n-a", "-7,0 +8 @@\n+a", "-7 +7 @@\n-a\n+b"])
def test_a_diff_without_context(load, hunk):
    with pytest.raises(InputError, match=r"hunk 1 of net/a\.c has no lines of context"):
        load(f"--- a/net/a.c\n+++ b/net/a.c\n@@ {hunk}\n")


TEXTS = st.lists(st.sampled_from(["a", "", "-- a/x", "++ b/x", "@@ -1 +1 @@"]), max_size=25)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(TEXTS, TEXTS)
def test_the_hunks_of_a_diff_give_its_result(before, after):
    text = standin.diff("net/a.c", *("".join(f"{n}\n" for n in one) for one in (before, after)))
    lines = [line.encode() for line in before]
    for hunk in reversed(read_hunks(text.encode())):
        at = max(hunk.old_start - 1, 0)
        assert hunk.path == "net/a.c"
        lines[at : at + len(hunk.marked(b" -"))] = hunk.marked(b" +")
    assert lines == [line.encode() for line in after]


@pytest.mark.parametrize(
    "mark", ["EXT:", "***SPAM***", "(External)", "[list] External Email -", "EXTERNAL", "Ext: Fwd:"]
)
def test_a_gateways_mark_before_the_tags(load, mark):
    marked = [one.replace("Subject: ", f"Subject: {mark} ") for one in posting(2)]
    assert load(*reversed(marked)) == load(*posting(2))
    with pytest.raises(InputError, match="patch 2/3 is missing"):
        load(*marked[:2], marked[3])


@pytest.mark.parametrize("mark", ["EXT: Re:", "Automatic reply:"])
def test_a_marked_reply_is_no_patch(load, mark):
    subject = f"{mark} [PATCH net-next v1 1/3] step 1"
    reply = mail(subject, "Away.", id="r", parent="v1-1", sender=REVIEWER, at=90000)
    assert load(*posting(), reply) == load(*posting())


@pytest.mark.parametrize("title", ['Revert "[PATCH] a"', "b (was: [PATCH 1/2] a)", "c: [rx] d"])
def test_brackets_in_a_title_are_no_tags(title):
    assert parse_subject(title).title == title


def test_a_newer_revision_that_is_incomplete_is_a_caveat(load):
    mails = [*posting(1), *posting(2)[:-1]]
    assert load(*mails).caveats == ("v1 was tested, as in v2 patch 3/3 is missing",)
    assert load(*mails, revision=1).caveats == ()
    assert load(*posting(1)[:-1], *posting(2)).caveats == ()


def saved(mails, prefix=""):
    names = [f"{prefix}{number:04}.patch" for number in range(len(mails))]
    for name, text in zip(names, mails, strict=True):
        Path(name).write_text(text)
    return names


def test_the_files_of_a_posting_are_one_series(load):
    files, whole = saved(posting()), load(*posting())
    [series] = load_several(files)
    assert (series.patches, series.base_commit) == (whole.patches, whole.base_commit)
    assert (series.title, series.notes, series.caveats) == (whole.title, (), ())
    with pytest.raises(InputError, match="patch 3/3 is missing"):
        load_several(files[:-1])
    assert load_several(files[1:3])[0].caveats == ("only patches 1/3, 2/3 were tested",)


def test_the_files_of_two_revisions_or_of_two_series():
    first = saved(posting())
    assert [one.version for one in load_several(first + saved(posting(2), "v2-"))] == [2]
    stack = load_several(first + saved(posting(key="b", topic="other"), "b-"))
    assert [one.title for one in stack] == ["step plan", "other plan"]


def test_a_manifest_takes_every_patch_beside_it(folder):
    files = {"1.diff": diff("net/a.c"), "2.PATCH": diff("net/b.c"), "series.yaml": "title: t"}
    assert subjects(folder(files)) == ["1.diff", "2.PATCH"]
    with pytest.raises(InputError, match=r"3\.eml may be part of the series"):
        folder({"3.eml": unsent(1, 1)})
    quilted = folder({"series": "2.PATCH\n1.diff\n"})
    assert subjects(quilted) == ["2.PATCH", "1.diff"]
    assert quilted.notes == ("3.eml is not in `series`",)


def test_a_manifests_base_is_relative_to_the_manifest(folder, tmp_path):
    def base(text):
        return folder({"1.patch": diff(), "series.yaml": f"base: {text}"}).base

    assert base("../linux@origin/main") == f"{tmp_path}/linux@origin/main"
    assert base("network") == f"{tmp_path}/folder/network"
    for same in ("net", "net-next@v1", "debian:7.2", "~/a", "/a", "file:///a@b", "git@host:a"):
        assert base(same) == same
