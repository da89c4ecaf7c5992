"""Chooses among postings and makes the Series. Whatever is left out is named in a note."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from netvet.errors import InputError
from netvet.model.series import Series
from netvet.series.diff import LOST_TABS, lost_tabs
from netvet.series.mail import Mail
from netvet.series.postings import Posting, drop_duplicates, find_postings

MAX_LISTED = 5


def from_heap(
    mails: list[Mail],
    name: str,
    *,
    revision: int | None = None,
    message_id: str | None = None,
) -> Series:
    """The series in mail that came in any order. `message_id` names one of its mails."""
    mails = drop_duplicates(mails)
    postings = find_postings(mails)
    if not postings:
        return _from_stray(mails, name, revision)

    named = _named(postings, mails, message_id) if message_id else None
    family = _family_of(named, postings) if named else _only_family(postings, name)
    if revision is not None:
        check_revision(name, revision, (one.version for one in family))
        if not named or named.version != revision:
            family, named = [one for one in family if one.version == revision], None
    chosen = named or next((one for one in reversed(family) if not one.missing), None)
    if not chosen or chosen.missing:
        gaps = (f"in {one.label}, {one.gap}" for one in ([named] if named else family[::-1]))
        causes = ". ".join([_listed(gaps), *_strays(mails, postings)])
        raise InputError(f"{name}: the series is incomplete: {causes}")

    notes = list(chosen.notes)
    if others := [one for one in reversed(postings) if one is not chosen]:
        why = "as asked" if named or revision is not None else "the newest complete posting"
        dated = any(one.label == chosen.label for one in others)
        left = _listed(_describe(one, dated=dated) for one in others)
        notes.insert(0, f"took {_describe(chosen, dated=dated)}, {why}; left out {left}")
    if len(chosen.patches) > chosen.total:
        notes.append(f"{len(chosen.patches)} patches came, though they count to {chosen.total}")
    notes += _strays(mails, postings)
    series = _series(name, chosen.slots.get(0), chosen.patches, chosen.version, notes)
    newest = next(
        one
        for one in reversed(family)
        if one.version > chosen.version or one.head.sender == chosen.head.sender
    )
    if named or newest is chosen:
        return series
    newer = f"v{newest.version}" if newest.version > chosen.version else "its resend"
    return replace(series, caveats=(f"v{chosen.version} was tested, as in {newer} {newest.gap}",))


def from_file(mails: list[Mail], name: str, *, revision: int | None = None) -> Series:
    """As `from_heap`, but a file with one patch in it means that patch, whatever its number."""
    if len(mails) != 1 or not mails[0].has_diff or (mails[0].subject.total or 1) == 1:
        return from_heap(mails, name, revision=revision)
    return _part_of_series(mails, name, revision)


def from_chosen(mails: list[Mail], name: str, *, revision: int | None = None) -> Series:
    """Mails of one posting, each named by the user. With its cover letter, all of it is meant."""
    if len(mails) == 1:
        return from_file(mails, name, revision=revision)
    if any(mail.is_cover for mail in mails):
        check_complete(mails, name)
    elif len(mails) < (mails[0].subject.total or 0):
        return _part_of_series(mails, name, revision)
    return in_order(mails, name, revision=revision)


def _part_of_series(mails: list[Mail], name: str, revision: int | None) -> Series:
    counters = ", ".join(f"{mail.subject.number}/{mail.subject.total}" for mail in mails)
    if mails[1:]:
        note = f"these are only patches {counters}; the others were not given"
    else:
        note = f"this is only patch {counters}; the others are not in the file"
    which = f"patches {counters} were" if mails[1:] else f"patch {counters} was"
    series = in_order(mails, name, revision=revision, notes=[note])
    return replace(series, caveats=(f"only {which} tested",))


def in_order(
    mails: list[Mail], name: str, *, revision: int | None = None, notes: Iterable[str] = ()
) -> Series:
    """The series in mail whose order the user has given."""
    cover = next((mail for mail in mails if mail.is_cover), None)
    patches = [mail for mail in mails if not mail.is_cover]
    if not patches:
        raise InputError(f"{name} holds no patches")
    version = max(mail.subject.version or 1 for mail in mails)
    check_revision(name, revision, [version])
    notes = list(notes)
    numbers = [mail.subject.number for mail in patches if mail.subject.number]
    if numbers != sorted(numbers):
        order = ", ".join(map(str, numbers))
        notes.append(f"the files put the patches in the order {order}, and that order is used")
    return _series(name, cover, patches, version, notes)


def check_complete(mails: list[Mail], name: str) -> None:
    """Refuses files in a given order if their own counters say that some are not there."""
    groups: dict[tuple[int, int], dict[int, Mail]] = defaultdict(dict)
    for mail in mails:
        if mail.subject.number and mail.subject.total:
            groups[mail.subject.version or 1, mail.subject.total][mail.subject.number] = mail
    postings = (Posting(version, total, slots) for (version, total), slots in groups.items())
    if gaps := [f"in {one.label}, {one.gap}" for one in postings if one.missing]:
        raise InputError(f"{name}: the series is incomplete: {_listed(gaps)}")


def check_revision(name: str, revision: int | None, versions: Iterable[int]) -> None:
    known = sorted(set(versions))
    if revision is not None and revision not in known:
        raise InputError(f"{name} has no v{revision}, only {', '.join(f'v{v}' for v in known)}")


def _series(
    name: str, cover: Mail | None, mails: list[Mail], version: int, notes: list[str]
) -> Series:
    patches = tuple(mail.patch() for mail in mails)
    everything = [cover, *mails] if cover else mails
    tabless = not any(b"\t" in patch.diff for patch in patches)
    for number, mail in enumerate(mails, 1):
        notes += [f"patch {number}: {note}" for note in mail.diff.notes]
        if lost_tabs(mail.diff.text):
            # Some C is indented with spaces, so it takes a whole mailed series to be sure.
            if mail.message_id and tabless:
                raise InputError(f"{name}: in patch {number}, {LOST_TABS}")
            notes.append(f"patch {number}: if it does not apply, {LOST_TABS}")
    if needed := max(mail.prerequisites for mail in everything):
        notes.append(f"it lists {needed} prerequisite-patch-id; the base must have those patches")
    return Series(
        name=name,
        title=everything[0].subject.title,
        patches=patches,
        version=version,
        base_commit=next((mail.base_commit for mail in everything if mail.base_commit), None),
        tree=next((mail.subject.tree for mail in everything if mail.subject.tree), None),
        posted=everything[0].message_id,
        notes=tuple(notes),
        cover_letter=cover is not None,
    )


def _describe(posting: Posting, *, dated: bool = False) -> str:
    text = posting.label
    if dated and 0 < posting.head.sent < 2**32:
        text += time.strftime(" sent %Y-%m-%d %H:%M UTC", time.gmtime(posting.head.sent))
    return f"{text} ({posting.gap})" if posting.missing else text


def _strays(mails: list[Mail], postings: list[Posting]) -> list[str]:
    posted = {mail for one in postings for mail in one.patches}
    strays = [mail for mail in mails if mail.has_diff and mail not in posted]
    titles = _listed(f'"{mail.subject.title}" from {mail.author}' for mail in strays)
    return [f"left out diffs that are outside the series: {titles}"] if strays else []


def _from_stray(mails: list[Mail], name: str, revision: int | None) -> Series:
    strays = [mail for mail in mails if mail.has_diff]
    if len(strays) == 1:
        return in_order(strays, name, revision=revision, notes=["the only diff is in a reply"])
    if strays:
        raise InputError(f"{name} has diffs only in replies; save the one you mean to its own file")
    cause = next((mail.lost_diff for mail in mails if mail.lost_diff), None)
    if cause:
        raise InputError(f"{name}: {cause}")
    raise InputError(f"{name} holds no patches: {'no diff was found' if mails else 'it is empty'}")


def _named(postings: list[Posting], mails: list[Mail], message_id: str) -> Posting | None:
    """The posting with that mail in it, or the nearest one that the mail replies to."""
    # A partial reroll borrows older mails, which still name their own posting.
    owners = {mail.message_id: one for one in reversed(postings) for mail in one.slots.values()}
    by_id = {mail.message_id: mail for mail in mails}
    pending = [message_id]
    while pending:
        current = pending.pop()
        if current in owners:
            return owners[current]
        if mail := by_id.pop(current, None):
            pending += mail.ancestors
    return None


def _families(postings: list[Posting]) -> list[list[Posting]]:
    """Revisions of one series share a title, or a sender and a file across versions."""
    leaders = {posting: posting for posting in postings}

    def leader(posting: Posting) -> Posting:
        while leaders[posting] is not posting:
            leaders[posting] = leaders[leaders[posting]]
            posting = leaders[posting]
        return posting

    first: dict[tuple[str, ...], Posting] = {}
    for posting in postings:
        for mail in posting.slots.values():
            leaders[leader(posting)] = leader(first.setdefault((mail.subject.title,), posting))
            for trait in (*mail.diff.files, *mail.ancestors, mail.message_id):
                other = first.setdefault((mail.sender, trait), posting) if trait else posting
                if other.version != posting.version:
                    leaders[leader(posting)] = leader(other)
    families = defaultdict(list)
    for posting in postings:
        families[leader(posting)].append(posting)
    return list(families.values())


def _family_of(posting: Posting, postings: list[Posting]) -> list[Posting]:
    return next(family for family in _families(postings) if posting in family)


def _only_family(postings: list[Posting], name: str) -> list[Posting]:
    """A series sent in reply to another is a suggestion, and not what the thread is about."""
    families = [family for family in _families(postings) if any(one.patches for one in family)]
    owners = {
        mail.message_id: index
        for index, family in enumerate(families)
        for one in family
        for mail in one.slots.values()
    }
    roots = [
        family
        for index, family in enumerate(families)
        if all(owners.get(ancestor, index) == index for ancestor in family[0].head.ancestors)
    ]
    if len(roots) == 1:
        return roots[0]
    if all(one.missing for one in postings):
        return postings
    labels = (_describe(family[-1]) for family in families)
    raise InputError(
        f"{name} holds {len(families)} different series: {_listed(labels)}. "
        "Put each in its own file; several can be given to stack them"
    )


def _listed(items: Iterable[str]) -> str:
    every = list(items)
    more = f"; and {len(every) - MAX_LISTED} more" if len(every) > MAX_LISTED else ""
    return "; ".join(every[:MAX_LISTED]) + more
