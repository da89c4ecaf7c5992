"""Sorts a heap of mail into postings: each sending of each revision of each series."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from netvet.errors import InputError
from netvet.series.mail import Mail

#: Unthreaded mails from one sender belong together if they were sent within this many seconds.
ONE_SITTING = 3600
#: git send-email, git format-patch and b4 give one sending's Message-IDs a common part.
SENDING = re.compile(
    r"(\d{14}\.\d+|\d{10}-\d+)-\d+-|\w+\.(\d{10})\.git\.|(.*-v\d+)-\d+-([0-9a-f]{12})@"
)
#: Lists that pass mail on unchanged, best first.
FAITHFUL_LISTS = (".feeds.kernel.org", ".linux.dev", ".kernel.org")


@dataclass(eq=False)
class Posting:
    version: int
    total: int
    slots: dict[int, Mail]
    """By the number in the subject; the cover letter is 0."""
    notes: list[str] = field(default_factory=list)

    @property
    def head(self) -> Mail:
        return self.slots[min(self.slots)]

    @property
    def patches(self) -> list[Mail]:
        return [self.slots[number] for number in sorted(self.slots) if number]

    @property
    def missing(self) -> list[int]:
        """The first of the numbers that no mail has; a counter can claim any total."""
        last = max(self.total, *self.slots, 1)
        numbers = range(1, min(last, len(self.slots) + 20) + 1)
        return [number for number in numbers if number not in self.slots]

    @property
    def label(self) -> str:
        return f'v{self.version} of "{self.head.subject.title}"'

    @property
    def gap(self) -> str:
        missing = self.missing
        names = ", ".join(f"{number}/{self.total}" for number in missing[:10])
        more = " and more" if len(missing) > 10 else ""
        return f"patches {names}{more} are missing" if missing[1:] else f"patch {names} is missing"


def drop_duplicates(mails: list[Mail]) -> list[Mail]:
    """One copy of each mail: an intact one, from the list least likely to have altered it."""

    def rank(mail: Mail) -> tuple[bool, list[bool]]:
        return bool(mail.diff.text), [mail.list_id.endswith(end) for end in FAITHFUL_LISTS]

    best: dict[object, Mail] = {}
    for mail in mails:
        key = (mail.message_id or (mail.sent, mail.diff.text), mail.subject)
        if key not in best or rank(mail) > rank(best[key]):
            best[key] = mail
    return list(best.values())


def find_postings(mails: list[Mail]) -> list[Posting]:
    """Oldest first. Replies and stray diffs are in none of them."""
    by_id = {mail.message_id: mail for mail in mails if mail.message_id}
    numbered: dict[tuple[int, int], list[Mail]] = defaultdict(list)
    unnumbered = []
    for mail in mails:
        subject = mail.subject
        if subject.reply:
            continue
        if subject.total is not None:
            numbered[_version(mail, by_id), subject.total].append(mail)
        elif mail.has_diff or (subject.tagged and mail.lost_diff):
            unnumbered.append(mail)

    postings = []
    for (version, total), group in numbered.items():
        postings += _by_thread([mail for mail in group if mail.message_id], version, total, by_id)
        postings += _by_position([mail for mail in group if not mail.message_id], version, total)
    postings += _without_counters(unnumbered, postings)
    postings.sort(key=lambda one: (one.version, one.head.sent if one.head.message_id else 0))
    _complete_rerolls(postings)
    return postings


def _number(mail: Mail) -> int:
    return mail.subject.number or 0


def _version(mail: Mail, by_id: dict[str, Mail]) -> int:
    """Authors sometimes put the version on the cover letter only."""
    if mail.subject.version is not None:
        return mail.subject.version
    for ancestor in reversed(mail.ancestors if _number(mail) else ()):
        cover = by_id.get(ancestor)
        if cover and cover.is_cover and cover.subject.total == mail.subject.total:
            return cover.subject.version or 1
    return 1


def _sending(mail: Mail) -> tuple[str, ...] | None:
    found = SENDING.match((mail.message_id or "")[:300])
    return found.groups("") if found else None


def _by_thread(
    mails: list[Mail], version: int, total: int, by_id: dict[str, Mail]
) -> list[Posting]:
    """Mails that share a version and a total, split by what their headers say."""
    postings: list[Posting] = []
    homes: dict[object, Posting] = {}
    ids = {mail.message_id: mail for mail in mails}

    def follows(mail: Mail) -> bool:
        return mail.parent in ids and _number(ids[mail.parent]) < _number(mail)

    def place(mail: Mail) -> str | None:
        """What it replies to; None if nothing, or the same patch of an older revision."""
        parent = by_id.get(mail.parent or "")
        return None if parent and _number(parent) == _number(mail) else mail.parent

    # The heads of threads go first, in the order they were sent; then each mail after its parent.
    for mail in sorted(mails, key=lambda mail: (_number(mail) * follows(mail), mail.sent)):
        sending = _sending(mail)
        candidates = [homes.get(("sending", sending)) if sending else None]
        if follows(mail):
            candidates.append(homes["id", mail.parent])
        elif mail.parent not in ids:
            siblings = homes.get(("place", place(mail) or mail.sender))
            if siblings and _same_sitting(siblings, mail):
                candidates.append(siblings)
        home = next((one for one in candidates if one and _number(mail) not in one.slots), None)

        if not home:
            home = Posting(version, total, {})
            postings.append(home)
        elif home is not candidates[0]:
            _note_doubt(home, mail)
        home.slots[_number(mail)] = mail
        clues = {"sending": sending, "place": place(mail) or mail.sender, "id": mail.message_id}
        homes |= dict.fromkeys(clues.items(), home)
    return postings


def _latest(posting: Posting) -> Mail:
    return next(reversed(posting.slots.values()))


def _sent_apart(one: Mail, other: Mail) -> bool:
    sendings = {_sending(one), _sending(other)}
    return None not in sendings and len(sendings) == 2


def _same_sitting(posting: Posting, mail: Mail) -> bool:
    other = _latest(posting)
    # Two runs of git send-email can reply to the same mail.
    if mail.parent and _sent_apart(mail, other):
        return False
    # Numbers rise within a sending, so a lower one that comes later starts the next.
    return mail.sent - other.sent <= (ONE_SITTING if _number(mail) > _number(other) else 0)


def _note_doubt(posting: Posting, mail: Mail) -> None:
    other = _latest(posting)
    if not mail.parent:
        note = "the mails are not threaded; matched them by sender, time and number"
    elif _sent_apart(mail, other) or abs(mail.sent - other.sent) > ONE_SITTING:
        note = "the patches were not all sent together; matched them by thread and number"
    else:
        return
    if note not in posting.notes:
        posting.notes.append(note)


def _by_position(mails: list[Mail], version: int, total: int) -> list[Posting]:
    """Unsent `git format-patch` output has no Message-IDs, and its dates are the commits'."""
    postings: list[Posting] = []
    clash = None
    for mail in mails:
        if postings and _number(mail) in postings[-1].slots:
            clash = clash or (postings[-1].slots[_number(mail)], mail)
        elif postings:
            postings[-1].slots[_number(mail)] = mail
            continue
        postings.append(Posting(version, total, {_number(mail): mail}))
    if clash and any(one.missing or list(one.slots) != sorted(one.slots) for one in postings):
        both = " and ".join(f'"{mail.subject.title}" in {mail.origin}' for mail in clash)
        raise InputError(
            f"{both} are both {_number(clash[0])}/{total} of v{version}; remove the stale one"
        )
    return postings


