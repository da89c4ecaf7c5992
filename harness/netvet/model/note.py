"""What a user should hear of, though it decides nothing. It becomes text only to be shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum


class Notice(Enum):
    """Each kind of note, with its wording. Calling one with the facts gives the note."""

    # The base and the series
    UNCOMMITTED = "The base is HEAD of {folder}, without its uncommitted changes."
    NOT_DEBIANS = "Debian does not serve {asked} here; using kernel.org's {release}."
    NEAREST_RELEASE = "{asked} is not to be had; using Debian's nearest release, {release}."
    CACHED_SOURCE = "Using the cached {source}: {error}"
    READING_SERIES = "{choice}"
    NOTHING_TO_TEST = "The kernel is the base's, as {why}."
    # The plan
    FAULTS_ONLY = "The debug profile looks for faults only: no number or claim is judged."
    CLAIMS_LEFT_OUT = "{option} leaves out claims about {scenarios}; they are not tested."
    RATIOS_LEFT_OUT = "The base has patches of {series}, so its ratios are not tested."
    EACH_PATCH = "The kernel was built and given a short pass after each patch."
    QUICK = "--quick leaves these to the full run, wholly or in part: {scenarios}."
    OFF_ROUTE = "Left out, as they run none of the changed functions on the base: {cases}."
    RECALLED = "The base's results are an earlier run's, which the series agrees with, in: {cases}."
    STOPPED_EARLY = "--fail-fast stopped the run at its first failure."
    AGAINST = 'The kernel that is called the base here has "{series}" applied.'
    STAGE = "{stage}: {verdict}. Its report is in {folder}."
    STAGE_LEFT_OUT = "{stage}: not run, as {why}."
    OPTIONS_TURNED_ON = "The config left changed code out, so both kernels have {options} on."
    # The kernels and the machines
    GUEST_SIDE = "The series changes guest-side code, so nested guests run it too."
    SAME_KERNEL = "The patched kernel is byte for byte the base's."
    EMULATING = "Emulating, which is slower than hardware: {obstacle}."
    ON_WORKER = "[{worker}] {note}"
    WORKER_LEFT_OUT = "The worker at {address} is left out: {reason}."
    WORKER_ONLY_MEASURES = (
        "Worker {name} only measures: it has {has}, and this run builds with {ours}."
    )
    WORKER_LOST = "Worker {name} was lost ({why}), so its work is done again."
    ROUNDS_MOVED = "The rounds moved from worker {before} to {after}."
    ROUNDS_REPEATED = "All rounds are measured again, as {why}."
    # Reach
    EMULATED_PASS = "Guests ran on KVM, so reach comes from one more, emulated, pass."
    STUBS = "Only stubs for other configs are not compiled, in {functions}."
    UNUSED_ENTRIES = "This run did not need the `unrun` entry for {functions}."
    NO_REACH = "The commit's reach could not be measured: {error}"
    # Sequences
    NO_SEARCH = "The kernels' behaviour was not compared with sequences, as {why}."
    # Bisects
    RESUMED = "Resumed after {steps}."
    JOURNAL_DAMAGED = "The record of an earlier start cannot be read; starting anew."
    ENDS_SWAPPED = "The end given as good is the worse one, so the two have changed places."
    SEARCH_WIDENED = (
        "No commit that changes a file in the build's records made the difference, "
        "so the others were searched too."
    )
    # Nights
    NIGHT_DAMAGED = "{path} is damaged, so that night is left out."
    FORCED_PUSH = "The tree was rewritten by a forced push since the last tested night."
    NEW_REFERENCE = "{commit:.12} is now the reference."
    NOT_COMPARED = "Tonight cannot be compared with {commit:.12}: {cause}"

    def __call__(self, **facts: object) -> "Note":
        return Note(self, facts)


@dataclass(frozen=True)
class Note:
    kind: Notice
    facts: Mapping[str, object]

    def __str__(self) -> str:
        return self.kind.value.format(**self.facts)


def as_text(notes: Iterable[Note | str]) -> tuple[str, ...]:
    """Each once, as results store them."""
    return tuple(dict.fromkeys(map(str, notes)))
