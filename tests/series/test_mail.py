"""Mail as it arrives, and diffs as people make or damage them."""

import gzip
from email.message import EmailMessage

import pytest

from netvet.errors import InputError
from netvet.series import limits
from series.postbag import AUTHOR, REVIEWER, body, diff, mail, posting, subjects, unsent

DIFF = diff(added="\t/* café */")
CLEAN = mail("[PATCH] a", body(DIFF), id="a")


def message(subject="[PATCH] a"):
    made = EmailMessage()
    made["From"], made["Subject"] = AUTHOR, subject
    return made


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.partition("\n")[2].encode(),
        CLEAN.replace("\n \n", "\n\n").encode(),
        CLEAN.replace("\n ", "\n  ").replace(
            "Date:", "Content-Type: text/plain; format=flowed\nDate:"
        ),
        CLEAN.replace("Date:", "Content-Type: text/plain; format=flowed\nDate:"),
        CLEAN.replace("Date:", "Content-Type: text/plain; charset=unheard-of\nDate:"),
        CLEAN.replace("[PATCH] a", "=?utf-8?q?=5BPATCH=5D?=\n =?utf-8?b?IGE=?="),
    ],
    ids=lambda data: "",
)
def test_the_same_patch_in_another_form(load, data):
    assert load(data).patches == load(CLEAN).patches


@pytest.mark.parametrize("attached", [DIFF, mail("[PATCH] a", body(DIFF))], ids=["diff", "mail"])
def test_an_attachment(load, attached):
    made = message()
    made.set_content("See the attachment.")
    made.add_attachment(attached.encode(), "application", "octet-stream", filename="a.patch")
    assert [patch.diff for patch in load(made.as_bytes()).patches] == [DIFF.encode()]


@pytest.mark.parametrize(
    "name",
    [
        b"Ren\xc3\xa9e",
        b"Ren\xe9e",
        b'"=?iso-8859-1?q?Ren=E9e?="',
        b"=?utf-8?q?Ren=C3?=\n =?utf-8?q?=A9e?=",
        b"=?unknown-8bit?q?Ren=C3=A9e?=",
    ],
)
def test_an_authors_name_however_it_is_encoded(load, name):
    data = CLEAN.encode().replace(b"From: Author", b"From: " + name)
    assert load(data).patches[0].author == "Renée <author@example.org>"


@pytest.mark.parametrize(("option", "end"), [("", " "), ("; delsp=yes", "  ")])
def test_flowed_lines_are_joined(load, option, end):
    flowed = CLEAN.replace("\n ", "\n  ").replace("int err", f"int{end}\nerr")
    flowed = flowed.replace("Date:", f"Content-Type: text/plain; format=flowed{option}\nDate:")
    assert load(flowed).patches == load(CLEAN).patches


def test_a_forwarded_mail(load):
    inner, outer = message(), message("Fwd: have a look")
    inner.set_content(body(DIFF))
    outer.set_content("Forwarded.")
    outer.add_attachment(inner)
    assert load(outer.as_bytes()).patches == load(CLEAN).patches


def test_the_message_is_what_git_am_would_commit(load):
    text = f"Chat.\n-- >8 --\nFrom: {REVIEWER}\nSubject: real\n\n>From here.\nFrom there\n---\nv2\n"
    (patch,) = load(mail("[PATCH] a", text + DIFF)).patches
    assert (patch.subject, patch.author) == ("real", REVIEWER)
    assert patch.message == "From here.\nFrom there"


def test_a_diff_in_the_commit_message_is_not_applied(load):
    text = f"Tested with:\n{diff('debug.c')}\n---\n 1 file changed\n\n{DIFF}"
    assert load(mail("[PATCH] a", text)).patches[0].files == ("net/core/dev.c",)


