"""Downloads from lore and Patchwork, with bounds on time and size."""

import json
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from requests import Response
from requests.exceptions import InvalidURL, MissingSchema

from netvet.errors import InputError, MachineError
from netvet.host import http
from netvet.series import limits

MAX_DOWNLOAD_SECONDS = 300
MAX_PAGES = 20


class NotFound(InputError):
    """The service answered, and does not have it."""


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
            raise unavailable(f"{self.url} did not answer with JSON") from error


def fetch(url: str, method: str = "GET") -> Answer:
    try:
        return http.request(method, url, lambda reply: _answer(url, reply))
    except http.Failed as error:
        if isinstance(error.__cause__, InvalidURL | MissingSchema):
            raise InputError(f"{url} is not a valid URL") from error
        raise unavailable(f"cannot fetch {url}: {error}") from error


def fetch_list(url: str) -> list[Any]:
    """A JSON array that is served in pages."""
    items: list[Any] = []
    for _ in range(MAX_PAGES):
        answer = fetch(url)
        page = answer.json()
        if not isinstance(page, list):
            raise unavailable(f"{url} did not answer with a list")
        items += page
        if not answer.next_page:
            return items
        # Behind a proxy or mirror, the link names a host other than the one that was asked.
        url = urlsplit(url)._replace(query=urlsplit(answer.next_page).query).geturl()
    raise unavailable(f"{url} goes on for more than {MAX_PAGES} pages")


def _answer(url: str, reply: Response) -> Answer:
    status = f"HTTP {reply.status_code}"
    if reply.status_code in (404, 410):
        raise NotFound(f"{url} does not exist ({status})")
    body = _download(reply)
    if reply.status_code in (401, 403) or body[:512].lstrip().startswith(b"<"):
        raise unavailable(
            f"{url} is blocked: it answered with a web page or a refusal ({status}), "
            f"probably a bot challenge"
        )
    if reply.status_code != 200:
        raise http.Failed(status)
    return Answer(reply.url, body, reply.links.get("next", {}).get("url"))


def _download(reply: Response) -> bytes:
    deadline = time.monotonic() + MAX_DOWNLOAD_SECONDS
    body = bytearray()
    for chunk in reply.iter_content(4096):
        body += chunk
        limits.check_size(len(body), reply.url)
        if time.monotonic() > deadline:
            raise http.Failed(f"it took more than {MAX_DOWNLOAD_SECONDS} s")
    return bytes(body)


def unavailable(cause: str) -> MachineError:
    instead = ". Save the series as an mbox, with a browser or b4, and give netvet that file"
    return MachineError(cause).advising(instead)
