"""Mail from other projects' test suites, and real postings."""

import pytest

from netvet.errors import InputError
from netvet.series.load import load_series


@pytest.mark.parametrize(
    ("name", "version", "count", "note"),
    [
        ("pw-base-out-of-order", 1, 2, ""),
        ("pw-base-extra-patches", 1, 3, "count to 2"),
        ("pw-base-different-versions", 3, 4, ""),
        ("pw-base-no-references", 2, 2, "not threaded"),
        ("pw-revision-threaded-to-cover", 2, 2, "left out v1"),
        ("pw-bugs-nocover-noversion", 1, 2, "22:30 UTC, the newest"),
        ("pw-bugs-multiple-references", 2, 4, "tabs became spaces"),
        ("pw-0008-git-rename", 1, 1, "only patch 1/11"),
        ("pw-0013-with-utf8-body", 1, 1, ""),
        ("pw-0019-multipart-patch", 1, 1, ""),
        ("b4-trailers-thread-with-cover-followup", 1, 4, ""),
        ("b4-trailers-followup-partial-reroll", 3, 2, "reusing 1/2 from v2"),
    ],
)
def test_sample(shared, name, version, count, note):
    series = load_series(str(shared / f"samples/mail/{name}.mbox"))
    assert (series.version, len(series.patches)) == (version, count)
    assert note in " ".join(series.notes) if note else not series.notes


def test_sample_contents(shared):
    def only(name):
        return load_series(str(shared / f"samples/mail/pw-{name}.mbox")).patches[0]

    assert len(only("0008-git-rename").files) == 4
    assert "ł" in only("0013-with-utf8-body").author
    assert "ł".encode() in only("0013-with-utf8-body").diff
    assert b"<br>" not in only("0019-multipart-patch").diff


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("samples/mail/pw-base-incomplete*", "2/2 is missing"),
        ("samples/mail/pw-bugs-mixed-versions*", "v2 .* 1/2 is missing.* v1 .* 2/2 is missing"),
        ("samples/mail/pw-bugs-unnumbered*", "2/2 is missing.*outside the series"),
        ("threads/001*", "whitespace is damaged"),
        ("threads/002*", "whitespace is damaged"),
    ],
)
def test_refused_sample(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        load_series(str(next(shared.glob(name))))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tun-backpressure-v11", (11, 4, "net-next")),
        ("veth-bql-v6", (6, 5, "net-next")),
        ("vhost-defer-kick-v2", (2, 1, "net-next")),
        ("requeue-order", (1, 1, "net")),
    ],
)
def test_posted_series(shared, name, expected):
    path = shared / f"series/{name}.mbox"
    series = load_series(str(path))
    assert (series.version, len(series.patches), series.tree) == expected
    assert not series.notes
    assert all(patch.diff in path.read_bytes() for patch in series.patches)
