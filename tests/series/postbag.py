"""Mail and diffs made to order."""

import email.utils

AUTHOR = "Author <author@example.org>"
REVIEWER = "Reviewer <reviewer@example.org>"
BASE = "1234567890" * 4


def diff(path="net/core/dev.c", added="\treturn 1;"):
    return (
        f"diff --git a/{path} b/{path}\nindex 1111111..2222222 100644\n"
        f"--- a/{path}\n+++ b/{path}\n"
        f"@@ -1,6 +1,6 @@\n {{\n \tint err;\n \n-\treturn 0;\n+{added}\n \t/* end */\n }}\n"
    )


def body(text):
    return f"Why it is needed.\n\nSigned-off-by: {AUTHOR}\n---\n{text}-- \n2.39.5\n\n"


def mail(subject, text="", *, id=None, parent=None, sender=AUTHOR, at=0, headers=""):
    date = email.utils.formatdate(1_700_000_000 + at)
    head = f"From mboxrd@z Thu Jan  1 00:00:00 1970\nFrom: {sender}\nSubject: {subject}\n"
    head += f"Date: {date}\n{headers}"
    if id:
        head += f"Message-ID: <{id}@example.org>\n"
    if parent:
        head += f"In-Reply-To: <{parent}@example.org>\n"
    return f"{head}\n{text}\n"


def posting(version=1, total=3, *, key=None, parent=None, at=None, topic="step", threaded=True):
    """A cover letter and its patches. Each added line names the posting it is from."""
    key = key or f"v{version}"
    at = version * 86400 if at is None else at
    tag = f"PATCH net-next v{version}"
    cover = f"The plan.\n\nbase-commit: {BASE}\n"
    mails = [mail(f"[{tag} 0/{total}] {topic} plan", cover, id=f"{key}-0", parent=parent, at=at)]
    for n in range(1, total + 1):
        mails.append(
            mail(
                f"[{tag} {n}/{total}] {topic} {n}",
                body(diff(f"net/{topic}{n}.c", f"\t/* {key} café */")),
                id=f"{key}-{n}",
                parent=f"{key}-0" if threaded else None,
                at=at + n,
            )
        )
    return mails


def unsent(number, total, title=None, version=""):
    """As git format-patch writes it."""
    subject = f"[PATCH {version} {number}/{total}] {title or f'step {number}'}"
    return mail(subject, body(diff(f"net/step{number}.c")))


def origins(series):
    """Which posting each patch is from."""
    return [patch.diff.split(b"+\t/* ")[1].split()[0].decode() for patch in series.patches]


def subjects(series):
    return [patch.subject for patch in series.patches]
