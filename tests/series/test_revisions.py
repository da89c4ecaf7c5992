"""Which mails make the series: none dropped or mixed without a word."""

import pytest

from netvet.errors import InputError
from netvet.series.subject import parse_subject
from series.postbag import BASE, REVIEWER, body, diff, mail, origins, posting, subjects, unsent


def test_a_clean_posting(load):
    series = load(*posting(2))
    assert (series.title, series.version, series.tree) == ("step plan", 2, "net-next")
    assert (series.base_commit, series.posted) == (BASE, "v2-0@example.org")
    assert subjects(series) == ["step 1", "step 2", "step 3"]
    assert (series.notes, series.remote) == ((), False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[PATCH net-next v3 02/10] a: b", ("a: b", 3, 2, 10, "net-next")),
        ("[list] [net,V2,1/2] a [b]", ("a [b]", 2, 1, 2, "net")),
        ("[PATCHv4 iproute2-next] net: a", ("net: a", 4, None, None, None)),
        ("[RFC][PATCH netfilter 1 of 2]\n a", ("a", None, 1, 2, None)),
        ("[PATCH v6.1 5.10/5.15] a", ("a", None, None, None, None)),
    ],
)
def test_subject(text, expected):
    found = parse_subject(text)
    assert (found.title, found.version, found.number, found.total, found.tree) == expected


def test_the_newest_complete_revision_unless_one_is_named(load):
    mails = [*posting(3)[:-1], *posting(1), *posting(2, parent="v1-0")]
    series = load(*mails)
    assert origins(series) == ["v2"] * 3
    assert "took v2" in series.notes[0]
    assert "3/3 is missing" in series.notes[0]
    assert origins(load(*mails, revision=1)) == ["v1"] * 3
    with pytest.raises(InputError, match=r"in v3 .* 3/3 is missing"):
        load(*mails, revision=3)
    with pytest.raises(InputError, match="no v4, only v1, v2, v3"):
        load(*mails, revision=4)


@pytest.mark.parametrize("threaded", [True, False])
def test_an_unlabelled_resend_replaces_the_first_sending(load, threaded):
    first, again = (posting(key=k, at=at, threaded=threaded) for k, at in [("a", 0), ("b", 60)])
    assert origins(load(*again, *first)) == ["b"] * 3


def test_two_sendings_do_not_fill_each_others_gaps(load):
    first, again = posting(key="a", at=0), posting(key="b", at=60)
    with pytest.raises(InputError, match="incomplete"):
        load(*first[:3], again[0], again[3])


def test_a_resend_under_a_lost_cover_letter_stays_apart(load):
    first, again = posting(key="a", at=0), posting(key="b", parent="a-0", at=60)
    assert origins(load(*first[2:], *again)) == ["b"] * 3


def test_one_resent_patch_replaces_the_one_it_answers(load):
    text = body(diff(added="\t/* new */"))
    series = load(*posting(), mail("[PATCH v2 2/3] step 2", text, id="new", parent="v1-2"))
    assert origins(series) == ["v1", "new", "v1"]
    assert "reusing 1/3, 3/3 from v1" in series.notes[1]


def test_the_start_of_a_new_revision_borrows_nothing(load):
    start = mail("[PATCH v2 1/3] step 1", body(diff()), id="new", parent="v1-1")
    assert origins(load(*posting()[1:], start)) == ["v1"] * 3


@pytest.mark.parametrize("subject", ["Re: [PATCH v1 2/3] step 2", "try this", "[PATCH] other way"])
def test_a_diff_in_a_reply_is_left_out_and_named(load, subject):
    series = load(*posting(), mail(subject, diff(), id="r", parent="v1-2", sender=REVIEWER))
    assert origins(series) == ["v1"] * 3
    assert "left out" in series.notes[0]


def test_unrelated_series_are_refused(load):
    with pytest.raises(InputError, match=r"2 different series.*step plan.*other plan"):
        load(*posting(), *posting(2, topic="other"))


def test_unnumbered_patches_are_all_taken(load):
    series = load(*(mail(f"[PATCH] {name}", diff(f"{name}.c"), at=-ord(name)) for name in "abc"))
    assert subjects(series) == ["a", "b", "c"]


def test_a_numbered_mail_with_no_diff_is_refused(load):
    with pytest.raises(InputError, match='"step 2": it has no diff'):
        load(unsent(1, 2), mail("[PATCH 2/2] step 2", "Nothing here."))


def test_a_huge_counter_is_refused_briefly(load):
    with pytest.raises(InputError, match="12/999999 and more are missing"):
        load(unsent(1, 999999), unsent(2, 999999))


def test_the_unaltered_copy_of_a_cross_post_wins(load):
    def copy(list_id, mark):
        text = body(diff(added=f"\t/* {mark} */"))
        return mail("[PATCH] a", text, id="a", headers=f"List-Id: <{list_id}>\n")

    series = load(copy("list.example.org", "altered"), copy("netdev.vger.kernel.org", "intact"))
    assert origins(series) == ["intact"]
