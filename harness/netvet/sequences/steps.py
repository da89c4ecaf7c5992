"""A step is one thing that a program does. Each is valid anywhere, if only by failing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar

from netvet.errors import InputError
from netvet.model.base import Params, ParamValue

#: For each parameter, the values to draw from. The first is the default, and the simplest.
Choices = dict[str, Sequence[ParamValue]]

NO_YES = (False, True)
RARELY = (False, False, False, True)
MOSTLY = (True, True, True, False)


@dataclass(frozen=True)
class Operation:
    write: Callable[..., None]
    """Takes the `World`, and each parameter by name."""
    choices: Choices


OPERATIONS: dict[str, Operation] = {}
_Write = TypeVar("_Write", bound=Callable[..., None])


def operation(**choices: Sequence[ParamValue]) -> Callable[[_Write], _Write]:
    def register(write: _Write) -> _Write:
        OPERATIONS[write.__name__] = Operation(write, choices)
        return write

    return register


@dataclass(frozen=True)
class Step:
    name: str
    params: Params = field(default_factory=dict)
    """Those that are not at their defaults."""

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.params.items())})"

    @property
    def arguments(self) -> Params:
        return {name: values[0] for name, values in OPERATIONS[self.name].choices.items()} | (
            self.params
        )

    def changed(self, **params: Any) -> "Step":
        return step(self.name, **self.params | params)


def step(name: str, /, **params: Any) -> Step:
    if name not in OPERATIONS:
        raise InputError(f"there is no step {name!r}; there are: {', '.join(OPERATIONS)}")
    choices = OPERATIONS[name].choices
    if unknown := params.keys() - choices.keys():
        raise InputError(f"the step {name} has no parameter {min(unknown)}")
    return Step(name, {k: params[k] for k in choices if k in params and params[k] != choices[k][0]})


def drawn(random: Random, name: str, /, **fixed: Any) -> Step:
    """`fixed` may name parameters that the step does not have."""
    choices = OPERATIONS[name].choices
    return step(name, **{k: fixed.get(k, random.choice(values)) for k, values in choices.items()})
