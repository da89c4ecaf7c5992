"""The commands that repeat a run, and each of its failures."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from netvet.model.base import PART, Case
from netvet.model.request import RunRequest
from netvet.model.result import Failure

_CHOOSING = ("-k", "--case", "--rounds", "--seed", "--minutes", "--selftests", "--profile")
_STAGES = ("--thorough", "--quick", "--each-patch", "--watch", "--fail-fast")


def whole_run(argv: Sequence[str], base: str) -> str:
    """With the base pinned, as a branch or a Debian suite moves on."""
    return shlex.join(_pinned(argv, base))


def with_commands(
    failures: Sequence[Failure], request: RunRequest, base: str, out: Path
) -> tuple[Failure, ...]:
    """For a caller that is no command line, there is nothing to go by."""
    if not request.argv:
        return tuple(failures)
    words = [word for word in _pinned(request.argv, base, _CHOOSING) if word not in _STAGES]
    words += ["--profile", "debug"] * (request.kernels.profile == "debug")
    return tuple(
        each.model_copy(update={"repeat": shlex.join(words + _just(each, request, out))})
        for each in failures
    )


def _just(failure: Failure, request: RunRequest, out: Path) -> list[str]:
    words = ["--each-patch"] * bool(request.each_patch and failure.patch)
    if failure.reproducer:
        file = out / failure.reproducer
        return ["--scenarios", str(file), "-k", file.stem.removeprefix("test_")]
    if failure.scenario == "selftest":
        words += ["--selftests", str(failure.params["test"])]
    params = {name: value for name, value in failure.params.items() if name != PART}
    if failure.scenario:
        words += ["--case", Case(scenario=failure.scenario, params=params).label]
    return words


def _pinned(argv: Sequence[str], base: str, dropped: Collection[str] = ()) -> list[str]:
    options, words, rest = ("--base", "--out", *dropped), [], iter(argv)
    for word in rest:
        if word in options:
            next(rest, None)
        elif word.partition("=")[0] not in options and word[:2] not in options:
            words.append(word)
    return ["netvet", *words[:1], "--base", base, *words[1:]]
