"""Sentences that several reports share. They quote foreign text, so callers escape them."""

from collections.abc import Iterator

from netvet.model.base import format_params
from netvet.model.result import Failure, PatchInfo, Result, SeriesInfo
from netvet.report import figures, functions, reach
from netvet.report.text import count

_BLAME = {
    "series": "caused by the series",
    "base": "the base's own",
    "unclear": "blame unclear",
}


def title(result: Result) -> str:
    return " + ".join(series.title or series.name for series in result.series) or "The base alone"


def scope(result: Result) -> str:
    """What stands after the verdict, in brackets: how much ran, and each caveat."""
    parts = [*([reach.share(result.reach)] if result.reach else []), *result.caveats]
    return f"({'; '.join(parts)})" if parts else ""


def verdict(result: Result) -> str:
    """For example `PASS (38 of 41 changed lines ran, 93%)`."""
    return f"{result.verdict.upper()} {scope(result)}".rstrip()


def series_line(series: SeriesInfo) -> str:
    version = f"v{series.version}, " if series.version > 1 else ""
    size = count(len(series.patches), "patch", "patches")
    return f"{series.title or series.name} ({version}{size})"


def base_line(result: Result) -> str:
    commit = (result.base.commit or "")[:12]
    return result.base.spec if commit in result.base.spec else f"{result.base.spec} ({commit})"


def accelerator(result: Result) -> str:
    if result.accel is None:
        return "none, no kernel was booted"
    nested = {trial.nested_accel for trial in result.trials}
    if result.accel == "kvm":
        inner = {"kvm": "; nested guests on KVM", "tcg": "; nested guests emulated (TCG)"}
        return f"KVM ({result.vm})" + next((inner[e] for e in ("tcg", "kvm") if e in nested), "")
    inner = {"kvm": ", nested guests on its emulated KVM", "tcg": ", nested guests on TCG too"}
    levels = next((inner[each] for each in ("tcg", "kvm") if each in nested), "")
    return f"TCG ({result.vm}){levels}; emulated speed is not hardware speed"


def setting(result: Result) -> list[tuple[str, str]]:
    """What was tested, and on what: every report says this much."""
    return [
        *(("Series", series_line(series)) for series in result.series),
        ("Base", base_line(result)),
        ("Accelerator", accelerator(result)),
    ]


def host_line(result: Result) -> str:
    host = result.host
    return f"{host.cpu}, {count(host.cores, 'core')}, {host.arch}"


def numbered_patches(result: Result) -> Iterator[tuple[int, PatchInfo]]:
    """Numbered through the whole stack, as `Failure.patch` is."""
    return enumerate((patch for series in result.series for patch in series.patches), start=1)


def remarks(result: Result) -> list[str]:
    """The run's notes, and each way in which it differs from what the user may assume."""
    lines = list(result.notes)
    for number, patch in numbered_patches(result):
        name = f"Patch {number} ({patch.subject})"
        if patch.status == "already applied":
            lines.append(f"{name} is already in the base, and was skipped.")
        if patch.fuzzed:
            lines.append(f"{name} applied with fuzz: {', '.join(patch.fuzzed)}.")
        if costs := functions.of_patch(each for each in result.patch_costs if each.patch == number):
            lines.append(f"{name} changes the instructions a packet: {costs}.")
    if result.left_out:
        lines.append(f"Scenarios left out: {', '.join(result.left_out)}.")
    return lines


def behaviour(result: Result) -> list[str]:
    """What generated sequences have shown, other than failures."""
    lines = [f"Fixed: {each.message} (see {each.reproducer})" for each in result.fixed]
    for each in result.differences:
        what = each.observations[0] + (f" ({each.detail})" if each.detail else "")
        base, patched = _unlike(each.base, each.patched)
        accepted = f" Accepted: {each.reason}" if each.reason else ""
        lines.append(
            f"After {each.operation}, {what} is {base} on the base and {patched} patched "
            f"(see {each.reproducer}).{accepted}"
        )
    return lines


def _unlike(one: str, other: str, width: int = 60) -> list[str]:
    """Long values from shortly before where they part."""
    alike = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), 0)
    start = max(alike - 10, 0) * (max(len(one), len(other)) > width)
    end = start + width
    return [
        "..." * bool(start) + each[start:end] + "..." * (len(each) > end) for each in (one, other)
    ]


def failure_case(failure: Failure) -> str:
    """Matches `Case.label`; empty for a failure outside any scenario."""
    return f"{failure.scenario or ''} {format_params(failure.params)}".strip()


def failure_name(failure: Failure, *alike: Failure) -> str:
    """For example `stall in veth_reorder streams=4, the base's own`.

    `alike` are of the same kind and blame, and add their cases.
    """
    case = ", ".join(dict.fromkeys(filter(None, map(failure_case, (failure, *alike)))))
    return f"{failure.kind}{f' in {case}' if case else ''}, {_BLAME[failure.blame]}"


def failure_details(result: Result, failure: Failure) -> list[tuple[str, str]]:
    number, patches = failure.patch, dict(numbered_patches(result))
    patch = f"{number} ({patches[number].subject})" if number in patches else number
    details = {"Patch": patch, "Commit": failure.commit, "Log": failure.log}
    details["Reproducer"] = failure.reproducer
    details["Repeat"] = failure.repeat
    return [(name, str(value)) for name, value in details.items() if value not in (None, "")]


def failures(result: Result) -> list[Failure]:
    """The series' first, the base's last."""
    return sorted(result.failures, key=lambda f: ("series", "unclear", "base").index(f.blame))


def time_line(result: Result) -> str:
    return ", ".join(f"{stage} {figures.duration(took)}" for stage, took in result.seconds.items())
