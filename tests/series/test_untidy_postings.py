"""What the mail in test_samples.py is known for, on mail made here."""

from email.message import EmailMessage

import pytest

from netvet.errors import InputError
from netvet.series.load import load_series
from series.postbag import AUTHOR, body, diff, mail, origins, posting, subjects

STEPS = ["step 1", "step 2", "step 3"]


def test_mail_that_arrived_out_of_order(load):
    cover, first, second, third = posting()
    series = load(third, first, cover, second)
    assert (subjects(series), series.notes) == (STEPS, ())


def test_a_patch_beyond_the_count_is_taken_with_a_note(load):
    more = mail("[PATCH v1 4/3] step 4", body(diff()), id="more", parent="v1-0", at=86404)
    series = load(*posting(), more)
    assert subjects(series) == [*STEPS, "step 4"]
    assert series.notes == ("4 patches came, though they count to 3",)


def test_only_the_cover_letter_names_the_version(load):
    cover, *patches = posting(5)
    series = load(cover, *(text.replace(" net-next v5 ", " ") for text in patches))
    assert (series.version, series.tree, series.notes) == (5, "net-next", ())
    assert subjects(series) == STEPS


def test_mail_that_is_not_threaded_gets_a_note(load):
    series = load(*posting(2, threaded=False)[1:])
    assert (series.version, subjects(series)) == (2, STEPS)
    assert "not threaded" in " ".join(series.notes)


def test_a_revision_sent_in_reply_to_the_cover_letter(load):
    series = load(*posting(1), *posting(2, parent="v1-0"))
    assert origins(series) == ["v2"] * 3
    assert "left out v1" in series.notes[0]


def test_a_resend_with_no_cover_letter_or_version_is_told_by_its_time(load):
    def sent(key, at, parent=None):
        text = body(diff(added=f"\t/* {key} */"))
        return [
            mail("[PATCH 1/2] step 1", text, id=f"{key}1", parent=parent, at=at),
            mail("[PATCH 2/2] step 2", text, id=f"{key}2", parent=f"{key}1", at=at + 1),
        ]

    series = load(*sent("early", 0), *sent("late", 3600, parent="early1"))
    assert origins(series) == ["late"] * 2
    assert "23:13 UTC, the newest" in series.notes[0]


def test_threading_headers_that_come_twice(load):
    mails = posting()
    for number in (2, 3):
        before = f"<v1-{number - 1}@example.org>"
        twice = f"In-Reply-To:\n {before}\nReferences:\n {before}\nIn-Reply-To:"
        mails[number] = mails[number].replace("In-Reply-To:", twice)
    series = load(*mails)
    assert (subjects(series), series.notes) == (STEPS, ())


def test_one_patch_of_a_longer_series_that_only_renames(load):
    renames = "".join(
        f"diff --git a/net/{name} b/lib/{name}\nsimilarity index 100%\n"
        f"rename from net/{name}\nrename to lib/{name}\n"
        for name in ("a.c", "b.c")
    )
    series = load(mail("[list] [PATCH 03/12] move", body(renames)))
    assert sorted(series.patches[0].files) == ["lib/a.c", "lib/b.c", "net/a.c", "net/b.c"]
    assert "only patch 3/12" in series.notes[0]


@pytest.mark.parametrize("encoding", ["8bit", "quoted-printable", "base64"])
def test_utf8_in_the_name_and_the_diff_beside_an_html_copy(load, encoding):
    text, author = diff(added="\t/* Zoë */"), AUTHOR.replace("Author", "Zoë")
    made = EmailMessage()
    made["From"], made["Subject"] = author, "[PATCH] a"
    made.set_content(body(text), cte=encoding)
    made.add_alternative(body(text).replace("\n", "<br>\n"), subtype="html")
    [patch] = load(made.as_bytes()).patches
    assert (patch.author, patch.diff) == (author, text.encode())


def test_replies_that_only_give_trailers_change_nothing(load):
    acked = "Acked-by: Keeper <keeper@example.org>"
    replies = [
        mail(f"Re: [PATCH net-next v1 {n}/3] step", acked, id=f"r{n}", parent=f"v1-{n}", at=90000)
        for n in (0, 2)
    ]
    series = load(*posting(), *replies)
    assert (series.patches, series.notes) == (load(*posting()).patches, ())


UNNUMBERED = mail("step 3", body(diff()), id="v1-3", parent="v1-0", at=86403)


@pytest.mark.parametrize(
    ("mails", "cause"),
    [
        (posting()[:3], "3/3 is missing"),
        ([posting(1, 2)[1], posting(2, 2)[2]], "v2 .* 1/2 is missing.* v1 .* 2/2 is missing"),
        ([*posting()[:3], UNNUMBERED], "3/3 is missing.*outside the series"),
        ([text.replace("\n ", "\n\xa0") for text in posting()], "whitespace is damaged"),
    ],
    ids=["incomplete", "mixed versions", "unnumbered", "from a web page"],
)
def test_refused(load, mails, cause):
    with pytest.raises(InputError, match=cause):
        load(*mails)


def test_the_bundled_patches_as_one_mbox_keep_their_bytes(load, request):
    files = sorted((request.config.rootpath / "patches/veth-bql").glob("*.patch"))
    texts = [file.read_bytes().replace(b"[PATCH ", b"[PATCH net-next v7 ", 1) for file in files]
    series = load(*texts)
    assert (series.version, series.tree) == (7, "net-next")
    assert subjects(series) == subjects(load_series("veth-bql"))
    assert all(patch.diff in text for patch, text in zip(series.patches, texts, strict=True))
