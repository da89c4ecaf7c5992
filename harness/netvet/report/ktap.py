"""`report.ktap`, in the format of the kernel's Documentation/dev-tools/ktap.rst."""

from netvet.model.result import Result
from netvet.report import phrases
from netvet.report.checks import checks
from netvet.report.text import one_line

_FORMS = {
    "pass": "ok {}",
    "fail": "not ok {}",
    "error": "not ok {} # ERROR",
    "skip": "ok {} # SKIP",
}


def render(result: Result) -> str:
    tests = checks(result)
    lines = ["KTAP version 1", f"1..{len(tests)}"]
    lines += [f"# {name}: {one_line(value)}" for name, value in phrases.setting(result)]
    for number, check in enumerate(tests, start=1):
        # kselftest's readers take "# ok 1" for a nested result, so quoted text gets a bar too.
        lines += [f"# | {line}".rstrip() for line in (check.message, *check.detail) if line]
        line = _FORMS[check.status].format(f"{number} {check.group}: {_no_hash(check.name)}")
        if check.status in ("skip", "error"):
            line += f" {_no_hash(check.message)}"
        lines.append(line.rstrip())
    return "\n".join(lines) + "\n"


def _no_hash(text: str) -> str:
    """A `#` would start a directive, and KTAP has no way to escape one."""
    return text.replace("#", "\\x23")
