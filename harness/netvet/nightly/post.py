"""Telling Patchwork and a webhook. No message here may hold a token or the webhook's URL."""

import html
import os
from dataclasses import dataclass, field

import requests

from netvet.errors import InputError, MachineError, NetvetError
from netvet.host import http
from netvet.model.night import Carried, Night
from netvet.nightly.history.store import night_path
from netvet.nightly.settings import Settings
from netvet.nightly.wording import series_state
from netvet.report.text import one_line
from netvet.series import patchwork

_STATES = {"holds": "success", "upstream": "success", "fails": "fail", "conflicts": "warning"}
_RETRY = http.RETRY.new(total=2, backoff_factor=3)


@dataclass(frozen=True)
class Secrets:
    patchwork_token: str = field(repr=False)
    webhook_url: str = field(repr=False)
    webhook_token: str = field(repr=False)


def take_secrets(settings: Settings) -> Secrets:
    """Out of the environment, so that no child process or guest inherits them."""
    names = ("NETVET_PATCHWORK_TOKEN", "NETVET_WEBHOOK_URL", "NETVET_WEBHOOK_TOKEN")
    values = [os.environ.pop(name, "").strip() for name in names]
    for name, value in zip(names, values, strict=True):
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"{name} must be one line of ASCII")
    secrets = Secrets(*values)
    if settings.patchwork and not secrets.patchwork_token:
        raise InputError("Patchwork checks need a token in NETVET_PATCHWORK_TOKEN")
    if settings.patchwork and not any(map(_address, settings.series)):
        raise InputError(
            f"checks go to series from {patchwork.service_root()}, and none is carried; "
            "add one as patchwork:ID"
        )
    if settings.webhook and not secrets.webhook_url.startswith(("http://", "https://")):
        raise InputError("the webhook needs its http or https URL in NETVET_WEBHOOK_URL")
    return secrets


def post_night(night: Night, settings: Settings, secrets: Secrets) -> list[str]:
    """Returns what could not be delivered."""
    problems = []
    for series in night.series if settings.patchwork else ():
        try:
            _post_checks(series, night, settings, secrets.patchwork_token)
        except NetvetError as error:
            problems.append(f"Patchwork got no check for {series.name}: {error.cause}")
    if settings.webhook:
        link = settings.link(f"{night_path(night.number)}/report.html")
        text = f"{night.tree}, night {night.number}: {night.verdict}. {night.summary}"
        body = {
            # In a chat, a commit's subject must not become a link or call everyone.
            "text": html.escape(one_line(text), quote=False) + (f" {link}" if link else ""),
            "url": link,
            "night": night.model_dump(exclude={"cells", "points"}),
        }
        try:
            token = secrets.webhook_token
            _post(secrets.webhook_url, body, token and f"Bearer {token}")
        except MachineError as error:
            problems.append(f"The webhook was not delivered: {error}")
    return problems


def _address(name: str) -> patchwork.Address | None:
    """The token goes to the configured Patchwork, never to one that a series' URL names."""
    if name.lower().startswith("patchwork:"):
        return patchwork.parse_id(name)
    address = patchwork.parse_url(name) if name.startswith(("http://", "https://")) else None
    return address if address and address.root == patchwork.service_root() else None


def _post_checks(series: Carried, night: Night, settings: Settings, token: str) -> None:
    if not (address := _address(series.name)):
        return
    report = f"{night_path(night.number)}/{series.folder}".rstrip("/") + "/report.html"
    check = {
        "state": _STATES.get(series.status, "warning"),
        "context": settings.name,
        "target_url": settings.link(report),
        "description": one_line(f"{series_state(series)} on {night.commit[:12]}: {series.message}"),
    }
    body = {key: value for key, value in check.items() if value}
    for number in patchwork.patch_numbers(address, series.name):
        _post(f"{address.root}/{patchwork.API}/patches/{number}/checks/", body, f"Token {token}")


def _post(url: str, body: object, authorization: str) -> None:
    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As a header of the call, the user's .netrc would replace it."""
        request.headers["Authorization"] = authorization
        return request

    options = {"json": body, "auth": authorize if authorization else None, "allow_redirects": False}
    status = http.request("POST", url, lambda reply: reply.status_code, _RETRY, **options)
    if not 200 <= status < 300:
        hint = "; check the token and its rights" if status in (401, 403) else ""
        raise MachineError(f"HTTP {status}{hint}")
