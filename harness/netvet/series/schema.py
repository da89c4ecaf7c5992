"""Checks a YAML file against a pydantic model, and words the first mistake for its author."""

import difflib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import StringConstraints, ValidationError, WrapValidator, model_validator

from netvet.model.base import ParamValue, Value
from netvet.series.yamlfile import YamlFile

Model = TypeVar("Model", bound="Section")

#: By pydantic's type of error, where its own words are Python's and not YAML's.
_WANTED = {
    **dict.fromkeys(("string_type", "string_too_short", "path_type"), "text"),
    **dict.fromkeys(("dict_type", "model_type"), "a mapping of `key: value`"),
    "tuple_type": "a list, each item starting with `- `",
    "too_short": "a value or a list of values",
    "float_type": "a number such as 0.05 or 1e-3",
}


class Mistake(ValueError):
    """A whole sentence, and the key below the validated value whose line it belongs to."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class MustBe(ValueError):
    """What the value should have been."""


class Section(Value):
    """A mapping with fixed keys."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in (keys := cls.model_fields):
                near = difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0.5)
                hint = f"did you mean `{near[0]}`?" if near else f"the keys are {', '.join(keys)}"
                raise Mistake(f"unknown key `{repr(key)[1:-1]}`; {hint}", key)
        return given


def described(wanted: str) -> WrapValidator:
    """For a union or a pattern, whose own errors would mean nothing to a user."""

    def check(value: object, handler: Callable[[object], object]) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise MustBe(wanted) from None

    return WrapValidator(check)


def listed(value: object) -> object:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Param = Annotated[ParamValue, described("one word or number")]


def validate(
    model: type[Model], document: YamlFile, tidy: Callable[[str, object], object] = lambda _, v: v
) -> Model:
    """A top-level key with no value counts as left out. The other values go through `tidy`."""
    data = {} if document.data is None else document.data
    if isinstance(data, dict):
        blank = [key for key in model.model_fields if data.get(key) is None]
        data = {key: tidy(key, value) for key, value in data.items() if key not in blank}
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
    at, cause = first["loc"], first.get("ctx", {}).get("error")
    if isinstance(cause, Mistake):
        raise document.error((*at, *cause.keys), str(cause))
    if first["type"] == "missing":
        raise document.error(at, f"this entry of `{at[0]}` has no `{at[-1]}`")
    key = next((f"`{part}`" for part in reversed(at) if isinstance(part, str)), "the file")
    each = "each of " if at and isinstance(at[-1], int) and at in document.lines else ""
    raise document.error(at, f"{each}{key} {mismatch(first, document.texts.get(at))}")


def mismatch(error: Mapping[str, Any], written: str | None = None) -> str:
    """`must be ..., not ...`, from one of pydantic's errors and the value as it was written."""
    own = error["msg"].removeprefix("Input should be ").partition(", unable")[0]
    wanted = error.get("ctx", {}).get("error") or _WANTED.get(error["type"], own)
    if (value := error["input"]) in (None, "", []):
        found = "empty"
    elif isinstance(value, list | dict):
        found = "a list" if isinstance(value, list) else "a mapping"
    else:
        found = (written or str(value))[:60]
        found = f"the text {found!r}" if isinstance(value, str) else found
    return f"must be {wanted}, not {found}"
