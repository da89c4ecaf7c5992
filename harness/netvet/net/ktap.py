"""Reading the cases out of what one of the kernel's selftests prints."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "assertion", "skipped"]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_KTAP = re.compile(r"\s*(?P<word>ok|not ok) \d+ *(?P<name>[^#]*)(?:# *(?P<directive>\w*).*)?")
#: TAP takes any word that starts so, and a name may hold a `#` of its own.
_SKIP = re.compile(r"# *skip", re.IGNORECASE)
_WORD = "OK|PASS|FAIL|SKIP|XFAIL"
#: Many scripts in net/ print no KTAP, and not all of their failures reach the exit status.
_PLAIN = tuple(
    map(
        re.compile,
        (
            rf"(?P<name>.*?)\[ *(?P<word>(?i:{_WORD})) *\](?P<rest>.*)",
            rf"\s*(?P<word>{_WORD}|ERROR)(?: \([^)]*\))?:(?P<name>.*)",
            rf"(?P<name>|.*(?:\s\s|\t|: |\.\.\. ?))\s?(?P<word>{_WORD})(?:ED)?(?: - .*|!?\s*)",
            # Headings say "fail" too. A result is set apart, or gives its reason in a set form.
            r"(?P<name>\s|.*?(?:\s\s|\t))(?P<word>fail)(?:ed\s*|(?:[ :].*)?)",
            r"(?P<name>.*?)(?P<word>fail)(?: - .*| \w+:\S.*)",
            r"(?P<name>|.*: )(?P<word>fail)(?:ed)?\s*",
            r"(?P<name>.*?)\b(?P<word>ok)\s*",
        ),
    )
)
_WORDS: dict[str, Status] = {
    "OK": "passed",
    "PASS": "passed",
    "XFAIL": "passed",
    "SKIP": "skipped",
    "TODO": "skipped",
    "FAIL": "assertion",
    "TIMEOUT": "assertion",
    "ERROR": "assertion",
}


@dataclass(frozen=True)
class Subtest:
    """One case of a selftest, with what `record.part` takes."""

    name: str
    """Unique within the test."""
    status: Status
    output: str
    """What was printed since the case before."""


def parse(output: str) -> list[Subtest]:
    """The cases in KTAP output, or else in lines like `NAME [ OK ]` and `FAIL: NAME`."""
    lines = _lines(output)
    is_ktap = any(map(_KTAP.fullmatch, lines))
    subtests, since = [], 0
    names: set[str] = set()
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines):
        before = lines[since : min(number, since + 40)]
        found = _ktap_line(line[:500]) if is_ktap else _plain_line(line[:500], before)
        if found:
            name = stem = " ".join(found[0].split()).strip("- ") or "case"
            while name in names:
                seen[stem] += 1
                name = f"{stem} ({seen[stem] + 1})"
            names.add(name)
            subtests.append(Subtest(name, found[1], "\n".join(lines[since : number + 1][-40:])))
            since = number + 1
    return subtests


def cut_short(output: str) -> bool:
    """Whether fewer results came than the outermost plan promised."""
    output = "\n".join(_lines(output))
    plan = re.search(r"^1\.\.(\d+)", output, re.MULTILINE)
    return plan is not None and len(re.findall(r"(?m)^(?:not )?ok \d", output)) < int(plan[1])


def _lines(output: str) -> list[str]:
    return _COLOUR.sub("", output).splitlines()


def _ktap_line(line: str) -> tuple[str, Status] | None:
    if not (found := _KTAP.fullmatch(line)):
        return None
    plain: Status = "passed" if found["word"] == "ok" else "assertion"
    directive = "SKIP" if _SKIP.search(line) else (found["directive"] or "").upper()
    return found["name"], _WORDS.get(directive, plain)


def _plain_line(line: str, before: Sequence[str]) -> tuple[str, Status] | None:
    for form in _PLAIN:
        if found := form.fullmatch(line):
            name = found["name"].strip() or _announced(before, found.groupdict().get("rest", ""))
            return name, _WORDS[found["word"].upper()]
    return None


def _announced(before: Sequence[str], rest: str) -> str:
    """The name for a result that starts its line, as when a tool's message came between them."""
    for line in before:
        if gaps := list(re.finditer(r"(?<=\S)(?:\s{2,}|\t)", line)):
            return line[: max(gaps, key=lambda gap: len(gap[0])).start()]
    return rest.strip() or next(filter(str.strip, before), "")[:500]
