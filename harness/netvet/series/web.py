"""HTTP, with bounds on time, size and retries."""

import email.utils
import json
import time
from dataclasses import dataclass
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit

import requests

from netvet.errors import InputError, MachineError
from netvet.series import limits

ATTEMPTS = 4
#: To connect, and between bytes.
TIMEOUTS = (10.0, 30.0)
MAX_DOWNLOAD_SECONDS = 300
MAX_RETRY_AFTER = 60
MAX_PAGES = 20
TRANSIENT = (408, 429, 500, 502, 503, 504)
INSTEAD = "Save the series as an mbox, with a browser or b4, and give netvet that file"


class NotFound(InputError):
    """The service answered, and does not have it."""


class _Transient(Exception):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


@dataclass(frozen=True)
class Answer:
    url: str
    """After redirects."""
    body: bytes
    next_page: str | None

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError) as error:
            raise MachineError(f"{self.url} did not answer with JSON. {INSTEAD}") from error


def fetch(url: str, method: str = "GET") -> Answer:
    attempt = 0
    while True:
        attempt += 1
        try:
            return _once(url, method)
        except _Transient as error:
            if attempt == ATTEMPTS:
                raise MachineError(
                    f"cannot fetch {url} after {ATTEMPTS} tries: {error}. {INSTEAD}"
                ) from error
            if error.wait is not None and error.wait > MAX_RETRY_AFTER:
                raise MachineError(
                    f"{url} gave {error} and asks for a wait of {error.wait:.0f} s. {INSTEAD}"
                ) from error
            pause(2.0 ** (attempt - 2) if error.wait is None else error.wait)


def fetch_list(url: str) -> list[Any]:
    """A JSON array that is served in pages."""
    items: list[Any] = []
    for _ in range(MAX_PAGES):
        answer = fetch(url)
        page = answer.json()
        if not isinstance(page, list):
            raise MachineError(f"{url} did not answer with a list. {INSTEAD}")
        items += page
        if not answer.next_page:
            return items
        # Behind a proxy or mirror, the link names a host other than the one that was asked.
        url = urlsplit(url)._replace(query=urlsplit(answer.next_page).query).geturl()
    raise MachineError(f"{url} goes on for more than {MAX_PAGES} pages. {INSTEAD}")


def pause(seconds: float) -> None:
    time.sleep(seconds)


def _once(url: str, method: str) -> Answer:
    # lore turns away requests' default User-Agent, and challenges any that looks like a browser's.
    headers = {"User-Agent": f"netvet/{_version()}"}
    try:
        with requests.request(method, url, headers=headers, timeout=TIMEOUTS, stream=True) as reply:
            status = f"HTTP {reply.status_code}"
            if reply.status_code in (404, 410):
                raise NotFound(f"{url} does not exist ({status})")
            if reply.status_code in TRANSIENT:
                raise _Transient(status, _retry_after(reply.headers.get("Retry-After", "")))
            body = _download(reply)
    except requests.exceptions.SSLError as error:
        raise MachineError(f"cannot fetch {url}: TLS failed: {_root_cause(error)}") from error
    except (requests.exceptions.InvalidURL, requests.exceptions.MissingSchema) as error:
        raise InputError(f"{url} is not a valid URL") from error
    except requests.Timeout as error:
        raise _Transient("it timed out") from error
    except requests.RequestException as error:
        raise _Transient(_root_cause(error)) from error

    if reply.status_code in (401, 403) or body[:512].lstrip().startswith(b"<"):
        raise MachineError(
            f"{url} is blocked: it answered with a web page or a refusal ({status}), "
            f"probably a bot challenge. {INSTEAD}"
        )
    if reply.status_code != 200:
        raise MachineError(f"cannot fetch {url}: {status}. {INSTEAD}")
    return Answer(reply.url, body, reply.links.get("next", {}).get("url"))


def _download(reply: requests.Response) -> bytes:
    deadline = time.monotonic() + MAX_DOWNLOAD_SECONDS
    body = bytearray()
    for chunk in reply.iter_content(4096):
        body += chunk
        limits.check_size(len(body), reply.url)
        if time.monotonic() > deadline:
            raise MachineError(f"{reply.url} took more than {MAX_DOWNLOAD_SECONDS} s. {INSTEAD}")
    return bytes(body)


def _retry_after(value: str) -> float | None:
    if value.strip().isdecimal():
        return float(value)
    try:
        return max(0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _version() -> str:
    try:
        return metadata.version("netvet")
    except metadata.PackageNotFoundError:
        return "0"
