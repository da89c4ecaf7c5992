"""Which branches of a file's #ifs the build left out, from the preprocessor itself."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from netvet.errors import MachineError
from netvet.host.process import attempt, complaint
from netvet.kernel.apply import Overlay
from netvet.kernel.kbuild import linked_objects
from netvet.kernel.outline import outline
from netvet.kernel.sandbox import confined_to

#: A header may differ with the file that includes it, so this many of those are asked.
_READERS = 4
_MARKER = re.compile(r'# (\d+) "(.*)"')


def switched_off(
    objects: Path, changed: Overlay, *, sandboxed: bool, compiler: str = "gcc"
) -> dict[str, list[int]]:
    """The first line of each such branch. `changed` must be compiled into `objects`."""

    @cache
    def kept(command: tuple[str, ...]) -> dict[str, set[int]]:
        confined = confined_to(objects) if sandboxed else []
        # The second is for clang before 15. With it, a macro that stands for nothing looks off.
        for mode in ("-fdirectives-only", "-dD"):
            done = attempt([*confined, compiler, "-E", mode, *command], cwd=objects)
            if not done.returncode:
                return _lines_by_file(done.stdout.decode(errors="replace"))
        raise MachineError(f"{compiler} could not preprocess {command[-1]}: {complaint(done)}")

    found = {}
    for path, blob in changed.items():
        if not blob or not path.endswith((".c", ".h")) or b"#" not in blob.data:
            continue
        source = outline(blob.data.decode(errors="replace"))
        # Any other directive leaves no trace in the output.
        telling = {n for n, words in source.code.items() if words[0] != "#" or "define" in words}
        off = [branch for branch in source.branches if telling.intersection(branch.lines[1:])]
        asked = False
        for command in islice(_commands(objects, path), _READERS if off else 0):
            if off and (lines := kept(command).get(path)):
                off = [branch for branch in off if lines.isdisjoint(branch.lines[1:])]
                asked = True
        if off and asked:
            found[path] = sorted(branch.lines.start for branch in off)
    return found


def _record(objects: Path, path: str) -> Path:
    return objects / Path(path).with_name(f".{Path(path).stem}.o.cmd")


def arguments_for(objects: Path, path: str) -> tuple[str, ...]:
    """gcc's for a file that has been compiled, which is the last of them. Otherwise none."""
    own = _record(objects, path)
    return _arguments(own.read_text(errors="replace")) if own.exists() else ()


def _commands(objects: Path, path: str) -> Iterator[tuple[str, ...]]:
    """gcc's arguments for each of the kernel's objects that read the file, from make's records."""
    records = [_record(objects, str(each)) for each in linked_objects(objects)]
    own = _record(objects, path)
    if path.endswith(".c") and own in records and own.exists():
        yield arguments_for(objects, path)
        return
    for record in sorted(filter(Path.exists, records), key=lambda file: file.name != own.name):
        text = record.read_text(errors="replace")
        if f"  ../{path} \\" in text and (arguments := _arguments(text))[-1].endswith(".c"):
            yield arguments


def _arguments(record: str) -> tuple[str, ...]:
    """Without those that would write a file."""
    command = record.partition("\n")[0].partition(":=")[2].partition(" ;")[0]
    words: Sequence[str] = shlex.split(re.sub(r" -Wp,-MM?D,\S+| -c -o \S+", "", command))
    return tuple(words[1:]) or ("",)


def _lines_by_file(output: str) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    lines: set[int] = set()
    number = 0
    for text in output.split("\n"):
        if text.startswith("# ") and (marker := _MARKER.match(text)):
            name = os.path.normpath(marker[2]).removeprefix("../")
            lines, number = found.setdefault(name, {0}), int(marker[1])
            continue
        if text.strip():
            lines.add(number)
        number += 1
    return found
