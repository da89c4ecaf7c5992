"""Rounds of alternating boots, for as long as the judge wants more."""

from collections.abc import Sequence
from pathlib import Path

from netvet.host.cache import whole_machine
from netvet.host.progress import Progress
from netvet.judge.schedule import next_cases
from netvet.model.base import Case
from netvet.model.plan import Plan
from netvet.model.trial import Trial
from netvet.plugin.bench import Bench, Subject
from netvet.plugin.session import Suite
from netvet.plugin.trials import run_cases
from netvet.vm.boot import Hypervisor


def measure(
    plan: Plan,
    suite: Suite,
    hypervisor: Hypervisor,
    subjects: Sequence[Subject],
    out: Path,
    progress: Progress,
) -> list[Trial]:
    def visit(subject: Subject, cases: list[Case], number: int) -> list[Trial]:
        bench = Bench(hypervisor, subject, out / "logs" / f"round-{number}-{subject.side}")
        title = f"Round {number}, {subject.side}, {len(cases)} case{'s' * (len(cases) > 1)}"
        started = iter(range(len(cases)))
        with progress.task(title) as update:
            trials = run_cases(
                suite,
                cases,
                bench,
                round=number,
                out=out,
                announce=lambda case: update(next(started) / len(cases), case.label),
            )
        for trial in trials:
            if trial.outcome != "passed":
                progress.say(f"  {trial.label if trial.booted else 'boot'}: {trial.message}")
                if not trial.booted:
                    break
        return trials

    trials: list[Trial] = []
    number = 0
    with whole_machine(progress):
        while cases := next_cases(plan, trials):
            number += 1
            # Taking turns to go first cancels a steady drift of the machine.
            for subject in subjects if number % 2 else reversed(subjects):
                trials += visit(subject, cases, number)
    return trials
