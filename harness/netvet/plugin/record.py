"""The `record` fixture: how a scenario reports what it measured and what it reached."""

import math

from netvet.model.base import Params, ParamValue
from netvet.model.metrics import Metric
from netvet.model.profile import Cost
from netvet.model.trial import Outcome, Sample, Side
from netvet.vm.errors import ConditionMissed, MeasurementError


class Record:
    def __init__(self, side: Side) -> None:
        self._side = side
        self.samples: list[Sample] = []
        self.facts: Params = {}
        self.parts: dict[str, tuple[Outcome, str]] = {}

    def __call__(self, metric: Metric, value: float | None) -> None:
        """One value for each metric: a boot is the unit of repetition."""
        if value is None or not math.isfinite(value) or value < 0:
            raise MeasurementError(f"{metric.name} came out as {value}")
        if any(sample.metric.name == metric.name for sample in self.samples):
            raise MeasurementError(f"{metric.name} was recorded twice in one trial")
        profile = value.profile if isinstance(value, Cost) else None
        self.samples.append(Sample(metric=metric, value=float(value), profile=profile))

    def fact(self, name: str, value: ParamValue) -> None:
        """Something about the set-up that the report should show."""
        self.facts[name] = value

    def part(self, name: str, outcome: Outcome, output: str = "") -> None:
        """The result of one of many checks, to be compared between the kernels on its own."""
        if name in self.parts:
            raise MeasurementError(f"the part {name} was recorded twice in one trial")
        self.parts[name] = outcome, output

    def reached(self, condition: object, what: str, *, base_only: bool = False) -> None:
        """Prove that the experiment happened. `base_only` is for what a series may remove."""
        if not condition and (self._side == "base" or not base_only):
            raise ConditionMissed(f"could not show that {what}")
