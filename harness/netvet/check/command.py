"""`netvet check`: a series in, what netdev would say of it out."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from netvet.check import csource, deprecated, posting, recipients, selftests
from netvet.check.log import CommitLog
from netvet.check.result import (
    CHECKS,
    CannotRun,
    CheckResult,
    Finding,
    Review,
    judged,
    not_run,
    skipped,
    verdict,
)
from netvet.check.scripts import Scripts, open_scripts
from netvet.check.steps import Step, take_steps
from netvet.check.warnings import Warnings, affects_build
from netvet.compare.prepare import config_for, load_stack, notes_on
from netvet.errors import InputError, MachineError
from netvet.host.arch import host_arch
from netvet.host.cache import whole_machine
from netvet.host.progress import Progress
from netvet.host.requirements import require
from netvet.kernel.apply import Applied, apply_patches
from netvet.kernel.bases import default_base, open_base
from netvet.kernel.config import Config
from netvet.kernel.kbuild import MakeFailed, toolchain_for
from netvet.kernel.objects import ObjectBuilder
from netvet.kernel.sandbox import require_sandbox
from netvet.kernel.tree import Tree
from netvet.model.note import as_text
from netvet.model.request import KernelRequest


def check(
    request: KernelRequest, progress: Progress, *, skip: Collection[str] = (), strict: bool = False
) -> Review:
    skippable = [name for name in CHECKS if name != "apply"]
    if unknown := set(skip) - set(skippable):
        raise InputError(f"--skip {min(unknown)}: choose among {', '.join(skippable)}")
    [series] = load_stack(request, progress)
    config = config_for(request)
    sandbox = request.sandbox and series.remote
    if sandbox:
        require_sandbox()
    spec = request.base or default_base([series])
    tree = open_base(spec, progress)
    progress.say(f"Base: {tree.info.spec}")
    applied = apply_patches(tree, series.patches, fuzz=request.fuzz)
    steps = take_steps(tree, series.patches, applied.patches, fuzz=request.fuzz)

    left_out = dict.fromkeys(skip, "--skip leaves it out")
    if "build" in left_out:
        left_out.setdefault("sparse", "it is part of the build")
        left_out.setdefault("clang", "it is part of the build")
    try:
        toolchain_for(tree, host_arch(), llvm=True)
    except MachineError as error:
        left_out.setdefault("clang", str(error))
    if not shutil.which("sparse"):
        left_out.setdefault("sparse", "it is not installed")
    checker = _Checker(tree, CommitLog(tree), steps, left_out, sandbox, progress)
    outcomes = [
        judged("format", None, posting.series_format(series)),
        posting.fixes_present(series, series.tree or spec.partition("@")[0]),
        *_application(steps, applied),
        *checker.read(),
    ]
    with whole_machine(progress):
        outcomes += checker.run_scripts()
        outcomes += checker.compile(config)
        outcomes += checker.compile_with_clang(config)
    outcomes = [outcome for outcome in outcomes if outcome.check not in left_out]
    outcomes += [skipped(name, None, why) for name, why in left_out.items()]
    outcomes.sort(key=lambda outcome: (outcome.patch or 0, CHECKS.index(outcome.check)))
    return Review(
        verdict=verdict(outcomes, strict=strict),
        title=series.title,
        version=series.version,
        base=tree.info,
        patches=applied.patches,
        checks=tuple(outcomes),
        notes=as_text([*progress.given, *notes_on([series]), *tree.notes]),
    )


def _application(steps: Sequence[Step], applied: Applied) -> Iterator[CheckResult]:
    for step, info in zip(steps, applied.patches, strict=True):
        if applied.conflict and applied.conflict.patch == step.number:
            findings = [Finding(level="fail", message=applied.conflict.message)]
        elif step.obstacle:
            findings = [Finding(level="not run", message=step.obstacle)]
        else:
            findings = [Finding(level="warn", message=f"needed --fuzz: {at}") for at in info.fuzzed]
        yield judged("apply", step.number, findings)


@dataclass(frozen=True)
class _Checker:
    tree: Tree
    history: CommitLog
    steps: Sequence[Step]
    left_out: Collection[str]
    sandbox: bool
    progress: Progress

    def read(self) -> Iterator[CheckResult]:
        """The checks that need no program of the kernel's."""
        for step in self.steps:
            if posting.fixes_tags(step.patch):
                yield from self._one(
                    "fixes", step, lambda step: posting.fixes_form(step.patch, self.history)
                )
            else:
                yield skipped("fixes", step.number, "no Fixes: tag")
            yield from self._one("sign-off", step, lambda step: posting.sign_off(step.patch))
            yield from self._on_c("inline", step, csource.inline)
            yield from self._on_c("deprecated-api", step, deprecated.deprecated_api)
            yield from self._on_c("variable-order", step, csource.variable_order)
            if selftests.files(step):
                yield from self._one("selftest", step, selftests.wiring)
            else:
                yield skipped("selftest", step.number, "it changes no networking selftest")

    def run_scripts(self) -> Iterator[CheckResult]:
        if all(name in self.left_out for name in ("checkpatch", "cc", "kernel-doc")):
            return
        with (
            self.progress.task("Running the kernel's scripts") as update,
            open_scripts(self.tree, sandbox=self.sandbox) as scripts,
        ):
            for step in self.steps:
                update((step.number - 1) / len(self.steps), f"patch {step.number}")
                yield from self._on_c("kernel-doc", step, scripts.kernel_doc)
                yield from self._one("checkpatch", step, partial(scripts.checkpatch, self.history))
                yield from self._one("cc", step, partial(self._cc, scripts))

    def _cc(self, scripts: Scripts, step: Step) -> Iterable[Finding]:
        return recipients.cc(step, scripts.maintainers(step), self.history)

    def compile(self, config: Config) -> list[CheckResult]:
        done: dict[int, list[CheckResult]] = {}
        obstacle = ""
        steps = [step for step in self.steps if affects_build(step) and not step.obstacle]
        if steps and "build" not in self.left_out:
            try:
                for step, outcomes in self._compile(config, steps):
                    done[step.number] = outcomes
            except MakeFailed as error:
                obstacle = f"the base does not build: {error}"
            except MachineError as error:
                obstacle = str(error)

        def instead(name: str, step: Step) -> CheckResult:
            if affects_build(step):
                return not_run(name, step.number, step.obstacle or obstacle)
            return skipped(name, step.number, "it changes no kernel source")

        return [
            outcome
            for step in self.steps
            for outcome in done.get(step.number)
            or (instead("build", step), instead("sparse", step))
        ]

    def compile_with_clang(self, config: Config) -> list[CheckResult]:
        """The `build` check once more."""
        if "clang" in self.left_out:
            return []
        outcomes = self.compile(replace(config, llvm=True))
        return [
            each.model_copy(update={"check": "clang"}) for each in outcomes if each.check == "build"
        ]

    def _compile(
        self, config: Config, steps: list[Step]
    ) -> Iterator[tuple[Step, list[CheckResult]]]:
        require("build")
        builder = ObjectBuilder(self.tree, config, host_arch(), self.progress, sandbox=self.sandbox)
        with (
            self.progress.task(f"Compiling with {'clang and ' * config.llvm}W=1") as update,
            builder.compiler(sparse=not ("sparse" in self.left_out or config.llvm)) as compiler,
        ):
            update(0, "the base")
            warnings = Warnings(compiler, config, host_arch(), steps)
            for at, step in enumerate(steps, 1):
                update(at / (len(steps) + 1), f"patch {step.number}")
                yield step, list(warnings.check(step))
            # A patch that was not reached may be the one that adds an option.
            if not any(step.obstacle for step in self.steps) and not warnings.broken:
                warnings.require_options()

    def _on_c(
        self, name: str, step: Step, rule: Callable[[Step], Iterable[Finding]]
    ) -> list[CheckResult]:
        if step.c_files:
            return self._one(name, step, rule)
        return [skipped(name, step.number, "it changes no C file")]

    def _one(
        self, name: str, step: Step, rule: Callable[[Step], Iterable[Finding]]
    ) -> list[CheckResult]:
        if name in self.left_out:
            return []
        try:
            return [judged(name, step.number, rule(step))]
        except (CannotRun, MachineError) as error:
            return [not_run(name, step.number, str(error))]
