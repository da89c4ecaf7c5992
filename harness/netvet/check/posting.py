"""The rules for a series' form and its commit messages."""

import re
from collections.abc import Iterator

from netvet.check.log import CommitLog, NoHistory
from netvet.check.result import CannotRun, CheckResult, Finding, Level, judged, skipped
from netvet.model.series import Patch, Series
from netvet.series.addresses import addresses

MAX_PATCHES = 15
COVER_LETTER_FROM = 3
MIN_DIGITS = 12
NEEDS_HISTORY = "give a full clone as --base"

# In lower case or indented, the word is a tag only if an id follows. Otherwise it is prose.
_FIXES = re.compile(r"^(?:Fixes:|[ \t]*(?i:fixes ?:[ \t]*(?:commit )?[0-9a-f]{7,}\b)).*", re.M)
_WELL_FORMED = re.compile(r'Fixes: [0-9a-f]+ \(".+"\)')
_READABLE = re.compile(r"Fixes:\s*([0-9a-fA-F]{4,64})\s+(?:\((.*)\).*|([^(\s].*))")
_FORM = 'the tag must read Fixes: 123456789abc ("subject"), on one line'
#: The marks that open a quotation, each with those that may close it.
_QUOTES = dict.fromkeys('"\u201c', '"\u201d') | dict.fromkeys("'\u2018", "'\u2019")


def series_format(series: Series) -> Iterator[Finding]:
    count = len(series.patches)
    if count > MAX_PATCHES:
        yield Finding(level="fail", message=f"{count} patches; netdev takes {MAX_PATCHES} at most")
    if count >= COVER_LETTER_FROM and not series.cover_letter:
        yield Finding(level="warn", message=f"{count} patches and no cover letter")
    if not series.tree:
        message = "the subject names no target tree, as in [PATCH net] or [PATCH net-next]"
        yield Finding(level="warn", message=message)


def fixes_present(series: Series, target: str | None) -> CheckResult:
    files = (path for patch in series.patches for path in patch.files)
    if target != "net":
        return skipped("fixes-present", None, "the series is not marked for net")
    if all(path == "MAINTAINERS" or path.startswith("Documentation/") for path in files):
        return skipped("fixes-present", None, "it changes only documentation")
    tagged = any(fixes_tags(patch) for patch in series.patches)
    missing = Finding(level="fail", message="a series for net needs a Fixes: tag")
    return judged("fixes-present", None, [] if tagged else [missing])


def fixes_tags(patch: Patch) -> list[str]:
    return [tag.rstrip() for tag in _FIXES.findall(patch.message)]


def fixed_id(tag: str) -> str | None:
    """Even from a malformed tag."""
    found = re.search(r"\b[0-9a-f]{7,64}\b", tag.lower())
    return found[0] if found else None


def fixes_form(patch: Patch, history: CommitLog) -> Iterator[Finding]:
    # The empty line below the subject counts.
    lines = ["", *(line.rstrip() for line in patch.message.split("\n"))]
    triples = zip(lines, lines[1:], lines[2:], strict=False)
    alone = {line for above, line, below in triples if not above and not below}
    for tag in fixes_tags(patch):
        if tag in alone:
            message = "the tag stands between empty lines; put it with the other trailers"
            yield Finding(level="fail", message=message, excerpt=tag)
        try:
            for level, fault in _faults(tag, history):
                yield Finding(level=level, message=fault, excerpt=tag)
        except NoHistory as error:
            message = f"the id and the subject are unchecked, as {error}; {NEEDS_HISTORY}"
            yield Finding(level="not run", message=message, excerpt=tag)


def _faults(tag: str, history: CommitLog) -> Iterator[tuple[Level, str]]:
    found = _READABLE.fullmatch(tag)
    if not found or not (cited := _unquoted(found[2] or found[3] or "")):
        yield "fail", _FORM
        return
    if not _WELL_FORMED.fullmatch(tag):
        yield "warn", _FORM
    digits = found[1].lower()
    if len(digits) < MIN_DIGITS:
        yield "fail", f"the id has {len(digits)} digits and needs {MIN_DIGITS}"
    if not (commit := history.find(digits)):
        yield "fail", f"the base's history has no commit {digits}"
    elif not cites(cited, subject := " ".join(commit.subject.split())):
        level: Level = "warn" if subject.startswith(cited) else "fail"
        yield level, f'the subject of {digits} is "{commit.subject}"'


def _unquoted(text: str) -> str:
    """Empty if a quotation is not closed."""
    if closers := _QUOTES.get(text[:1]):
        text = text[1:-1] if text[-1] in closers else ""
    return " ".join(text.split())


def cites(cited: str, subject: str) -> bool:
    """Whether it is the subject, whole or with `...` for its start, its middle or its end."""
    cuts = (r"(.*)\.\.\.()", r"()\.\.\.(.*)", r"(.*) \.\.\. (.*)")
    return cited == subject or any(
        subject.startswith(ends[1].strip()) and subject.endswith(ends[2].strip())
        for cut in cuts
        if (ends := re.fullmatch(cut, cited))
    )


def trailers(message: str, name: str) -> list[str]:
    """The values of the lines whose key matches the pattern `name`."""
    return re.findall(rf"^(?:{name}):[ \t]*(.*)", message, re.MULTILINE | re.IGNORECASE)


def sign_off(patch: Patch) -> Iterator[Finding]:
    if not patch.author:
        raise CannotRun("a bare diff names no author; commit it, and check the commit")
    signers = {mark for line in trailers(patch.message, "Signed-off-by") for mark in _marks(line)}
    people = {"author": patch.author}
    submitter = patch.envelope.submitter
    # A list or a relay that puts itself in From is not who submitted the patch.
    if submitter and " via " not in submitter and not _marks(submitter) & _marks(patch.author):
        people["committer or sender"] = submitter
    for role, person in people.items():
        if not _marks(person) & signers:
            yield Finding(level="fail", message=f"no Signed-off-by from its {role}, {person}")


def _marks(person: str) -> set[str]:
    """Either the name or the address identifies someone."""
    name = " ".join(person.partition("<")[0].replace('"', "").casefold().split())
    return {name, *addresses(person)} - {""}
