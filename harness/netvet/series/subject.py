"""What the tags of a subject say: `[PATCH net-next v3 2/5] tun: ...`."""

import re
from dataclasses import dataclass, replace

REPLY = re.compile(r"(re|aw|sv|antw|odp|回复|答复)(\[\d+\])? ?[:\uff1a] ?", re.IGNORECASE)
FORWARD = re.compile(r"fwd? ?: ?", re.IGNORECASE)
TAG = re.compile(r"\[([^\[\]]*)\] ?")
COUNTER = re.compile(r"(?<![\d./])(\d{1,6}) ?(?:/|of) ?(\d{1,6})(?![\d./])")
VERSION = re.compile(r"(?:patch|rfc)?-?v(\d{1,4})(?:-.*)?")
#: What a mail gateway puts before the tags: `EXT:`, `***SPAM***`, `(External) -`.
GATEWAY = re.compile(r'(?![^\[]*\b[Ww]as\b)([^\[\]"]{0,60}?[^\[\]"a-z ]) ?(?=\[)')
TREES = ("net", "net-next")


@dataclass(frozen=True)
class Subject:
    title: str
    version: int | None = None
    number: int | None = None
    total: int | None = None
    tree: str | None = None
    reply: bool = False
    tagged: bool = False
    """It has a PATCH or RFC tag, or a counter."""
    prefixed: bool = False
    """Other words came before the tags."""


def parse_subject(text: str) -> Subject:
    text = " ".join(text.split())
    subject = _parse(text)
    if not subject.tagged and (words := GATEWAY.match(subject.title)):
        behind = _parse(subject.title[words.end() :])
        if behind.tagged:
            reply = subject.reply or any(REPLY.match(word) for word in words[1].split())
            return replace(behind, reply=reply or behind.reply, prefixed=True)
    return subject


def _parse(text: str) -> Subject:
    tags, reply, at = [], False, 0
    while True:
        if found := TAG.match(text, at):
            tags.append(found[1].lower())
        elif found := REPLY.match(text, at):
            reply = True
        elif not (found := FORWARD.match(text, at)):
            break
        at = found.end()

    prefix = " ".join(tags)
    counter = COUNTER.search(prefix)
    words = re.split(r"[\s,:/]+", COUNTER.sub(" ", prefix))
    return Subject(
        title=text[at:],
        version=next((int(v[1]) for word in words if (v := VERSION.fullmatch(word))), None),
        number=int(counter[1]) if counter else None,
        total=int(counter[2]) if counter else None,
        tree=next((word for word in words if word in TREES), None),
        reply=reply,
        tagged=bool(counter) or any(word.startswith(("patch", "rfc")) for word in words),
    )
