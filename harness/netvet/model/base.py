"""What all stored values share."""

import re

from pydantic import BaseModel, ConfigDict

ParamValue = bool | int | float | str
Params = dict[str, ParamValue]

#: The parameter that names a part of a case, such as one case of a selftest.
PART = "case"


class Value(BaseModel):
    """Frozen, and free of NaN and infinity, which JSON cannot hold."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def format_value(value: ParamValue) -> str:
    """A parameter's value as YAML and the command line spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_value(word: str) -> ParamValue:
    if re.fullmatch(r"-?\d+", word):
        return int(word)
    if re.fullmatch(r"-?\d*\.\d+", word):
        return float(word)
    return {"true": True, "false": False}.get(word.lower(), word)


def format_params(params: Params) -> str:
    """For example `qdisc=fq_codel threads=1`."""
    return " ".join(f"{name}={format_value(value)}" for name, value in params.items())


class Case(Value):
    """One scenario with one value for each of its parameters."""

    scenario: str
    params: Params = {}

    @property
    def label(self) -> str:
        """Names the case to people, and is unique within a run."""
        return f"{self.scenario} {format_params(self.params)}".rstrip()

    def includes(self, other: "Case") -> bool:
        """Whether `other` is this case, or one of the parts that it reported."""
        own = {k: v for k, v in other.params.items() if k != PART or PART in self.params}
        return (other.scenario, own) == (self.scenario, self.params)
