"""Seeded, so every run tries the same cases."""

import base64
import contextlib
import itertools
import quopri

from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.errors import InputError
from netvet.series.assemble import from_heap
from netvet.series.mail import read_mails
from series.postbag import REVIEWER, diff, mail, origins, posting

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
REPLY = mail("Re: [PATCH v2 1/3] step 1", diff(), id="r", parent="v2-1", sender=REVIEWER)
ENCODERS = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


def read(data):
    return from_heap(read_mails(data, "input"), "input")


@st.composite
def delivered(draw, text):
    head, _, body = text.partition("\n\n")
    charset = draw(st.sampled_from(["utf-8", "iso-8859-1", "cp1252"]))
    encoding = draw(st.sampled_from(sorted(ENCODERS)))
    if draw(st.booleans()):
        head = head.replace("Subject: ", "Subject: [a-list]\n ")
    if encoding == "base64" and draw(st.booleans()):
        body = body.replace("\n", "\r\n")
    head += f"\nContent-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: {encoding}"
    data = f"{head}\n\n".encode() + ENCODERS[encoding](body.encode(charset))
    return data.replace(b"\n", b"\r\n") if draw(st.booleans()) else data


@seeded
@given(st.data())
def test_delivery_does_not_change_the_series(data):
    extras = data.draw(st.lists(st.sampled_from([*posting(1), *posting(2), REPLY]), max_size=4))
    mails = data.draw(st.permutations(posting(2) + extras))
    series = read(b"".join(data.draw(delivered(text)) for text in mails))
    assert series.patches == read("".join(posting(2)).encode()).patches


SENDINGS = [
    *posting(1, key="a", at=0),
    *posting(1, key="b", parent="a-0", at=60),
    *posting(2, key="c", parent="a-0", at=300_000),
]


def test_no_loss_of_mail_mixes_postings():
    """Tries every subset, as the few that matter are too rare to draw."""
    mails = read_mails("".join(SENDINGS).encode(), "input")
    for mask in itertools.product([False, True], repeat=len(mails)):
        whole = [key for at, key in enumerate("abc") if all(mask[4 * at + 1 : 4 * at + 4])]
        try:
            taken = origins(from_heap(list(itertools.compress(mails, mask)), "input"))
        except InputError:
            taken = []
        assert taken == whole[-1:] * 3, mask


PIECES = [
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b" ",
    b'"',
    b"=?",
    b"@@ -",
    b"--- ",
    b"diff --git ",
    b"9" * 9,
]


@seeded
@given(st.data())
def test_corrupt_mail_gives_a_series_or_an_input_error(data):
    text = bytearray(b"".join(data.draw(delivered(one)) for one in posting(total=1)))
    edits = st.tuples(st.integers(0, len(text)), st.integers(0, 40), st.sampled_from(PIECES))
    for at, length, piece in data.draw(st.lists(edits, min_size=1, max_size=4)):
        text[at : at + length] = piece
    with contextlib.suppress(InputError):
        assert all(patch.files for patch in read(bytes(text)).patches)
