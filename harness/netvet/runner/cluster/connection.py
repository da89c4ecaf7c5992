"""The connection to the scheduler, and one message for each way in which it can fail."""

import json
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.config
import distributed
from distributed.versions import VersionMismatchWarning

from netvet.errors import InputError, MachineError

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")


def _resolved(given: str) -> str:
    address = given.strip()
    with suppress(OSError, ValueError, LookupError, TypeError):
        address = str(json.loads(Path(given).read_bytes())["address"])
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"]) < 1 << 16:
        raise InputError(
            f"--cluster {given!r} is neither an address like tls://HOST:8786 nor a scheduler's file"
        )
    return address


def _client(address: str) -> Any:
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.client.cert"):
        raise InputError(
            f"{address} needs a certificate; set ca-file, client.cert and client.key under "
            "distributed.comm.tls in Dask's configuration"
        )
    make: Any = distributed.Client
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return make(address, name="netvet", set_as_default=False, direct_to_workers=False)
    except Exception as error:
        cause = error.__cause__ or error
        said = re.sub(r"^in <.*?>: ", "", str(cause)) or "it does not answer"
        raise MachineError(
            f"cannot reach a Dask scheduler at {address}: {said}; "
            "check the address, the TLS settings, and that it runs"
        ) from None


@dataclass
class Connection:
    address: str
    client: Any
    closed: bool = False

    @contextmanager
    def talking(self) -> Iterator[Any]:
        """Dask's client, which any thread may use."""
        try:
            if self.closed or self.client.status != "running":
                raise ConnectionError
            yield self.client
        except Exception:  # Dask has many, for each moment at which a connection can end.
            if self.closed:
                raise MachineError("the run was stopped") from None
            raise MachineError(f"lost the connection to the scheduler at {self.address}") from None

    def close(self) -> None:
        self.closed = True
        with suppress(OSError):
            self.client.close(timeout=5)


@contextmanager
def connect(given: str) -> Iterator[Connection]:
    """Leaving it stops all that this run has going on the workers."""
    address = _resolved(given)
    with ExitStack() as cleanup:
        # Dask logs, with tracebacks, the troubles that netvet reports in its own words.
        logger = logging.getLogger("distributed")
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
        cleanup.enter_context(dask.config.set(quiet))
        connection = Connection(address, _client(address))
        cleanup.callback(connection.close)
        yield connection
