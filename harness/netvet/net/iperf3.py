"""iperf3, read at the receiver. Some versions end with status 0 after a failure."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from netvet.vm.errors import MeasurementError
from netvet.vm.shell import Shell


class NothingReceived(MeasurementError):
    """The run ended before the receiver had read anything."""


@dataclass(frozen=True)
class Transfer:
    """One run, as the receiver saw it."""

    bits_per_second: float
    retransmits: int | None
    """None for UDP, and where the sender does not report them."""


def documents(output: str) -> list[Any]:
    """iperf3 may print its JSON twice, put warnings before it, and write `nan`."""
    text = re.sub(r"(?<=:)\s*-?(nan|inf)\b", " NaN", output)
    # With --bidir, older versions repeat each key for the reverse direction. The first counts.
    found, decoder = [], json.JSONDecoder(object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    at = text.find("{")
    while at >= 0:
        try:
            document, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            raise MeasurementError("iperf3's JSON is cut off", trace=output[-2000:]) from None
        found.append(document)
        at = text.find("{", end)
    if not found:
        raise MeasurementError(f"iperf3 printed no JSON: {output.strip()[-200:]}")
    return found


def parse(output: str) -> Transfer:
    """The totals in what `iperf3 --json` printed. No traffic is an error, never a rate of 0."""
    reports = documents(output)
    for report in reports:
        if "error" in report:
            raise MeasurementError(f"iperf3: {report['error']}", trace=output[-2000:])
    try:
        end = reports[0]["end"]
        if "sum_received" in end:
            rate = float(end["sum_received"]["bits_per_second"])
        else:  # UDP before 3.11, where the rate is the sender's.
            rate = end["sum"]["bits_per_second"] * (1 - end["sum"]["lost_percent"] / 100)
        retransmits = end.get("sum_sent", {}).get("retransmits")
        transfer = Transfer(rate, None if retransmits is None else int(retransmits))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise MeasurementError("iperf3's report has no totals", trace=output[-2000:]) from None
    if not math.isfinite(rate) or rate <= 0:
        raise NothingReceived("iperf3's receiver got nothing", trace=output[-2000:])
    return transfer


def tcp(
    sender: Shell,
    receiver: Shell,
    address: str,
    *,
    streams: int,
    seconds: int,
    sender_cpu: int | None = None,
    receiver_cpu: int | None = None,
) -> Transfer:
    """Send from `sender` to a server that is started in `receiver`, which has `address`.

    On a slow guest the receiver may not get its turn in that time. The transfer is then made again,
    for longer.
    """
    for shell in (sender, receiver):
        shell.run("@seed")
    transfer = partial(_tcp, sender, receiver, address, streams, sender_cpu, receiver_cpu)
    for longer in (1, 4):
        with suppress(NothingReceived):
            return transfer(seconds * longer)
    return transfer(seconds * 16)


def _tcp(
    sender: Shell,
    receiver: Shell,
    address: str,
    streams: int,
    sender_cpu: int | None,
    receiver_cpu: int | None,
    seconds: int,
) -> Transfer:
    listen = ("iperf3", "--server", "--one-off", "--forceflush", "--interval", "0")
    with receiver.start(*listen, cpu=receiver_cpu) as server:
        while "listening" not in server.read_line():
            pass
        done = sender.run(
            *("iperf3", "--json", "--client", address, "--interval", 0),
            *("--parallel", streams, "--time", seconds),
            cpu=sender_cpu,
            timeout=30 + seconds,
            check=False,
        )
        transfer = parse(done.stdout or done.stderr)
        if done.status:
            raise MeasurementError(f"iperf3 ended with status {done.status}", trace=done.stderr)
    return transfer
