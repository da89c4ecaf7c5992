"""Reads the warnings and errors of gcc, sparse and kernel-doc."""

import os
import re

from netvet.check.result import Finding

_FORMS = (
    # gcc, as, objtool, sparse, and kernel-doc in Perl
    re.compile(
        r"(?P<file>[^\s:]+):(?:(?P<line>\d+):)?(?:\d+:)? "
        r"(?:fatal )?(?P<kind>[Ww]arning|[Ee]rror): (?P<text>.*)"
    ),
    # kernel-doc in Python
    re.compile(r"(?P<kind>Warning|Error): (?:(?P<file>[^\s:]+):(?P<line>\d+):? )?(?P<text>.*)"),
)


def read_diagnostics(said: str) -> list[Finding]:
    """Each once, though a header's warning comes with every file that includes it."""
    findings = {}
    for line in said.split("\n"):
        if found := next(filter(None, (form.match(line) for form in _FORMS)), None):
            findings[line] = Finding(
                level="fail",
                message=f"{found['kind'].lower()}: {found['text'].strip()}",
                file=found["file"] and os.path.normpath(found["file"].removeprefix("../")),
                line=int(found["line"]) if found["line"] else None,
            )
    return list(findings.values())
