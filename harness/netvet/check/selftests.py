"""Whether a networking selftest is wired into its folder's Makefile, .gitignore and config."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from netvet.check.lists import config_faults, makefile_faults
from netvet.check.result import Finding
from netvet.check.steps import State, Step, new_findings, with_excerpts
from netvet.series.hunks import read_hunks

ROOT = "tools/testing/selftests/"
_FORMS = {"Makefile": makefile_faults, "config": config_faults}


def files(step: Step) -> list[str]:
    return [path for path in step.patch.files if path.startswith(ROOT) and "/net/" in path]


def wiring(step: Step) -> Iterator[Finding]:
    before, after = step.texts(files(step))
    for hunk in read_hunks(step.patch.diff):
        if hunk.whole_file and hunk.path in after:
            yield from _unlisted(PurePosixPath(hunk.path), step.after)
    faults = with_excerpts(_misshapen(after), after)
    new = new_findings(with_excerpts(_misshapen(before), before), faults)
    yield from new
    first_old = {fault.file: fault for fault in reversed(faults) if fault not in new}
    for fault in first_old.values():
        message = f"netdev's CI fails this file even without the patch: {fault.message}"
        yield fault.model_copy(update={"level": "warn", "message": message})


def _misshapen(texts: dict[str, str]) -> Iterator[Finding]:
    for path, text in texts.items():
        if rule := _FORMS.get(posixpath.basename(path)):
            for line, message in rule(text):
                yield Finding(level="fail", message=message, file=path, line=line)


def _unlisted(path: PurePosixPath, state: State) -> Iterator[Finding]:
    program = path.suffix == ".c" and not path.name.endswith(".bpf.c")
    name = path.stem if program else path.name
    lists = [".gitignore"] if program else []
    if (program or path.suffix in (".sh", ".py")) and not _in_wildcard(path, state):
        lists.insert(0, "Makefile")
    for listing in lists:
        text = _text(path.with_name(listing), state)
        if not re.search(rf"^[^#\n]*(?<![\w-]){re.escape(name)}(?![\w-])", text, re.MULTILINE):
            # NIPA is content with a comment, or a longer name, that holds this one.
            yield Finding(
                level="warn" if name in text else "fail",
                message=f"the {listing} of its folder does not list {name}",
                file=str(path),
            )


def _in_wildcard(path: PurePosixPath, state: State) -> bool:
    return any(
        pattern.count("/") == below.count("/") and fnmatchcase(below, pattern)
        for folder in path.parents
        if str(folder).startswith(ROOT)
        for below in [str(path.relative_to(folder))]
        for patterns in re.findall(r"\$\(wildcard ([^)]*)", _text(folder / "Makefile", state))
        for pattern in patterns.split()
    )


def _text(path: PurePosixPath, state: State) -> str:
    return state.texts([str(path)]).get(str(path), "")
