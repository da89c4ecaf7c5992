"""Reading the cases out of what one of the kernel's selftests prints."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "assertion", "skipped"]

_KTAP = re.compile(r"\s*(?P<word>ok|not ok) \d+ *(?P<name>[^#]*)(?:# *(?P<directive>\w*).*)?")
#: Many scripts in net/ print no KTAP, and not all of their failures reach the exit status.
_PLAIN = re.compile(
    r"(?P<name>.*?\S)\s*(?:\[ *(?P<word>OK|PASS|FAIL|SKIP|XFAIL) *\]|(?P<bare>\bok|fail\b.*))\s*"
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
    """The cases in KTAP output, or else in lines that end like `[ OK ]` or `[FAIL]`."""
    lines = output.splitlines()
    read = _ktap_line if any(map(_KTAP.fullmatch, lines)) else _plain_line
    subtests, since = [], 0
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines, 1):
        if found := read(line[:500]):
            name = " ".join(found[0].split()).strip("- ") or "case"
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            subtests.append(Subtest(name, found[1], "\n".join(lines[since:number][-40:])))
            since = number
    return subtests


def cut_short(output: str) -> bool:
    """Whether fewer results came than the outermost plan promised."""
    plan = re.search(r"^1\.\.(\d+)", output, re.MULTILINE)
    return plan is not None and len(re.findall(r"(?m)^(?:not )?ok \d", output)) < int(plan[1])


def _ktap_line(line: str) -> tuple[str, Status] | None:
    if not (found := _KTAP.fullmatch(line)):
        return None
    plain: Status = "passed" if found["word"] == "ok" else "assertion"
    return found["name"], _WORDS.get((found["directive"] or "").upper(), plain)


def _plain_line(line: str) -> tuple[str, Status] | None:
    if not (found := _PLAIN.fullmatch(line)):
        return None
    return found["name"], _WORDS[found["word"] or found["bare"][:4].upper()]
