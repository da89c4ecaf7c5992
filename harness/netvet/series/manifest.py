"""series.yaml: a series' title, base, patches and claims."""

import difflib
import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from netvet.errors import InputError
from netvet.model.base import ParamValue
from netvet.model.series import Accept, Claim, Series, Sweeps, Target, Unrun
from netvet.series import assemble, folder
from netvet.series.mail import Mail
from netvet.series.yamlfile import Location, YamlFile, read_yaml

KEYS = ("title", "base", "posted", "patches", "claims", "accepts", "params", "unrun")
FUNCTION = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?: ?\(\))?")
#: The forms of `--base` that mean the same in every folder.
NO_RELATIVE_PATH = re.compile(r"[/~]|debian:|net(-next)?(@|$)|[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:")
AnyTarget = TypeVar("AnyTarget", bound=Target)


@dataclass(frozen=True)
class Manifest:
    title: str | None
    base: str | None
    posted: str | None
    patches: tuple[str, ...] | None
    claims: tuple[Claim, ...]
    accepts: tuple[Accept, ...]
    sweeps: Sweeps
    unrun: tuple[Unrun, ...] = ()


def load_claims(path: Path) -> Manifest:
    """For `--claims FILE`. The patches that the file may list are not read."""
    return _Reader(read_yaml(path)).manifest()


def load_manifest(path: Path, name: str, revision: int | None = None) -> Series:
    document = read_yaml(path)
    manifest = _Reader(document).manifest()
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
    )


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


@dataclass(frozen=True)
class _Reader:
    document: YamlFile

    def manifest(self) -> Manifest:
        if self.document.data is None:
            raise InputError(f"{self.document.path} is empty; its keys are {', '.join(KEYS)}")
        top = self.mapping(self.document.data, (), KEYS)
        words = {
            key: None if top.get(key) is None else self.text(top[key], (key,))
            for key in ("title", "base", "posted")
        }
        patches = [self.text(*item) for item in self.items(top.get("patches"), ("patches",))]
        return Manifest(
            title=words["title"],
            base=words["base"],
            posted=words["posted"],
            patches=None if top.get("patches") is None else tuple(patches),
            claims=self.targets(Claim, top.get("claims"), "claims"),
            accepts=self.targets(Accept, top.get("accepts"), "accepts"),
            sweeps=self.sweeps(top.get("params")),
            unrun=tuple(self.unrun(*item) for item in self.items(top.get("unrun"), ("unrun",))),
        )

    def unrun(self, value: object, at: Location) -> Unrun:
        given = self.mapping(value, at, Unrun.model_fields)
        for key in ("function", "reason"):
            if key not in given:
                raise self.document.error(at, f"this entry of `unrun` has no `{key}`")
        words = {key: self.text(one, (*at, key)) for key, one in given.items()}
        name = FUNCTION.fullmatch(words["function"])
        if not name:
            wild = set(words["function"]) & set("*?[%")
            wanted = "one function's name" + (", with no wildcard" if wild else "")
            raise self.wrong(words["function"], (*at, "function"), wanted)
        return Unrun(
            function=name[1],
            reason=" ".join(words["reason"].split()),
            file=str(PurePosixPath(words["file"])) if "file" in words else None,
        )

    def targets(self, kind: type[AnyTarget], value: object, key: str) -> tuple[AnyTarget, ...]:
        return tuple(self.target(kind, *item) for item in self.items(value, (key,)))

    def target(self, kind: type[AnyTarget], value: object, at: Location) -> AnyTarget:
        given = self.mapping(value, at, kind.model_fields)
        noun = kind.__name__.lower()
        fields: dict[str, Any] = {}
        for key in ("scenario", "metric"):
            if key not in given:
                raise self.document.error(at, f"this {noun} has no `{key}`")
            fields[key] = self.text(given[key], (*at, key))
        where = self.mapping(given.get("where"), (*at, "where"))
        fields["where"] = {key: self.param(one, (*at, "where", key)) for key, one in where.items()}

        known = [key for key in kind.model_fields if key not in Target.model_fields]
        bounds = {key: self.bound(given[key], (*at, key)) for key in known if key in given}
        if not bounds:
            raise self.document.error(at, f"this {noun} needs a bound: {', '.join(known)}")
        for low, high in (("at_least", "at_most"), ("ratio_at_least", "ratio_at_most")):
            if bounds.get(low, 0) > bounds.get(high, math.inf):
                raise self.document.error((*at, low), f"`{low}` is above `{high}`")
        return kind(**fields, **bounds)

    def sweeps(self, value: object) -> Sweeps:
        return {
            scenario: {
                name: self.sweep(values, ("params", scenario, name))
                for name, values in self.mapping(params, ("params", scenario)).items()
            }
            for scenario, params in self.mapping(value, ("params",)).items()
        }

    def sweep(self, value: object, at: Location) -> list[ParamValue]:
        if not isinstance(value, list):
            return [self.param(value, at)]
        if not value:
            raise self.wrong(value, at, "a value or a list of values")
        values = [self.param(*item) for item in self.items(value, at)]
        if len(set(values)) < len(values):
            raise self.document.error(at, f"`{at[-1]}` lists a value twice")
        return values

    def mapping(
        self, value: object, at: Location, keys: Collection[str] | None = None
    ) -> dict[str, object]:
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise self.wrong(value, at, "a mapping of `key: value`")
        for key in value:
            if keys is not None and key not in keys:
                near = difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0.5)
                hint = f"did you mean `{near[0]}`?" if near else f"the keys are {', '.join(keys)}"
                raise self.document.error((*at, key), f"unknown key `{key}`; {hint}")
        return value

    def items(self, value: object, at: Location) -> list[tuple[object, Location]]:
        if value is None:
            return []
        if not isinstance(value, list):
            raise self.wrong(value, at, "a list, each item starting with `- `")
        return [(item, (*at, index)) for index, item in enumerate(value)]

    def text(self, value: object, at: Location) -> str:
        if not isinstance(value, str) or not value.strip():
            raise self.wrong(value, at, "text")
        return value.strip()

    def param(self, value: object, at: Location) -> ParamValue:
        if not isinstance(value, bool | int | float | str) or value in (math.inf, -math.inf):
            raise self.wrong(value, at, "one word or number")
        return value

    def bound(self, value: object, at: Location) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.wrong(value, at, "a number such as 0.05 or 1e-3")
        if not 0 <= value < math.inf:
            raise self.wrong(value, at, "a finite number, zero or more")
        return value

    def wrong(self, value: object, at: Location, wanted: str) -> InputError:
        key = next((part for part in reversed(at) if isinstance(part, str)), None)
        what = "the file" if key is None else f"`{key}`" if at[-1] == key else f"each of `{key}`"
        if value in (None, "", []):
            found = "empty"
        elif isinstance(value, list | dict):
            found = "a list" if isinstance(value, list) else "a mapping"
        else:
            written = self.document.texts.get(at, str(value))[:60]
            found = f"the text {written!r}" if isinstance(value, str) else written
        return self.document.error(at, f"{what} must be {wanted}, not {found}")
