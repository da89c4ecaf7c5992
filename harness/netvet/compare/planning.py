"""From a request to a plan. Everything that can be wrong with the input shows here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from netvet.compare import selection
from netvet.errors import InputError
from netvet.host.progress import Progress
from netvet.model.note import Note, Notice
from netvet.model.plan import Plan, PlannedCase, Search
from netvet.model.request import RunRequest
from netvet.model.result import SeriesInfo
from netvet.model.series import Series, Sweeps
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from netvet.sequences.generate import SCENARIO as SEQUENCES
from netvet.series.manifest import Manifest, load_claims


@dataclass(frozen=True)
class Planned:
    plan: Plan
    suite: Suite
    left_out: tuple[str, ...]
    notes: tuple[Note, ...]


def make_plan(
    request: RunRequest, stack: Sequence[Series], progress: Progress, *, searching: bool = False
) -> Planned:
    """With `searching`, the generated sequences are no cases but the plan's `search`."""
    sources: list[Series | Manifest] = [
        *stack,
        *([load_claims(request.claims)] if request.claims else []),
    ]
    claims = [claim for source in sources for claim in source.claims]
    accepts = tuple(tuple(source.accepts) for source in sources if source.accepts)
    sweeps = _merged([source.sweeps for source in sources], request.sweeps)

    suite = Suite(request.scenarios, sweeps)
    if sweeps:
        selection.check_sweeps(sweeps, collect(Suite(request.scenarios), None))
    available = collect(suite, request.expression)
    targets = [*claims, *(accept for group in accepts for accept in group)]
    selection.check_targets(
        targets, available, bundled_only=len(request.scenarios) == bool(request.selftests)
    )

    if request.expression:
        cases = selection.named_cases(available, request.expression)
    else:
        changed = {path for series in stack for patch in series.patches for path in patch.files}
        written = [one for one in available if one.case.scenario != SEQUENCES]
        cases = selection.relevant_cases(written, claims, changed)
        if searching and stack:
            cases += selection.relevant_areas([a for a in available if a not in written], changed)
    if request.selftests:
        # They measure nothing, so one pass is enough unless a case fails.
        cases = [one for one in cases if one.case.scenario != "selftest"]
        cases += [
            PlannedCase(a.case, full=False) for a in available if a.case.scenario == "selftest"
        ]
    notes, search = [], None
    areas = tuple(str(one.case.params["area"]) for one in cases if one.case.scenario == SEQUENCES)
    if areas and searching and stack:
        if request.kernels.cluster or request.kernels.vm != "qemu":
            notes.append(Notice.NO_SEARCH(why="that needs QEMU on this machine"))
        else:
            differs = tuple(entry for source in sources for entry in source.differs)
            search = Search(areas, request.seed, request.minutes, differs)
            cases = [one for one in cases if one.case.scenario != SEQUENCES]
    if faults_only := request.kernels.profile == "debug":
        notes.append(Notice.FAULTS_ONLY())
        counted = [a.case for a in available if a.counted and a.case.scenario != SEQUENCES]
        cases = [replace(one, full=False) for one in cases if one.case not in counted]
        claims = []
        if not (cases or search):
            raise InputError("-k selects only counted scenarios, which --profile debug leaves out")
    tested = [claim for claim in claims if any(claim.covers(one.case) for one in cases)]
    if untested := sorted({claim.scenario for claim in claims if claim not in tested}):
        notes.append(Notice.CLAIMS_LEFT_OUT(scenarios=", ".join(untested)))
    chosen = {one.case.scenario for one in cases} | ({SEQUENCES} if search else set())
    left_out = tuple(sorted({one.case.scenario for one in available} - chosen))
    plan = Plan(
        cases=tuple(cases),
        sides=("base", "patched") if stack else ("base",),
        claims=tuple(tested),
        accepts=accepts,
        rounds=request.rounds,
        strict=request.strict,
        faults_only=faults_only,
        unrun=tuple(entry for source in sources for entry in source.unrun),
        must_reach=not (request.expression or request.allow_unrun),
        caveats=tuple(caveat for series in stack for caveat in series.caveats),
        search=search,
    )
    return Planned(plan, suite, left_out, tuple(map(progress.tell, notes)))


def _merged(manifests: Sequence[Sweeps], command_line: Sweeps) -> Sweeps:
    """Manifests add up, since each may have claims on its values. The command line overrides."""
    merged: Sweeps = {}
    for sweeps in manifests:
        for scenario, asked in sweeps.items():
            for name, values in asked.items():
                known = merged.setdefault(scenario, {}).setdefault(name, [])
                known += [value for value in values if value not in known]
    for scenario, asked in command_line.items():
        merged.setdefault(scenario, {}).update(asked)
    return merged


def allow_for_upstream(
    planned: Planned, stack: Sequence[Series], infos: Sequence[SeriesInfo], progress: Progress
) -> Planned:
    """A series cannot beat a base that already has it, so its comparative claims go."""
    plan, notes = planned.plan, list(planned.notes)
    claims = list(plan.claims)
    for series, info in zip(stack, infos, strict=True):
        if any(patch.status == "already applied" for patch in info.patches):
            moot = [claim for claim in series.claims if claim.comparative and claim in claims]
            for claim in moot:
                claims.remove(claim)
                absolute = claim.model_copy(update={"ratio_at_most": None, "ratio_at_least": None})
                if absolute.at_most is not None or absolute.at_least is not None:
                    claims.append(absolute)
            if moot:
                notes.append(progress.tell(Notice.RATIOS_LEFT_OUT(series=series.name)))
    # A reversed diff can look just the same, so this belongs beside the verdict.
    patches = enumerate((patch for info in infos for patch in info.patches), 1)
    skipped = [str(number) for number, patch in patches if patch.status == "already applied"]
    caveat = f"patch {', '.join(skipped)} untested, as the base has it"
    plan = replace(plan, claims=tuple(claims), caveats=plan.caveats + (caveat,) * bool(skipped))
    return replace(planned, plan=plan, notes=tuple(notes))
