"""Measuring reach between two kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from netvet.kernel.apply import Overlay
from netvet.kernel.tree import Tree
from netvet.model.base import Case
from netvet.model.kernel import Kernel
from netvet.model.trial import Side, Trial
from netvet.plugin.guests import KernelUnderTest
from netvet.reach.tracking import Tracking, track
from netvet.runner.protocol import Runner
from netvet.runner.suite import Suite


@dataclass(frozen=True)
class Sources:
    """What a kernel is built from."""

    tree: Tree
    overlay: Overlay = field(default_factory=dict)

    def read(self, path: str) -> bytes | None:
        blob = self.overlay[path] if path in self.overlay else self.tree.read(path)
        return blob.data if blob else None


@dataclass(frozen=True)
class Change:
    base: Sources
    patched: Sources
    paths: Sequence[str]
    """The files in which the two differ."""

    def track(self, kernels: Mapping[Side, Kernel]) -> Tracking:
        return track(
            kernels,
            {"base": self.base.read, "patched": self.patched.read},
            self.paths,
            only_with_code=self.base.tree is not self.patched.tree,
        )


def emulated_pass(
    runner: Runner,
    suite: Suite,
    subjects: Sequence[KernelUnderTest],
    cases: Sequence[Case],
    out: Path,
    logs: str,
) -> list[Trial]:
    """Each case once on each kernel that has something to look out for."""
    watched = [
        replace(one, emulated=True) for one in subjects if one.watchlist and one.watchlist.addresses
    ]
    if not watched:
        return []
    with runner.rounds(suite, watched, out, logs) as rounds:
        return rounds.run_round(cases, 1)
