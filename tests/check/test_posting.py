import pytest
from hypothesis import given
from hypothesis import strategies as st

from check.minilinux import (
    AUTHOR,
    EVERYONE,
    HARMLESS,
    SIGNED,
    append,
    findings,
    mail,
    seeded,
    statuses,
)
from netvet.check.posting import cites, series_format
from netvet.model.series import Series
from standin import commit, git, patch, write_tree

BLAMED = "Blamed <blamed@example.org>"


@pytest.fixture
def fixed(linux):
    """The id of a commit by someone else, below the base."""
    commit(linux, {})
    git(linux, "commit", "--allow-empty", "-qm", 'net: the "bug"', f"--author={BLAMED}")
    found = git(linux, "rev-parse", "HEAD")
    commit(linux, {"README": "later\n"})
    return found


def fix(digits, subject='net: the "bug"', **how):
    return mail(message=f'Why.\n\nFixes: {digits} ("{subject}")\nSigned-off-by: {AUTHOR}\n', **how)


@pytest.mark.parametrize(
    ("count", "cover", "target", "levels"),
    [
        (2, False, "net", []),
        (3, False, "net", ["warn"]),
        (15, True, "net-next", []),
        (16, True, "net-next", ["fail"]),
        (1, False, None, ["warn"]),
    ],
)
def test_the_form_of_a_series(count, cover, target, levels):
    series = Series("", "", (patch("a", "", "b\n"),) * count, tree=target, cover_letter=cover)
    assert [finding.level for finding in series_format(series)] == levels


def test_a_cover_letter_is_seen(check):
    text = "".join(mail(append("net/veth.c", f"int a{n};\n"), tags=f"net {n}/3") for n in (1, 2, 3))
    assert statuses(check(text, "format"), "format") == ["warn"]
    assert statuses(check(mail("", tags="net 0/3") + text, "format"), "format") == ["pass"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (mail(tags="net"), "fail"),
        (mail(tags="net", message=f"It\nfixes: nothing.\n{SIGNED}"), "fail"),
        (fix("a" * 12, tags="net"), "pass"),
        (mail(tags="net-next"), "skip"),
        (mail(append("Documentation/net.rst", "More.\n"), tags="net"), "skip"),
    ],
    ids=["none", "prose", "tagged", "net-next", "docs"],
)
def test_net_needs_a_fixes_tag(check, text, status):
    assert statuses(check(text, "fixes-present"), "fixes-present") == [status]


def test_each_fault_of_a_fixes_tag(check, fixed, linux):
    aside = git(linux, "commit-tree", "-m", "aside", "HEAD^{tree}")
    tags = {
        f'Fixes: {fixed[:12]} ("net: the "bug"")': None,
        f'Fixes: {fixed[:11]} ("net: the "bug"")': "has 11 digits",
        f'Fixes: {fixed[:12]} ("another")': 'is "net: the "bug""',
        f'Fixes: {"0" * 12} ("another")': "has no commit",
        f'Fixes: {aside[:12]} ("aside")': "has no commit",
        f'Fixes: {fixed[:12]} ("net: the': "on one line",
        f'fixes: {fixed[:12]} ("net: the "bug"")': "must read",
    }
    review = check(mail(message="\n".join(tags) + "\n"), "fixes")
    said = {finding.excerpt: finding.message for finding in findings(review, "fixes")}
    assert review.verdict == "fail" and said.keys() == {tag for tag in tags if tags[tag]}
    assert all(tags[tag] in message for tag, message in said.items())


@pytest.mark.parametrize(
    ("cited", "status"),
    [
        ('("net: th...")', "pass"),
        ('("net: the ...")', "pass"),
        ('("...the "bug"")', "pass"),
        ('("net: ... "bug"")', "pass"),
        ('("net: the")', "warn"),
        ('(\u201cnet: the "bug"\u201d)', "warn"),
        ('(net: the "bug")', "warn"),
        ('("net: the "bug"") # 6.1', "warn"),
        ('("tun: the...")', "fail"),
        ('("...the")', "fail"),
        ('("net: ... fix")', "fail"),
        ('("net: the)', "fail"),
        ('("")', "fail"),
        ("", "fail"),
    ],
)
def test_ways_to_cite_a_subject(check, fixed, cited, status):
    review = check(mail(message=f"Fixes: {fixed[:12]} {cited}\n"), "fixes")
    assert statuses(review, "fixes") == [status]


@seeded
@given(st.text("ab. (", min_size=1), st.integers(0, 9))
def test_a_subject_may_be_cut_anywhere(text, at):
    subject = " ".join(text.split())
    for cited in (subject, f"{subject[:at]}...", f"...{subject[at:]}"):
        assert cites(cited, subject) and not cites(f"x{cited}", subject)


@pytest.mark.parametrize(
    ("above", "below", "status"),
    [
        ("Why.\n\n", "\n", "fail"),
        ("Why.\n \n", "\t\n", "fail"),
        ("", "\n", "fail"),
        ("Why.\n\n", "", "pass"),
        (f"Why.\n\nReported-by: {BLAMED}\n", "\n", "pass"),
    ],
)
def test_a_fixes_tag_may_not_stand_alone(check, fixed, above, below, status):
    message = f'{above}Fixes: {fixed[:12]} ("net: the "bug"")\n{below}Signed-off-by: {AUTHOR}\n'
    assert statuses(check(mail(message=message), "fixes"), "fixes") == [status]


