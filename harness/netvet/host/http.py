"""Every HTTP request that netvet makes: its name, its timeouts and its retries."""

import logging
from collections.abc import Callable
from typing import Any, Self, TypeVar

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader

from netvet import __version__
from netvet.errors import MachineError

ATTEMPTS = 4
#: To connect, and between bytes.
TIMEOUTS = (10.0, 30.0)
MAX_RETRY_AFTER = 60
TRANSIENT = (408, 429, 500, 502, 503, 504)
BROKEN = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)
Read = TypeVar("Read")

# Its warning of a retry holds the URL, and a webhook's is a secret.
logging.getLogger("urllib3").setLevel(logging.ERROR)


class LongWait(MachineError):
    """The service asks for more patience than netvet has. The message holds no URL."""


class _Retry(Retry):
    def increment(self, *args: Any, **kwargs: Any) -> Self:
        left = super().increment(*args, **kwargs)
        if refusal := kwargs.get("response"):
            refusal.close()  # Or its body would be read to the end, however long that takes.
        return left

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            wait = super().get_retry_after(response)
        except InvalidHeader:
            return None
        if wait and wait > MAX_RETRY_AFTER:
            raise LongWait(f"HTTP {response.status} asks for a wait of over {MAX_RETRY_AFTER} s")
        return wait


RETRY = _Retry(
    total=ATTEMPTS - 1,
    other=0,  # Such as a bad certificate.
    allowed_methods=None,
    status_forcelist=TRANSIENT,
    backoff_factor=0.5,
    raise_on_status=False,
)


def request(
    method: str,
    url: str,
    read: Callable[[requests.Response], Read],
    retry: Retry = RETRY,
    **options: Any,
) -> Read:
    """What `read` makes of the answer. It is called anew if the body breaks off."""
    options.setdefault("timeout", TIMEOUTS)
    with requests.Session() as session:
        # lore turns away requests' default User-Agent, and challenges any like a browser's.
        session.headers["User-Agent"] = f"netvet/{__version__}"
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        with session.request(method, url, stream=True, **options) as reply:
            try:
                return read(reply)
            except BROKEN:
                # urllib3's own retries end with the headers.
                if not (left := reply.raw.retries) or not left.total:
                    raise
    retry = left.increment(method, url)
    retry.sleep()
    return request(method, url, read, retry, **options)
