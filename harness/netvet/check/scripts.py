"""The kernel's own checkpatch, get_maintainer and kernel-doc, always in the base's version."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netvet.check.diagnostics import read_diagnostics
from netvet.check.log import CommitLog, NoHistory
from netvet.check.result import CannotRun, Finding
from netvet.check.steps import State, Step, new_findings, with_excerpts
from netvet.host.process import attempt, complaint
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.sandbox import confined_to
from netvet.kernel.tree import Tree
from netvet.model.series import Patch
from netvet.series.addresses import addresses

CHECKPATCH_IGNORES = (
    *("COMMIT_LOG_LONG_LINE", "MACRO_ARG_REUSE", "ALLOC_SIZEOF_STRUCT", "NO_AUTHOR_SIGN_OFF"),
    *("GIT_COMMIT_ID", "CAMELCASE", "FILE_PATH_CHANGES", "BAD_REPORTED_BY_LINK"),
)
#: Newest first. In some versions the last is a link to one of the others.
KERNEL_DOC = ("tools/docs/kernel-doc", "scripts/kernel-doc.py", "scripts/kernel-doc")
TIMEOUT = 900

#: What the scripts see of a series. It leaves out their own code and settings.
_DATA = re.compile(r".*\.[ch]|MAINTAINERS|\.mailmap|Documentation/devicetree/.*\.(yaml|txt)")
_REPORT = re.compile(
    r"^(ERROR|WARNING|CHECK):(\w+): (.*)(?:\n#\d+: (?:FILE: (.*):(\d+):)?.*((?:\n[ +-].*)*))?", re.M
)
_TOTAL = re.compile(r"^total: (\d+) errors, (\d+) warnings, (?:(\d+) checks)?", re.MULTILINE)


@contextmanager
def open_scripts(base: Tree, *, sandbox: bool) -> Iterator["Scripts"]:
    """Needs the machine's lock."""
    build_tree = BuildTree(base)
    build_tree.hold({})
    with build_tree.scratch() as home:
        yield Scripts(base, build_tree, home, sandbox)


class Scripts:
    def __init__(self, base: Tree, build_tree: BuildTree, home: Path, sandbox: bool) -> None:
        self._base = base
        self._build_tree = build_tree
        # An empty home and environment: the user's own settings would hide what netdev sees.
        # Even the base's scripts need the sandbox, as checkpatch hands file names to a shell.
        self._prefix = [
            *("env", "-i", f"PATH={os.environ.get('PATH', os.defpath)}", f"HOME={home}"),
            *("LC_ALL=C", "PYTHONUTF8=1", "PYTHONDONTWRITEBYTECODE=1"),
            *(confined_to(home) if sandbox else []),
        ]

    def checkpatch(self, history: CommitLog, step: Step) -> list[Finding]:
        options = ["--strict", "--max-line-length=80", f"--ignore={','.join(CHECKPATCH_IGNORES)}"]
        options += ["--show-types", "--color=never"]
        options += [] if step.patch.author else ["--no-signoff"]
        done = self._run(step.after, "scripts/checkpatch.pl", *options, "-", patch=step.patch)
        said = done.stdout.decode(errors="replace")
        reports = _REPORT.findall(said)
        findings = [
            Finding(
                level="fail" if kind == "ERROR" else "warn",
                message=f"{kind} {name}: {text}",
                file=file or None,
                line=int(line) if line else None,
                excerpt=excerpt.strip("\n"),
            )
            for kind, name, text, file, line, excerpt in reports
            if _holds(name, text, history)
        ]
        totals = _TOTAL.findall(said)
        if not totals or sum(int(count or 0) for count in totals[-1]) > len(reports):
            raise CannotRun(f"checkpatch gave no report that can be read: {complaint(done)}")
        return findings

    def maintainers(self, step: Step) -> tuple[str, ...]:
        """The addresses that MAINTAINERS gives for a patch, lists included."""
        options = ("--nogit", "--nogit-fallback", "--no-n", "--no-rolestats")
        done = self._run(step.after, "scripts/get_maintainer.pl", *options, patch=step.patch)
        found = addresses(done.stdout.decode(errors="replace"))
        if done.returncode or not found:
            raise CannotRun(f"get_maintainer named nobody: {complaint(done)}")
        return found

    def kernel_doc(self, step: Step) -> list[Finding]:
        before, after = step.c_texts()
        return new_findings(
            self._documented(step.before, before), self._documented(step.after, after)
        )

    def _documented(self, state: State, texts: dict[str, str]) -> list[Finding]:
        paths = [f"./{path}" for path, text in texts.items() if "/**" in text]
        if not paths:
            return []
        script = next((path for path in KERNEL_DOC if self._base.read(path)), KERNEL_DOC[-1])
        options = ["-Wall"] if b"Wall" in self._text_of(script) else []
        done = self._run(state, script, *options, "-none", *paths)
        if done.returncode:
            raise CannotRun(f"kernel-doc failed: {complaint(done)}")
        return with_excerpts(read_diagnostics(done.stderr.decode(errors="replace")), texts)

    def _text_of(self, script: str) -> bytes:
        if not (blob := self._base.read(script)):
            raise CannotRun(f"the base has no {script}")
        return blob.data

    def _run(
        self, state: State, script: str, *args: str, patch: Patch | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        language = "python3" if b"python" in self._text_of(script).partition(b"\n")[0] else "perl"
        self._build_tree.hold({p: blob for p, blob in state.overlay.items() if _DATA.fullmatch(p)})
        return attempt(
            [*self._prefix, language, script, *args],
            cwd=self._build_tree.source,
            stdin=_as_mail(patch) if patch else b"",
            timeout=TIMEOUT,
        )


def _holds(name: str, text: str, history: CommitLog) -> bool:
    """checkpatch runs outside any repository, where it calls every commit unknown."""
    cited = re.search(r"'([0-9a-fA-F]+)'", text) if name == "UNKNOWN_COMMIT_ID" else None
    try:
        return not (cited and history.find(cited[1]))
    except NoHistory:
        return False


def _as_mail(patch: Patch) -> bytes:
    sender = f"From: {patch.author}\n" if patch.author else ""
    text = f"{sender}Subject: [PATCH] {patch.subject}\n\n{patch.message}\n---\n"
    return text.encode(errors="replace") + patch.diff