def _without_counters(mails: list[Mail], numbered: list[Posting]) -> list[Posting]:
    """Lone patches, and runs of them as `git format-patch --no-numbered` writes."""
    in_series = {mail.message_id for one in numbered for mail in one.slots.values()}
    postings: list[Posting] = []
    runs: dict[tuple[int, str | None], Posting] = {}
    titles: set[tuple[Posting, str]] = set()
    for mail in sorted(mails, key=lambda mail: mail.sent if mail.message_id else 0):
        if not mail.subject.tagged and in_series.intersection(mail.ancestors):
            continue
        key = (mail.subject.version or 1, mail.sender if mail.message_id else None)
        run = runs.get(key)
        if run and mail.message_id:
            resent = (run, mail.subject.title) in titles
            if resent or mail.sent - run.slots[run.total].sent > ONE_SITTING:
                run = None
        if run:
            run.notes[:] = ["the patches are not numbered; they are taken in the order they came"]
        else:
            run = runs[key] = Posting(key[0], 0, {})
            postings.append(run)
        run.total += 1
        run.slots[run.total] = mail
        titles.add((run, mail.subject.title))
    return postings


def _complete_rerolls(postings: list[Posting]) -> None:
    """A `v3 2/5` sent in reply to `v2 2/5` stands for the whole series with that one replaced."""
    owners: dict[str | None, tuple[Posting, int]] = {}
    for posting in postings:
        own = dict(posting.slots)
        older = _rerolled(posting, owners) if posting.missing else None
        if older:
            reused = ", ".join(f"{n}/{older.total}" for n in sorted(older.slots.keys() - {0, *own}))
            posting.slots = older.slots | own
            posting.notes += [
                *older.notes,
                f"v{posting.version} resends only part of the series; "
                f"reusing {reused} from v{older.version}",
            ]
        owners |= {mail.message_id: (posting, number) for number, mail in own.items()}


def _rerolled(posting: Posting, owners: dict[str | None, tuple[Posting, int]]) -> Posting | None:
    olders = []
    for number, mail in posting.slots.items():
        nearest = next((owners[one] for one in reversed(mail.ancestors) if one in owners), None)
        # A whole new revision also starts by replying to the first mail of the old one.
        if not nearest or nearest[1] != number or number == min(nearest[0].slots):
            return None
        olders.append(nearest[0])
    older = olders[0]
    fits = older.total == posting.total and older.version < posting.version and not older.missing
    return older if fits and len(set(olders)) == 1 else None
