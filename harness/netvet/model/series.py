"""A patch series, and what its author says of it."""

from dataclasses import dataclass, field

from pydantic import ConfigDict

from netvet.model.base import Case, Params, ParamValue, Value

#: scenario -> parameter -> the values to run in place of the scenario's own
Sweeps = dict[str, dict[str, list[ParamValue]]]


class Target(Value):
    """One metric in those cases of a scenario that have the values in `where`."""

    model_config = ConfigDict(extra="forbid")

    scenario: str
    where: Params = {}
    metric: str

    def covers(self, case: Case) -> bool:
        return case.scenario == self.scenario and all(
            name in case.params and case.params[name] == value for name, value in self.where.items()
        )


class Claim(Target):
    """What a series promises: bounds on the patched value, or on patched / base."""

    at_most: float | None = None
    at_least: float | None = None
    ratio_at_most: float | None = None
    ratio_at_least: float | None = None

    @property
    def comparative(self) -> bool:
        return self.ratio_at_most is not None or self.ratio_at_least is not None


class Accept(Target):
    """A loss that a series admits to, as a bound on patched / base."""

    ratio_at_most: float | None = None
    ratio_at_least: float | None = None


class Unrun(Value):
    """Changed code in one function that the author accepts as not run."""

    model_config = ConfigDict(extra="forbid")

    function: str
    reason: str
    file: str | None = None
    """Tells apart functions of one name."""


class Differs(Value):
    """Something that a program sees differently, and that the author means to."""

    model_config = ConfigDict(extra="forbid")

    observation: str
    reason: str


@dataclass(frozen=True)
class Envelope:
    """How a patch travels, as far as that is known."""

    submitter: str = ""
    """Who mailed it, or else who committed it."""
    recipients: tuple[str, ...] = ()
    """The addresses in To and Cc."""
    sent: bool = False
    """It has a Message-ID, so git send-email will add no more recipients."""


@dataclass(frozen=True)
class Patch:
    subject: str
    """Without its `[PATCH ...]` prefix."""
    author: str
    message: str
    """The commit message below the subject, trailers included."""
    diff: bytes
    """Ready for `git apply`."""
    files: tuple[str, ...]
    """Every path that the diff reads or writes; both names of a rename or copy."""
    envelope: Envelope = field(default=Envelope(), compare=False)


@dataclass(frozen=True)
class Series:
    name: str
    """What the user called it."""
    title: str
    patches: tuple[Patch, ...]
    version: int = 1
    base: str | None = None
    """The manifest's `base`, in the syntax of `--base`."""
    base_commit: str | None = None
    """From a `base-commit:` line."""
    tree: str | None = None
    """`net` or `net-next`, where the subject names one."""
    posted: str | None = None
    claims: tuple[Claim, ...] = ()
    accepts: tuple[Accept, ...] = ()
    sweeps: Sweeps = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Choices made while reading it, which the user should hear of."""
    remote: bool = False
    """Fetched from lore or Patchwork, so not the user's own code."""
    cover_letter: bool = False
    unrun: tuple[Unrun, ...] = ()
    caveats: tuple[str, ...] = ()
    """Choices that narrow what a verdict means, in a few words each for the verdict line."""
    differs: tuple[Differs, ...] = ()
