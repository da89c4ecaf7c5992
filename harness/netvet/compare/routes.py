"""Which of the base's functions each bundled case runs, so that a run can choose by reach."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from netvet.host.cache import digest, entry, is_whole, use, write_json
from netvet.host.describe import describe_host
from netvet.host.paths import PACKAGE, cache_dir
from netvet.host.progress import Progress
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.trial import FAILED, Trial
from netvet.runner.collect import Available
from netvet.vm.boot import guest_cpus
from netvet.vm.initramfs import guest_files

#: The packages that decide what a bundled case does in its guest.
_SOURCES = ("scenarios", "net", "plugin", "vm")


class Routes:
    def __init__(self, base: Kernel, available: Sequence[Available], progress: Progress) -> None:
        self._key = (
            base.build_id,
            _source(),
            guest_files().name,
            describe_host().qemu,
            guest_cpus(),
        )
        self._bundled = {one.case.label: one for one in available if one.bundled}
        self._progress = progress

    def lacks(self, case: Case) -> bool:
        return case.label in self._bundled and not is_whole(self._folder(case))

    def avoids(self, case: Case, functions: Collection[str]) -> bool:
        """Whether the case is known to run none of these."""
        if case.label not in self._bundled or self.lacks(case):
            return False
        use(folder := self._folder(case))
        ran = json.loads((folder / "functions.json").read_text())
        return ran is not None and set(ran).isdisjoint(functions)

    def learn(self, trials: Sequence[Trial], functions: Mapping[int, str]) -> None:
        """From emulated trials of the base, in which the start of each function was watched."""
        ran: dict[str, set[int]] = {}
        at_boot: set[int] = set()
        for trial in trials:
            if not trial.footprint or trial.footprint.obstacle:
                return
            ran.setdefault(trial.label, set()).update(trial.footprint.in_case)
            at_boot |= trial.footprint.at_boot
        # They share a guest, whose set-up and end only one of them sees.
        sharing = [label for label, one in self._bundled.items() if one.nested and label in ran]
        together = {address for label in sharing for address in ran[label]}
        for label in ran.keys() & self._bundled.keys():
            outcomes = {trial.outcome for trial in trials if trial.label == label}
            addresses = at_boot | (together if label in sharing else ran[label])
            if "passed" in outcomes:
                self._keep(label, sorted({functions[at] for at in addresses & functions.keys()}))
            elif outcomes.issubset(FAILED):  # What it would run after its failure is unknown.
                self._keep(label, None)

    def _keep(self, label: str, functions: list[str] | None) -> None:
        folder = self._folder(self._bundled[label].case)
        entry(folder, lambda into: write_json(into / "functions.json", functions), self._progress)

    def _folder(self, case: Case) -> Path:
        return cache_dir() / "routes" / digest(*self._key, case.label)


@cache
def _source() -> str:
    files = [path for name in _SOURCES for path in sorted((PACKAGE / name).glob("*.py"))]
    return digest([path.read_text() for path in files])
