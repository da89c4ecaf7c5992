"""series.yaml: a series' title, base, patches and claims."""

import difflib
import math
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from netvet.errors import InputError
from netvet.model.base import ParamValue, format_value
from netvet.model.series import Accept, Claim, Differs, Series, Sweeps, Target, Unrun
from netvet.series import assemble, folder
from netvet.series.mail import Mail
from netvet.series.schema import Mistake, MustBe, Param, Section, Text, listed, validate
from netvet.series.yamlfile import YamlFile, read_yaml

FUNCTION = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?: ?\(\))?")
#: The forms of `--base` that mean the same in every folder.
NO_RELATIVE_PATH = re.compile(r"[/~]|debian:|net(-next)?(@|$)|[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:")


def _distinct(values: list[ParamValue]) -> list[ParamValue]:
    if twice := [value for value, count in Counter(values).items() if count > 1]:
        raise Mistake(f"the value {format_value(twice[0])} is listed twice")
    return values


Bound = Annotated[float, Field(strict=True, ge=0)]
Sweep = Annotated[
    list[Param], Field(min_length=1), BeforeValidator(listed), AfterValidator(_distinct)
]
MAY_BE_BLANK = BeforeValidator(lambda value: {} if value is None else value)


class _Accept(Section):
    scenario: Text
    where: Annotated[dict[str, Param], MAY_BE_BLANK] = Field(default_factory=dict)
    metric: Text
    ratio_at_most: Bound = math.inf
    ratio_at_least: Bound = 0

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        bounds = {key: value for key, value in self if key not in Target.model_fields}
        if not bounds.keys() & self.model_fields_set:
            raise Mistake(f"this entry needs a bound: {', '.join(bounds)}")
        for low, high in (("at_least", "at_most"), ("ratio_at_least", "ratio_at_most")):
            if low in bounds and bounds[low] > bounds[high]:
                raise Mistake(f"`{low}` is above `{high}`", low)
        return self


class _Claim(_Accept):
    at_most: Bound = math.inf
    at_least: Bound = 0


Words = Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))]


class _Differs(Section):
    observation: Words
    reason: Words


class _Unrun(Section):
    function: Text
    reason: Words
    file: Annotated[Text, AfterValidator(lambda text: str(PurePosixPath(text)))] = ""

    @field_validator("function")
    @classmethod
    def _one_name(cls, text: str) -> str:
        if not (name := FUNCTION.fullmatch(text)):
            wild = set(text) & set("*?[%")
            raise MustBe("one function's name" + (", with no wildcard" if wild else ""))
        return name[1]


def _written_as(form: type[Section]) -> BeforeValidator:
    """The models themselves stay lenient, since stored results are read with them."""
    return BeforeValidator(lambda value: form.model_validate(value).model_dump(exclude_unset=True))


class Manifest(Section):
    title: Text | None = None
    base: Text | None = None
    posted: Text | None = None
    patches: tuple[Text, ...] | None = None
    claims: tuple[Annotated[Claim, _written_as(_Claim)], ...] = ()
    accepts: tuple[Annotated[Accept, _written_as(_Accept)], ...] = ()
    params: dict[str, Annotated[dict[str, Sweep], MAY_BE_BLANK]] = Field(default_factory=dict)
    unrun: tuple[Annotated[Unrun, _written_as(_Unrun)], ...] = ()
    differs: tuple[Annotated[Differs, _written_as(_Differs)], ...] = ()

    @property
    def sweeps(self) -> Sweeps:
        return self.params


def load_claims(path: Path) -> Manifest:
    """For `--claims FILE`. The patches that the file may list are not read."""
    return _read(read_yaml(path))


def load_manifest(path: Path, name: str, revision: int | None = None) -> Series:
    document = read_yaml(path)
    manifest = _read(document)
    here = path.parent
    if manifest.patches is not None:
        files = _listed_files(document, manifest.patches)
        mails, notes = folder.read_files(files, name), folder.left_out(here, files, "`patches`")
    elif (here / "series").is_file():
        files = folder.quilt_files(here)
        mails, notes = folder.read_files(files, name), folder.left_out(here, files, "`series`")
    else:
        mails, notes = folder.read_files(_files_beside(path), name), []
        assemble.check_complete(mails, name)
        _check_one_revision(mails, path)
    series = assemble.in_order(mails, name, revision=revision, notes=notes)
    return replace(
        series,
        title=manifest.title or series.title,
        base=manifest.base and _from_folder(here, manifest.base),
        posted=manifest.posted or series.posted,
        claims=manifest.claims,
        accepts=manifest.accepts,
        sweeps=manifest.sweeps,
        unrun=manifest.unrun,
        differs=manifest.differs,
    )


def _read(document: YamlFile) -> Manifest:
    if document.data is None:
        raise InputError(
            f"{document.path} is empty; its keys are {', '.join(Manifest.model_fields)}"
        )
    return validate(Manifest, document)


def _from_folder(here: Path, base: str) -> str:
    return base if NO_RELATIVE_PATH.match(base) else os.path.normpath(here.resolve() / base)


def _files_beside(path: Path) -> list[Path]:
    files = folder.patch_files(path.parent)
    for file in files:
        # Saved mail may be the series, or only the posting that it was made from.
        if not file.name.lower().removesuffix(".gz").endswith((".patch", ".diff")):
            raise InputError(f"{file} may be part of the series or not; list `patches` in {path}")
    if not files:
        raise InputError(f"{path} has no *.patch or *.diff files beside it, and no `patches` list")
    return files


def _check_one_revision(mails: list[Mail], path: Path) -> None:
    seen: dict[int, Mail] = {}
    for mail in mails:
        other = seen.setdefault(mail.subject.number, mail) if mail.subject.number else mail
        if other is not mail:
            raise InputError(
                f"{other.origin} and {mail.origin} are both patch {mail.subject.number}; "
                f"remove the stale one, or list `patches` in {path}"
            )


def _listed_files(document: YamlFile, names: tuple[str, ...]) -> list[Path]:
    here = document.path.parent
    for at, name in enumerate(names):
        if name in names[:at]:
            raise document.error(("patches", at), f"{name} is listed twice")
        if not (here / name).is_file():
            near = difflib.get_close_matches(name, [f.name for f in folder.list_files(here)], n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            raise document.error(("patches", at), f"there is no file {name} in {here}{hint}")
    return [here / name for name in names]