def test_without_history_a_fixes_tag_is_no_pass(check):
    review = check(fix("a" * 12), "fixes", "cc")
    assert statuses(review, "fixes") == statuses(review, "cc") == ["not run"]
    assert review.verdict == "undecided"
    assert check(fix("a" * 8), "fixes").verdict == "fail"


def test_a_shallow_clone_cannot_call_an_id_unknown(check, fixed, linux, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", linux.as_uri(), "shallow")
    [finding] = findings(check(fix(fixed[:12]), "fixes", base=str(tmp_path / "shallow")), "fixes")
    assert finding.level == "not run" and "shallow" in finding.message


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (mail(), "pass"),
        (mail(sender="author@example.org"), "pass"),
        (mail(sender="Author <author@work.example.org>"), "pass"),
        (mail(message=f"From: {AUTHOR}\n\n{SIGNED}", sender="A via Relay <r@example.org>"), "pass"),
        (mail(message="Why.\n"), "fail"),
        (mail(sender=BLAMED), "fail"),
        (mail(message=f"From: {AUTHOR}\n\n{SIGNED}", sender=BLAMED), "fail"),
        (HARMLESS, "not run"),
    ],
    ids=["both", "address", "name", "relay", "none", "not the author", "not the sender", "bare"],
)
def test_sign_offs(check, text, status):
    assert statuses(check(text, "sign-off"), "sign-off") == [status]


def test_in_a_git_range_the_committer_signs_too(check, linux):
    commit(linux, {})
    (linux / "net/veth.c").write_text("int changed;\n")
    git(linux, "commit", "-qam", f"net: a\n\nSigned-off-by: {BLAMED}", f"--author={BLAMED}")
    review = check("", "sign-off", spec=f"{linux}@HEAD~1..HEAD", base=None)
    [finding] = findings(review, "sign-off")
    assert finding.level == "fail" and AUTHOR in finding.message


@pytest.mark.parametrize(
    ("headers", "said"),
    [
        (EVERYONE, []),
        ('To: Odd, "Name <NETDEV@example.org>,\n\tkeeper@old.example.org\n', []),
        ("To: netdev@example.org\n", [("fail", "not in To or Cc: keeper@example.org")]),
        (
            "",
            [
                (
                    "warn",
                    "it has no To or Cc yet; send it to: keeper@example.org, netdev@example.org",
                )
            ],
        ),
    ],
    ids=["all", "old address", "only the list", "unaddressed"],
)
def test_missing_maintainers(check, headers, said):
    found = findings(check(mail(headers=headers), "cc"), "cc")
    assert [(one.level, one.message) for one in found] == said


@pytest.mark.parametrize(
    ("to", "status"),
    [
        ("netdev@example.org, keeper@old.example.org", "warn"),
        ("netdev@example.org, stranger@example.org", "fail"),
        ("netdev@example.org, linux-kernel@vger.kernel.org", "fail"),
        ("keeper@example.org, keeper@old.example.org", "fail"),
        ("stranger@example.org", "fail"),
    ],
)
def test_two_expected_people_must_be_reached(check, linux, to, status):
    named = "keeper@example.org keeper@old.example.org netdev@example.org second@example.org"
    script = f"print '{named} linux-kernel@vger.kernel.org';"
    write_tree(linux, {"scripts/get_maintainer.pl": script})
    assert statuses(check(mail(headers=f"To: {to}\n"), "cc"), "cc") == [status]


def test_a_stranger_may_have_written_an_unknown_commit(check):
    text = fix("a" * 12, headers=f"To: netdev@example.org, {BLAMED}\n")
    assert statuses(check(text, "cc"), "cc") == ["not run"]


def test_a_cc_line_counts_only_until_the_mail_is_sent(check):
    message, to = f"{SIGNED}Cc: keeper@example.org\n", "To: netdev@example.org\n"
    assert statuses(check(mail(message=message, headers=to), "cc"), "cc") == ["pass"]
    sent = mail(message=message, headers=f"{to}Message-ID: <1@example.org>\n")
    assert statuses(check(sent, "cc"), "cc") == ["fail"]


def test_the_author_of_the_fixed_commit_must_get_it(check, fixed):
    [finding] = findings(check(fix(fixed[:12]), "cc"), "cc")
    assert finding.level == "fail" and BLAMED in finding.message
    copied = fix(fixed[:12], headers=f"{EVERYONE}Cc: {BLAMED}\n")
    assert statuses(check(copied, "cc"), "cc") == ["pass"]


def test_checkpatch_calls_only_unknown_commits_unknown(check, fixed):
    for digits, status in ((fixed[:12], "pass"), ("0" * 12, "warn")):
        review = check(mail(message=f"See commit {digits}\n"), "checkpatch")
        assert statuses(review, "checkpatch") == [status]
