"""From a request to a plan. Everything that can be wrong with the input shows here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from netvet.compare import selection
from netvet.errors import InputError
from netvet.host.arch import arch_named
from netvet.host.progress import Progress
from netvet.model.base import Case
from netvet.model.note import Note, Notice
from netvet.model.plan import Plan, PlannedCase, Search
from netvet.model.request import RunRequest
from netvet.model.result import SeriesInfo
from netvet.model.series import Claim, Patch, Series, Sweeps
from netvet.runner.collect import Available, case_names, collect
from netvet.runner.suite import Suite
from netvet.sequences.generate import SCENARIO as SEQUENCES
from netvet.sequences.generate import qdiscs_in
from netvet.series.manifest import Manifest, load_claims

#: Of the sequences that a run plays.
_QUICK_SHARE = 0.15


@dataclass(frozen=True)
class Planned:
    plan: Plan
    suite: Suite
    left_out: tuple[str, ...]
    notes: tuple[Note, ...]
    available: tuple[Available, ...] = ()


def make_plan(
    request: RunRequest,
    stack: Sequence[Series],
    progress: Progress,
    *,
    searching: bool = False,
    against: Sequence[Series] = (),
) -> Planned:
    """With `searching`, the generated sequences are no cases but the plan's `search`."""
    sources: list[Series | Manifest] = [
        *(map(_beside_a_revision, stack) if against else stack),
        *([load_claims(request.claims)] if request.claims else []),
    ]
    claims = [claim for source in sources for claim in source.claims]
    accepts = tuple(tuple(source.accepts) for source in sources if source.accepts)
    sweeps = _merged([source.sweeps for source in sources], request.sweeps)

    asked = request.cases or request.expression
    if names := case_names(asked):
        known = collect(Suite(request.scenarios, sweeps), None)
        sweeps = _merged([sweeps], selection.values_named(names, known))
    suite = Suite(request.scenarios, sweeps, seed=request.seed)
    if sweeps:
        selection.check_sweeps(sweeps, collect(Suite(request.scenarios), None))
    available = collect(suite, asked)
    targets = [*claims, *(accept for group in accepts for accept in group)]
    selection.check_targets(
        targets, available, bundled_only=len(request.scenarios) == bool(request.selftests)
    )

    patches = [patch for series in (*stack, *against) for patch in series.patches]
    changed = {path for patch in patches for path in patch.files}
    written = [one for one in available if one.case.scenario != SEQUENCES]
    concerned = selection.relevant_areas([a for a in available if a not in written], changed)
    if request.expression:
        cases = selection.named_cases(available, request.expression)
    else:
        cases = selection.relevant_cases(written, claims, changed)
        if searching and stack:
            cases += concerned
    if request.only_selftests:
        cases, claims = [], []
    if request.selftests:
        # They measure nothing, so one pass is enough unless a case fails.
        cases = [one for one in cases if one.case.scenario != "selftest"]
        cases += [
            PlannedCase(a.case, full=False, why="it was asked for")
            for a in available
            if a.case.scenario == "selftest"
        ]
    notes, search, faults_only = [], None, request.kernels.profile == "debug"
    named = [one.case for one in cases if one.case.scenario == SEQUENCES]
    # The areas share one number of sequences, so one that the change misses would thin the others.
    narrowed = [one.case for one in concerned if one.case in named] or named
    areas = tuple(str(case.params["area"]) for case in narrowed)
    if areas and searching and stack:
        if request.kernels.cluster or request.kernels.vm != "qemu":
            notes.append(Notice.NO_SEARCH(why="that needs QEMU on this machine"))
        else:
            differs = tuple(entry for source in sources for entry in source.differs)
            share = _QUICK_SHARE if request.quick else request.sequences
            first = tuple(one.case for one in available if one.side_by_side)
            no_oracle = faults_only or request.quick
            qdiscs = qdiscs_in(changed) if "qdisc" in areas else ()
            search = Search(
                areas, request.seed, request.minutes, differs, share, no_oracle, first, qdiscs
            )
            cases = [one for one in cases if one.case.scenario != SEQUENCES]
    if faults_only:
        notes.append(Notice.FAULTS_ONLY())
        counted = [
            a.case for a in available if (a.counted or a.modelled) and a.case.scenario != SEQUENCES
        ]
        cases = [replace(one, full=False) for one in cases if one.case not in counted]
        claims = []
        if not (cases or search or request.thorough):
            raise InputError("-k selects only counted scenarios, which --profile debug leaves out")
    caveats = [caveat for series in stack for caveat in series.caveats]
    if (arch := arch_named(request.kernels.arch)).foreign:
        nested = [one.case for one in available if one.nested]
        untested_here = dict.fromkeys(one.case.scenario for one in cases if one.case in nested)
        cases = [one for one in cases if one.case not in nested]
        caveats.append(f"on {arch.name}")
        if untested_here:
            caveats.append(f"{', '.join(untested_here)} untested, as no guest can be nested there")
        if not (cases or search):
            raise InputError(f"-k selects only nested guests, which --arch {arch.name} cannot run")
    if request.quick:
        cases, later = _quick(cases, available)
        notes += [Notice.QUICK(scenarios=", ".join([*later, *[SEQUENCES] * bool(search)]))] * bool(
            later or search
        )
        caveats.append("--quick: nothing was timed")
        if not (cases or search):
            raise InputError("-k selects only timed scenarios, which --quick leaves out")
    if request.inspection:
        cases, claims, faults_only = [replace(one, full=False) for one in cases], [], True
        caveats.append("no number is judged in a case that is captured or traced")
    if against:
        names = [series.name for series in against]
        notes.append(Notice.AGAINST(series=" and ".join(names)))
        caveats.append(f"compared with {' and '.join(names)}, not with the base")
    tested = [claim for claim in claims if any(claim.covers(one.case) for one in cases)]
    if untested := sorted({claim.scenario for claim in claims if claim not in tested}):
        option = "--quick" if request.quick else "-k" if request.expression else "--arch"
        notes.append(Notice.CLAIMS_LEFT_OUT(option=option, scenarios=", ".join(untested)))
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
        caveats=tuple(caveats),
        search=search,
        fail_fast=request.fail_fast,
        later_stage=request.later_stage,
    )
    return Planned(plan, suite, left_out, tuple(map(progress.tell, notes)), tuple(available))