@pytest.mark.parametrize(
    "header",
    [
        "--- a/net/a.c\n+++ b/net/a.c",
        "--- net/a.c.orig\t2024-01-01 00:00:00\n+++ net/a.c\t2024-01-01 00:00:00",
        "diff -ru linux.orig/net/a.c linux/net/a.c\n--- linux.orig/net/a.c\n+++ linux/net/a.c",
        "diff --git net/a.c net/a.c\n--- net/a.c\n+++ net/a.c",
        "diff --git i/net/a.c w/net/a.c\n--- i/net/a.c\n+++ w/net/a.c",
    ],
)
def test_a_plain_diff_with_any_prefix(load, header):
    (patch,) = load(f"{header}\n@@ -1 +1 @@\n-a\n+b\n").patches
    assert (patch.subject, patch.files) == ("input", ("net/a.c",))
    assert b"+++ b/net/a.c" in patch.diff


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("\n \t", "\n\t"), "lost its leading space"),
        (CLEAN.replace("int err", "int\nerr"), "was wrapped"),
        (CLEAN.replace("\n ", "\n\xa0"), "whitespace is damaged"),
        (CLEAN.replace("\n", " \n").replace("\n \n", "\n\n"), "lines were padded"),
        ("\x1b[1m" + DIFF.replace("\n", "\x1b[m\n\x1b[1m"), "--no-color"),
        (CLEAN.expandtabs(), "tabs became spaces"),
        (CLEAN.replace("\n", " "), "lines were joined"),
        (CLEAN[: CLEAN.index(" }")], "hunk 1 of net/core/dev.c is shorter"),
        (CLEAN[: CLEAN.index("--- a/")], "ends after its header"),
        (CLEAN.replace(" }\n", " }\n+lost\n"), "longer than its header"),
        (CLEAN.replace(" }\n", " }\n\n@@ -9 +9 @@\n-a\n+b\n"), "cut off from its file"),
        (CLEAN + CLEAN.partition("\n")[2], "another mail follows"),
        (mail("Re: a", "> " + DIFF.replace("\n", "\n> ")), "only quoted"),
        (
            mail("[PATCH] a", DIFF.replace("\n", "<br>"), headers="Content-Type: text/html\n"),
            "HTML",
        ),
        ("diff --git a/x b/x\nindex 1..2\nBinary files a/x and b/x differ\n", "--binary"),
        ("diff --cc x\n", "merge"),
        ("", "it is empty"),
        ("Shopping list\n", "no diff"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged gzip"),
        (b"\xfd7zXZ\0", "packed with xz"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_damage_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_damage_outside_the_chosen_series_does_not_matter(load):
    old = [text.replace("\n \t", "\n\t") for text in posting(1)]
    assert load(*old, *posting(2)).version == 2


@pytest.mark.parametrize(
    "text",
    [
        diff("../x"),
        diff("net/../../x"),
        diff(".git/config"),
        diff("net/.GIT/config"),
        diff("x").replace("+++ b/x", "+++ b/../x"),
        diff("x").replace("a/x", '"a/\\056./x"').replace("b/x", '"b/\\056./x"'),
        "--- /dev/null\n+++ /x\n@@ -0,0 +1 @@\n+a\n",
        "diff --git a/x b/y\nrename from x\nrename to ../y\n",
        "diff --git a/x b/x\nnew file mode 120000\n--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+../y\n",
    ],
    ids=lambda text: "",
)
def test_paths_stay_in_the_tree(load, text):
    with pytest.raises(InputError, match=r"leaves the tree|enters \.git"):
        load(text)


def test_limits(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 4000)
    monkeypatch.setattr(limits, "MAX_MESSAGES", 2)
    assert subjects(load(unsent(1, 2), unsent(2, 2))) == ["step 1", "step 2"]
    with pytest.raises(InputError, match="limit of 2 messages"):
        load(CLEAN * 3)
    with pytest.raises(InputError, match="larger than the limit"):
        load(b"x" * 4001)
    with pytest.raises(InputError, match="once decompressed"):
        load(gzip.compress(bytes(100_000)))
