"""Every HTTP request that netvet makes: its name, its timeouts and its retries."""

import logging
from collections.abc import Callable
from typing import Any, Self, TypeVar

from requests import Response, Session, exceptions
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader

from netvet import __version__
from netvet.errors import MachineError

#: To connect, and between bytes.
TIMEOUTS = (10.0, 30.0)
MAX_RETRY_AFTER = 60
Read = TypeVar("Read")

# Its warning of a retry holds the URL, and a webhook's is a secret.
logging.getLogger("urllib3").setLevel(logging.ERROR)


class Failed(MachineError):
    """Its message is the cause alone, and holds no URL."""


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
            raise Failed(f"HTTP {response.status} asks for a wait of over {MAX_RETRY_AFTER} s")
        return wait


RETRY = _Retry(
    total=3,
    other=0,  # Such as a bad certificate.
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    raise_on_status=False,
)


def request(
    method: str, url: str, read: Callable[[Response], Read], retry: Retry = RETRY, **options: Any
) -> Read:
    """What `read` makes of the answer. It is called anew if the body breaks off."""
    options.setdefault("timeout", TIMEOUTS)
    gave_up = f"gave up after {len(retry.history) + (retry.total or 0) + 1} tries"
    left = None
    with Session() as session:
        # lore turns away requests' default User-Agent, and challenges any like a browser's.
        session.headers["User-Agent"] = f"netvet/{__version__}"
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            with session.request(method, url, stream=True, **options) as reply:
                if reply.status_code in retry.status_forcelist:
                    raise Failed(f"{gave_up}: HTTP {reply.status_code}")
                left = reply.raw.retries
                return read(reply)
        except exceptions.SSLError as error:
            raise Failed(f"TLS failed: {_cause(error)}") from error
        except (exceptions.ConnectionError, exceptions.ChunkedEncodingError) as error:
            if not (left and left.total):
                raise Failed(f"{gave_up}: {_cause(error)}") from error
        except (exceptions.RequestException, ValueError) as error:
            raise Failed(_cause(error)) from error
    # urllib3's own retries end with the headers.
    retry = left.increment(method, url)
    retry.sleep()
    return request(method, url, read, retry, **options)


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or type(error).__name__
