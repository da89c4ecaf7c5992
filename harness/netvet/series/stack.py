"""Several SERIES. The files of one posting, as a shell's `*.patch` lists them, are one series."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from netvet.model.series import Series
from netvet.series import assemble, folder
from netvet.series.load import bundled_names, load_series
from netvet.series.mail import Mail


def load_several(specs: Sequence[str], *, revision: int | None = None) -> list[Series]:
    mails = {spec: _numbered_mail(spec) for spec in specs if len(specs) > 1}
    stack: list[Series] = []
    for home, group in groupby(specs, lambda spec: mails.get(spec) and Path(spec).parent):
        if home:
            stack += _join([mail for spec in group if (mail := mails[spec])], revision)
        else:
            stack += [load_series(spec, revision=revision) for spec in group]
    return stack


def _numbered_mail(spec: str) -> Mail | None:
    path = Path(spec)
    named = path.name.lower().removesuffix(".gz").endswith(folder.SUFFIXES)
    # A pipe can be read only once. Unlike Path.is_file, os.path.isfile never raises.
    if not named or spec in bundled_names() or not os.path.isfile(path):  # noqa: PTH113
        return None
    mails = folder.read_files([path], spec)
    numbered = len(mails) == 1 and mails[0].subject.total and not mails[0].subject.reply
    return mails[0] if numbered else None


def _join(mails: list[Mail], revision: int | None) -> Iterator[Series]:
    """Neighbours on the command line, from one folder."""
    revisions = {(mail.subject.title, mail.subject.version or 1) for mail in mails}
    if len(revisions) > len({title for title, _ in revisions}):
        yield assemble.from_heap(mails, _name(mails), revision=revision)
        return
    runs: list[list[Mail]] = []
    for mail in mails:
        if runs and all(_siblings(mail, other) for other in runs[-1]):
            runs[-1].append(mail)
        else:
            runs.append([mail])
    for run in runs:
        yield assemble.from_chosen(run, _name(run), revision=revision)


def _siblings(one: Mail, other: Mail) -> bool:
    a, b = one.subject, other.subject
    same_version = a.version == b.version or one.is_cover or other.is_cover
    return same_version and a.total == b.total and a.number != b.number


def _name(mails: list[Mail]) -> str:
    return mails[0].origin + (f" and {len(mails) - 1} more" if mails[1:] else "")
