"""One mail, read for what a series needs of it."""

import email.utils
import re
from dataclasses import dataclass, field, replace
from email.message import Message

from netvet.errors import InputError
from netvet.model.series import Envelope, Patch
from netvet.series import diffstat, limits, mime
from netvet.series.addresses import addresses
from netvet.series.diff import RESEND, Diff, explain_absence, find_diff, read_diff
from netvet.series.subject import Subject, parse_subject

CUT = re.compile(rb"^---[ \t\r]*$", re.M)
CUT_OFF = f"it ends after its diffstat, with no diff. {RESEND}"
SCISSORS = re.compile(r"^[- ]{2,80}(?:>8|8<)[- >8<]{2,80}\n", re.M)
INNER_HEADER = re.compile(r"(From|Subject|Date): (.*(?:\n[ \t].+)*)\n")
BASE_COMMIT = re.compile(rb"^base-commit: ([0-9a-f]{7,64})[ \t\r]*$", re.M)
PREREQUISITE = re.compile(rb"^prerequisite-patch-id: ", re.M)


@dataclass(frozen=True, eq=False)
class Mail:
    origin: str
    """The file or address that it came from."""
    subject: Subject
    author: str = ""
    message: str = ""
    diff: Diff = field(default_factory=Diff)
    damage: str | None = None
    """What is wrong with its diff. That matters only if the mail is part of the chosen series."""
    lost_diff: str | None = None
    """Why no diff was found, where there are traces of one."""
    base_commit: str | None = None
    prerequisites: int = 0
    sender: str = ""
    message_id: str | None = None
    ancestors: tuple[str, ...] = ()
    """The Message-IDs that it replies to, its parent last."""
    sent: float = 0
    list_id: str = ""
    envelope: Envelope = field(default_factory=Envelope)
    bare: bool = False
    """A diff with no mail around it."""

    @property
    def parent(self) -> str | None:
        return self.ancestors[-1] if self.ancestors else None

    @property
    def is_cover(self) -> bool:
        return self.subject.number == 0 and not self.subject.reply

    @property
    def has_diff(self) -> bool:
        return bool(self.diff.text or self.damage)

    def patch(self) -> Patch:
        if not self.diff.text:
            cause = self.damage or self.lost_diff or "it has no diff"
            where = self.origin if self.bare else f'{self.origin}: "{self.subject.title}"'
            raise InputError(f"{where}: {cause}")
        title, diff = self.subject.title, self.diff
        return Patch(title, self.author, self.message, diff.text, diff.files, self.envelope)


def read_mails(data: bytes, origin: str) -> list[Mail]:
    """From an mbox, one mail, or a bare diff."""
    mails = []
    for raw in mime.split_mbox(data, origin):
        if mime.starts_like_mail(raw):
            try:
                mails += _read_message(mime.parse_message(raw, origin), origin)
            except RecursionError:
                raise InputError(f"a mail in {origin} nests its parts too deeply") from None
        else:
            mails.append(_read_bare(raw, origin))
        limits.check_count(len(mails), origin)
    return mails


def _read_bare(raw: bytes, origin: str) -> Mail:
    if len(re.findall(rb"^commit [0-9a-f]{40}", raw, re.M)) > 1:
        raise InputError(f"{origin} is the log of several commits; use git format-patch or A..B")
    mail = _with_body(Mail(origin, Subject(""), bare=True), raw)
    if shown := re.match(r"commit \w{40}.*\nAuthor: +(.*)\n(?:.+\n)*\n", mail.message):
        message = re.sub(r"(?m)^    ", "", mail.message[shown.end() :])
        mail = replace(mail, author=shown[1], message=message)
    if mail.subject.title:
        return mail
    title, _, message = mail.message.partition("\n")
    subject = Subject(mime.decode_words(title) or origin.rpartition("/")[2])
    return replace(mail, subject=subject, message=message.strip("\n"))


