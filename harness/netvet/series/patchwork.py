"""A series from Patchwork's REST API.

Addresses are built from the service's root, never taken from its answers, which name the public
host even when a mirror served them.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from pydantic import BaseModel, ValidationError

from netvet.errors import InputError, MachineError
from netvet.model.series import Series
from netvet.series import assemble, downloads, limits, web
from netvet.series.mail import read_mails
from netvet.series.subject import parse_subject

DEFAULT_ROOT = "https://patchwork.kernel.org"
API = "api/1.2"
BY_NUMBER = re.compile(r"(.*?)(?:/api(?:/[\d.]+)?)?/(series|patch|cover)(?:es|s)?/(\d{1,12})(/.*)?")
BY_MESSAGE_ID = re.compile(r"(.*?)/project/([^/]+)/(patch|cover)/([^/]+)(/.*)?")
LISTING = re.compile(r"(.*?)/project/[^/]+/list/?")
COLLECTIONS = {"series": "series", "patch": "patches", "cover": "covers"}


@dataclass(frozen=True)
class Address:
    root: str
    kind: str
    """`series`, `patch` or `cover`."""
    key: str
    """Its number, or with `project` its Message-ID."""
    project: str | None = None


class _Entry(BaseModel):
    id: int
    name: str
    msgid: str


class _Listing(BaseModel):
    id: int
    version: int
    total: int
    received_all: bool
    cover_letter: _Entry | None = None
    patches: list[_Entry]


class _Reference(BaseModel):
    id: int


class _Member(BaseModel):
    series: list[_Reference]


def service_root() -> str:
    return (os.environ.get("NETVET_PATCHWORK_URL") or DEFAULT_ROOT).rstrip("/")


def parse_id(spec: str) -> Address:
    number = spec.partition(":")[2].strip()
    if not re.fullmatch(r"[0-9]{1,12}", number):
        raise InputError(f"{spec}: `patchwork:` takes the number of a series, as in `?series=123`")
    return Address(service_root(), "series", number)


def parse_url(url: str) -> Address | None:
    parts = urlsplit(url)

    def root(prefix: str) -> str:
        if parts.hostname == urlsplit(DEFAULT_ROOT).hostname:
            return service_root()
        return f"{parts.scheme}://{parts.netloc}{prefix}"

    if found := BY_MESSAGE_ID.fullmatch(parts.path):
        return Address(root(found[1]), found[3], unquote(found[4]), found[2])
    if found := BY_NUMBER.fullmatch(parts.path):
        return Address(root(found[1]), found[2], found[3])
    number = parse_qs(parts.query).get("series", [""])[0]
    if (found := LISTING.fullmatch(parts.path)) and number.isdecimal():
        return Address(root(found[1]), "series", number)
    return None


def load(address: Address, name: str, revision: int | None) -> Series:
    series = downloads.cached(
        repr(address), lambda: _download(address, name), lambda data: _parse(data, name)
    )
    assemble.check_revision(name, revision, [series.version])
    if address.kind == "patch" and len(series.patches) > 1:
        note = f"the link names one patch; took its whole series of {len(series.patches)}"
        return replace(series, notes=(note, *series.notes))
    return series


def patch_numbers(address: Address, name: str) -> list[int]:
    return [entry.id for entry in _listing(address, name).patches]


def _listing(address: Address, name: str) -> _Listing:
    try:
        number = _series_number(address, name)
        answer = web.fetch(f"{address.root}/{API}/series/{number}/")
        return _Listing.model_validate(answer.json())
    except web.NotFound as error:
        raise InputError(f"{address.root} has no {address.kind} {address.key}") from error
    except ValidationError as error:
        raise MachineError(f"{address.root} does not answer as Patchwork does") from error


def _download(address: Address, name: str) -> bytes:
    """The listing on one line, and then an mbox."""
    listing = _listing(address, name)
    _check_complete(listing, name)

    parts = [listing.model_dump_json().encode()]
    # The series' mbox leaves out the cover letter, which is where `base-commit:` usually is.
    if listing.cover_letter:
        with suppress(web.NotFound):
            parts.append(web.fetch(f"{address.root}/cover/{listing.cover_letter.id}/mbox/").body)
    parts.append(web.fetch(f"{address.root}/series/{listing.id}/mbox/").body)
    limits.check_size(sum(map(len, parts)), name)
    return b"\n".join(parts)


def _series_number(address: Address, name: str) -> int:
    if address.kind == "series":
        return int(address.key)
    collection = f"{address.root}/{API}/{COLLECTIONS[address.kind]}/"
    if address.project:
        query = urlencode({"project": address.project, "msgid": address.key}, errors="replace")
        found = web.fetch_list(f"{collection}?{query}")
    else:
        found = [web.fetch(f"{collection}{address.key}/").json()]
    if not found:
        raise web.NotFound(name)
    numbers = {series.id for one in found for series in _Member.model_validate(one).series}
    if len(numbers) != 1:
        choices = " or ".join(f"patchwork:{number}" for number in sorted(numbers))
        hint = f"give {choices}" if numbers else "give its Message-ID to fetch it from lore"
        raise InputError(f"{name} is in {len(numbers)} series; {hint}")
    return numbers.pop()


def _position(entry: _Entry) -> int:
    return parse_subject(entry.name).number or 1


def _check_complete(listing: _Listing, name: str) -> None:
    """Patchwork serves a series before it is whole, and `received_all` only counts mails."""
    numbers = {_position(entry) for entry in listing.patches}
    expected = range(1, min(listing.total, limits.MAX_MESSAGES) + 1)
    missing = [f"{number}/{listing.total}" for number in expected if number not in numbers]
    if missing or not listing.received_all:
        lacks = f"patch {', '.join(missing[:10])}" if missing else "some of its patches"
        raise InputError(f"{name}: the series is incomplete: Patchwork is missing {lacks}")
    if len(numbers) < len(listing.patches):
        raise InputError(f"{name}: Patchwork has two patches with one number in this series")


def _parse(data: bytes, name: str) -> Series:
    first, _, mbox = data.partition(b"\n")
    listing = _Listing.model_validate_json(first)
    by_id = {mail.message_id: mail for mail in read_mails(mbox, name)}
    mails, notes = [], []
    if listing.cover_letter:
        if cover := by_id.get(listing.cover_letter.msgid.strip("<>")):
            mails.append(replace(cover, subject=replace(cover.subject, number=0)))
        else:
            notes.append("Patchwork did not serve the cover letter, which may name the base commit")
    for entry in sorted(listing.patches, key=_position):
        if entry.msgid.strip("<>") not in by_id:
            raise web.unavailable(f'{name}: Patchwork\'s mbox lacks "{entry.name}"')
        mails.append(by_id[entry.msgid.strip("<>")])
    return replace(assemble.in_order(mails, name, notes=notes), version=listing.version)