def cases_for(planned: Planned, patch: Patch) -> list[Case]:
    """Of the plan's cases, those that one patch could break, and those that were asked for."""
    written = [one for one in planned.available if one.case.scenario != SEQUENCES]
    touched = [one.case for one in selection.relevant_cases(written, (), patch.files)]
    return [one.case for one in planned.plan.cases if one.asked or one.case in touched]


def _quick(
    cases: Sequence[PlannedCase], available: Sequence[Available]
) -> tuple[list[PlannedCase], list[str]]:
    """The cases that take no time on a clock, and the scenarios of the others."""
    counted = [one.case for one in available if one.side_by_side]
    later = dict.fromkeys(one.case.scenario for one in cases if one.case not in counted)
    return [one for one in cases if one.case in counted], list(later)


def _beside_a_revision(series: Series) -> Series:
    """What a series gains, costs or changes beside the base says nothing of another revision."""
    return replace(series, claims=tuple(_absolute(series.claims)), accepts=(), differs=())


def _absolute(claims: Iterable[Claim]) -> Iterator[Claim]:
    for claim in claims:
        if claim.at_most is not None or claim.at_least is not None:
            yield claim.model_copy(update={"ratio_at_most": None, "ratio_at_least": None})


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
            claims += _absolute(moot)
            if moot:
                notes.append(progress.tell(Notice.RATIOS_LEFT_OUT(series=series.name)))
    # A reversed diff can look just the same, so this belongs beside the verdict.
    patches = enumerate((patch for info in infos for patch in info.patches), 1)
    skipped = [str(number) for number, patch in patches if patch.status == "already applied"]
    caveat = f"patch {', '.join(skipped)} untested, as the base has it"
    plan = replace(plan, claims=tuple(claims), caveats=plan.caveats + (caveat,) * bool(skipped))
    return replace(planned, plan=plan, notes=tuple(notes))