def _read_message(message: Message, origin: str) -> list[Mail]:
    sender = mime.header(message, "from")
    own_id = mime.header(message, "message-id")
    ancestors = _ids(mime.header(message, "references"))
    mail = Mail(
        origin,
        parse_subject(mime.header(message, "subject")),
        author=_person(sender),
        sender=sender.rpartition("<")[2].strip("> ").lower(),
        message_id=next(iter(_ids(own_id)), own_id or None),
        ancestors=ancestors + _ids(mime.header(message, "in-reply-to"))[:1],
        sent=_time(mime.header(message, "date")),
        list_id=mime.header(message, "list-id").strip(">"),
        envelope=Envelope(_person(sender), _recipients(message), sent=bool(own_id)),
    )

    texts: list[bytes] = []
    attached: list[Mail] = []
    html = b""
    for part in mime.leaves(message):
        if part.is_multipart():
            for inner in part.get_payload():
                attached += _read_message(inner, origin) if isinstance(inner, Message) else []
            continue
        data = mime.content(part, origin)
        if part.get_content_type() == "text/html":
            html = data
        elif part is not message and mime.SEPARATOR.match(data):
            attached += read_mails(data, origin)
        elif find_diff(data) is not None or (not texts and part.get_content_maintype() == "text"):
            # A MIME boundary takes the line end before it, and with that an empty context line.
            whole = part is message and data.endswith(b"\n")
            texts.append(data if whole else data + b"\n")
    body = b"".join(texts)
    mail = _with_body(mail, body)
    if mail.subject.prefixed and mail.ancestors and not (mail.has_diff or attached):
        # Not a gateway's mark, then, but such as `Automatic reply:`, unless this is a cover letter.
        cover = mail.is_cover and (mail.base_commit or diffstat.SUMMARY.search(body))
        mail = mail if cover else replace(mail, subject=replace(mail.subject, reply=True))
    if not mail.has_diff and not mail.lost_diff:
        mail = replace(mail, lost_diff=explain_absence(html))
    return _with_attached(mail, [inner for inner in attached if inner.has_diff or inner.is_cover])


def _with_attached(mail: Mail, attached: list[Mail]) -> list[Mail]:
    """Whole mails that came as attachments take their carrier's place in the thread."""
    if len(attached) == 1 and not mail.has_diff and mail.subject.tagged and not mail.is_cover:
        return [
            replace(
                attached[0],
                subject=replace(mail.subject, title=attached[0].subject.title),
                sender=mail.sender,
                message_id=mail.message_id,
                ancestors=mail.ancestors,
                sent=mail.sent,
                envelope=mail.envelope,
            )
        ]
    if mail.subject.reply:
        attached = [replace(one, subject=replace(one.subject, reply=True)) for one in attached]
    return [mail, *attached]


def _with_body(mail: Mail, body: bytes) -> Mail:
    start = _diff_start(body)
    above = body[:start]
    cut = CUT.search(above)
    text = mime.to_text(above[: cut.start()] if cut else above).replace("\r\n", "\n")
    base = BASE_COMMIT.search(body)
    mail = replace(
        _with_message(mail, text),
        base_commit=base[1].decode() if base else None,
        prerequisites=len(PREREQUISITE.findall(body)),
    )
    below_cut = above[cut.end() if cut else 0 :]
    if start is None:
        cut_off = CUT_OFF if cut and diffstat.SUMMARY.search(below_cut) else None
        return replace(mail, lost_diff=explain_absence(body) or cut_off)
    try:
        if re.search(rb"^@@ -\d", below_cut, re.M) and (cut or mail.bare):
            raise InputError("the diff's first hunk has no `---` and `+++` lines to name its file")
        diff = read_diff(body[start:])
        diffstat.check_whole(below_cut, diff)
    except InputError as error:
        return replace(mail, damage=str(error))
    return replace(mail, diff=diff)


def _diff_start(body: bytes) -> int | None:
    """A diff above the `---` line and the diffstat is an example in the commit message."""
    start, cut = find_diff(body), CUT.search(body)
    if start is None or not cut or cut.start() < start or b"\nSubject: " in body[start:]:
        return start
    below = body[cut.end() :]
    later = find_diff(below)
    return cut.end() + later if later and diffstat.SUMMARY.search(below[:later]) else start


def _with_message(mail: Mail, text: str) -> Mail:
    """As in `git am`, headers at the top of the body overrule the mail's own."""
    text = SCISSORS.split(text)[-1].lstrip("\n")
    at = 0
    while found := INNER_HEADER.match(text, at):
        at, value = found.end(), mime.decode_words(found[2])
        if found[1] == "From":
            mail = replace(mail, author=_person(value))
        elif found[1] == "Subject":
            mail = replace(mail, subject=replace(mail.subject, title=parse_subject(value).title))
    # diff(1) and quilt put these before the `---` line of the first file.
    text = re.sub(r"(?m)^(diff -.*|Index: .*\n=+)\n\Z", "", text[at:])
    return replace(mail, message=text.strip("\n"))


def _person(text: str) -> str:
    quoted = re.fullmatch(r'"(.*)" ?(<[^<>]*>)', text)
    return re.sub(r"\\(.)", r"\1", quoted[1]) + " " + quoted[2] if quoted else text


def _recipients(message: Message) -> tuple[str, ...]:
    lists = (value for name, value in message.raw_items() if name.lower() in ("to", "cc"))
    return addresses(" ".join(lists))


def _ids(text: str) -> tuple[str, ...]:
    return tuple(found.replace(" ", "") for found in re.findall(r"<([^<>]+)>", text))


def _time(text: str) -> float:
    try:
        parts = email.utils.parsedate_tz(text)
        return email.utils.mktime_tz(parts) if parts else 0
    except (ValueError, OverflowError, IndexError):
        return 0
