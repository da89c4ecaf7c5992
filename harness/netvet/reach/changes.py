"""The difference between two sources, as git cuts it into hunks."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.process import attempt, complaint
from netvet.kernel.outline import Outline, outline
from netvet.model.reach import DiffLine
from netvet.model.trial import Side

#: A removed and an added line that share this much of their tokens are one edited line.
_EDITED = 0.6
#: Pairing takes the product of their numbers, so in a larger block only equal lines are paired.
_PAIRS = 10_000
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class Version:
    """A file on one side. Its text is empty where it does not exist."""

    path: str
    text: str

    @cached_property
    def outline(self) -> Outline:
        return outline(self.text)


@dataclass
class ChangedFile:
    versions: dict[Side, Version]
    hunks: list[list[DiffLine]] = field(default_factory=list)

    def changed_code(self, hunk: list[DiffLine]) -> Iterator[tuple[Side, int]]:
        """The lines to account for. An edited one is the patched side's alone, and one of which
        only spaces or comments changed is neither's."""
        before, after = (self.versions[side].outline.code for side in ("base", "patched"))
        for context, group in groupby(hunk, lambda line: line.kind == "context"):
            block = [] if context else list(group)
            removed = [e.number for e in block if e.kind == "removed" and e.number in before]
            added = [e.number for e in block if e.kind == "added" and e.number in after]
            same = SequenceMatcher(
                None,
                [tuple(before[number]) for number in removed],
                [tuple(after[number]) for number in added],
                autojunk=False,
            )
            for tag, old_from, old_to, new_from, new_to in same.get_opcodes():
                if tag == "equal":
                    continue
                old, new = removed[old_from:old_to], added[new_from:new_to]
                for number in new:
                    yield "patched", number
                    if old and len(old) * len(new) <= _PAIRS:
                        likeness, twin = max((_likeness(before[n], after[number]), n) for n in old)
                        if likeness >= _EDITED:
                            old.remove(twin)
                for number in old:
                    yield "base", number

    def on_patched(self, number: int) -> int | None:
        """Where a line of the base has gone. None if it was removed or edited."""
        changed = [line for hunk in self.hunks for line in hunk]
        removed = [line.number for line in changed if line.kind == "removed"]
        if number in removed:
            return None
        number -= sum(each < number for each in removed)
        for added in (line.number for line in changed if line.kind == "added"):
            number += added <= number
        return number


def _likeness(one: list[str], other: list[str]) -> float:
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def compare(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[ChangedFile]:
    """Each maps a path to its content. A file that was only renamed has not changed."""
    paths = sorted({*before, *after})
    with tempfile.TemporaryDirectory(prefix="netvet-") as name:
        # Numbers for names, so that git has none to quote.
        for folder, contents in (("a", before), ("b", after)):
            Path(name, folder).mkdir()
            for number, path in enumerate(paths):
                if path in contents:
                    Path(name, folder, str(number)).write_bytes(contents[path])
        argv = ["git", "diff", "--no-index", "--no-prefix", "--text", "--find-renames", "-U3"]
        argv += ["--no-ext-diff", "--no-color", "a", "b"]
        done = attempt(argv, cwd=Path(name), env=_NO_SETTINGS)
    if done.returncode > 1:
        raise MachineError(f"git could not compare the two sources: {complaint(done)}")
    files = []
    for part in re.split(r"(?m)^diff --git ", done.stdout.decode(errors="replace"))[1:]:
        old, new = (paths[int(number)] for number in re.findall(r"\d+", part.partition("\n")[0]))
        file = ChangedFile(
            {
                "base": Version(old, before.get(old, b"").decode(errors="replace")),
                "patched": Version(new, after.get(new, b"").decode(errors="replace")),
            }
        )
        file.hunks += (_hunk(text, file) for text in part.split("\n@@ ")[1:])
        files += [file] * bool(file.hunks)
    return files


def _hunk(text: str, file: ChangedFile) -> list[DiffLine]:
    before, after = (version.outline.code for version in file.versions.values())
    header, *body = text.split("\n")
    old, new = (int(start) for start in re.findall(r"[-+](\d+)", header)[:2])
    lines = []
    for sign, rest in ((line[:1], line[1:]) for line in body):
        # A comment that opens or closes nearby changes a line whose text is as it was.
        flipped = sign == " " and before.get(old) != after.get(new)
        if sign == "-" or flipped:
            lines.append(DiffLine(kind="removed", number=old, text=rest))
        if sign == "+" or flipped:
            lines.append(DiffLine(kind="added", number=new, text=rest))
        elif sign == " ":
            lines.append(DiffLine(kind="context", number=new, text=rest))
        old, new = old + (sign in ("-", " ")), new + (sign in ("+", " "))
    return lines
