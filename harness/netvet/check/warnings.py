"""Each patch's compiler and sparse warnings, against its parent's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from netvet.check.diagnostics import read_diagnostics
from netvet.check.includes import Includes
from netvet.check.result import CheckResult, Finding, judged, not_run, skipped
from netvet.check.steps import State, Step, new_findings, with_excerpts
from netvet.errors import InputError
from netvet.host.arch import Arch
from netvet.kernel.config import Config
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.objects import Compiler

#: How many of the files that include a changed header are compiled on its account.
READERS = 3

_BUILT = re.compile(r".*\.(c|h|S|rs)|(.*/)?(Makefile|Kbuild|Kconfig)[^/]*")
_OUTSIDE = ("tools/", "Documentation/", "samples/")


def affects_build(step: Step) -> bool:
    return any(_BUILT.fullmatch(p) and not p.startswith(_OUTSIDE) for p in step.patch.files)


@dataclass(frozen=True)
class _Build:
    objects: list[str] = field(default_factory=list)
    compiler: list[Finding] = field(default_factory=list)
    sparse: list[Finding] | None = None
    """None if sparse did not run."""
    failure: str | None = None


class Warnings:
    """After every patch it compiles all that the series changes, in whichever patch.

    So it also sees a patch break a file that only a later patch mends.
    """

    def __init__(
        self, compiler: Compiler, config: Config, arch: Arch, steps: Sequence[Step]
    ) -> None:
        self._compiler = compiler
        self._config = config
        self._files = sorted({path for step in steps for path in step.patch.files})
        self._said: dict[str, str] = {}
        self._sparse_said: dict[str, str] = {}
        self._lost = config.lost(compiler.options())
        if not any("Kconfig" in path for path in self._files):
            self.require_options()
        self._in_base = compiler.configured()
        self._wanted = {_object(path) for path in self._files if path.endswith((".c", ".S"))}
        self._wanted |= self._readers(arch)
        self._parent = self._build(steps[0].before)

    @property
    def broken(self) -> bool:
        return self._parent.failure is not None

    def require_options(self) -> None:
        """Refuses an option that neither the base nor any patch so far could set."""
        if self._lost:
            raise InputError(
                f"the config loses {', '.join(self._lost)}; "
                "check the names, and add what they depend on with --kconfig"
            )

    def _readers(self, arch: Arch) -> set[str]:
        included = [
            path
            for path in self._files
            if path.endswith(".h") or (path.endswith(".c") and _object(path) not in self._in_base)
        ]
        if not included:
            return set()
        units = (name.removesuffix(".o") + ".c" for name in self._in_base)
        includes = Includes(self._compiler.source, arch, units)
        chosen = set()
        for path in included:
            readers = [_object(unit) for unit in includes.readers(path)]
            readers.sort(key=lambda name: name not in self._wanted)
            chosen.update(readers[:READERS])
        return chosen

    def check(self, step: Step) -> Iterator[CheckResult]:
        """The outcomes of `build` and `sparse`. Steps must come in their order."""
        parent, build = self._parent, self._build(step.after)
        self._parent = build
        findings = new_findings(parent.compiler, build.compiler)
        if not build.failure:
            gaps = self._not_compiled(step, build)
        elif any(finding.message.startswith("error") for finding in findings):
            gaps = []
        elif parent.failure:
            message = f"the parent does not compile either: {build.failure}"
            gaps = [Finding(level="not run", message=message)]
        else:
            gaps = [Finding(level="fail", message=build.failure)]
        note = f"W=1: {', '.join(build.objects) or 'no object is affected'}"
        yield judged("build", step.number, findings + gaps, note)

        if build.failure or parent.failure:
            yield not_run("sparse", step.number, "the patch or its parent does not compile")
        elif build.sparse is not None:
            yield judged("sparse", step.number, _sparse(parent.sparse or [], build.sparse) + gaps)
        elif step.after.texts(name.removesuffix(".o") + ".c" for name in build.objects):
            yield skipped("sparse", step.number, "kbuild finds none that is new enough")
        else:
            yield skipped("sparse", step.number, "no C file was compiled")

    def _build(self, state: State) -> _Build:
        self._compiler.hold(state.overlay)
        try:
            configured = self._compiler.configured()
        except MakeFailed as error:
            return _Build(failure=str(error))
        lost = {text.partition("=")[0] for text in self._config.lost(self._compiler.options())}
        self._lost = [text for text in self._lost if text.partition("=")[0] in lost]
        objects = sorted((configured & self._wanted) | (configured - self._in_base))
        if not objects:
            return _Build()

        compiled = self._compiler.compile(objects)
        # What make found up to date still has the warnings that it had.
        self._said |= compiled.compiler
        self._sparse_said |= compiled.sparse
        said = [self._said.get(name, "") for name in objects]
        if compiled.failure:
            said += compiled.compiler.values()
        checked = [self._sparse_said[name] for name in objects if name in self._sparse_said]
        texts = state.texts(self._files)
        return _Build(
            objects,
            with_excerpts(read_diagnostics("\n".join(said)), texts),
            with_excerpts(read_diagnostics("\n".join(checked)), texts) if checked else None,
            str(compiled.failure) if compiled.failure else None,
        )

    def _not_compiled(self, step: Step, build: _Build) -> list[Finding]:
        read = {path for name in build.objects for path in self._compiler.reads(name)}
        unread = [path for path in step.patch.files if path not in read and step.after.read(path)]
        return [
            Finding(
                level="not run",
                message="changed but not compiled, so it is unchecked; "
                f"set {option or 'the option that compiles it'} with --kconfig",
                file=path,
            )
            for path, option in self._compiler.options_for(unread).items()
        ]


def _sparse(before: list[Finding], after: list[Finding]) -> list[Finding]:
    findings = new_findings(before, after)
    old = (one for one in after if one.message.startswith("error") and one not in findings)
    if error := next(old, None):
        message = (
            f"sparse gives no warnings after an error, and the parent has this {error.message}"
        )
        findings.append(error.model_copy(update={"level": "not run", "message": message}))
    return findings


def _object(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(".o"))
