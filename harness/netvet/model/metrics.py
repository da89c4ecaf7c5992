"""Metrics, and how a change in each is judged."""

from typing import Literal

from netvet.model.base import Value


class Metric(Value):
    """Something that a scenario measures. Values are never negative."""

    name: str
    unit: str
    better: Literal["lower", "higher"]
    scale: Literal["ratio", "difference"] = "ratio"
    """Whether the kernels are compared by patched / base or by patched - base."""
    tolerance: float | None = None
    """A change within it does not matter: a share of the base's value on the ratio scale, in
    `unit` otherwise. With None the metric is shown, and judged only by claims."""
    exact: bool = False
    """Counted, not timed: it repeats to a small part of its tolerance."""
    advisory: bool = False
    """It comes from a model. Its rows can read `worse`, but only a claim fails a series for it."""


INSTRUCTIONS_PER_PACKET = Metric(
    name="instructions_per_packet", unit="instructions", better="lower", tolerance=0.01, exact=True
)
LINE_TRANSFERS_PER_PACKET = Metric(
    name="line_transfers_per_packet",
    unit="transfers",
    better="lower",
    scale="difference",
    tolerance=0.8,
    exact=True,
    advisory=True,
)
RECEIVED_PPS = Metric(name="received_pps", unit="pps", better="higher", tolerance=0.1)
THROUGHPUT = Metric(name="throughput", unit="bit/s", better="higher", tolerance=0.1)
RTT_P50 = Metric(name="rtt_p50", unit="ms", better="lower", tolerance=0.2)
RTT_P99 = Metric(name="rtt_p99", unit="ms", better="lower", tolerance=0.2)
RTT_MAX = Metric(name="rtt_max", unit="ms", better="lower")
KICKS_PER_PACKET = Metric(name="kicks_per_packet", unit="kicks", better="lower", tolerance=0.2)
RING_LOSS = Metric(
    name="ring_loss", unit="share", better="lower", scale="difference", tolerance=0.01
)
PING_LOSS = Metric(
    name="ping_loss", unit="share", better="lower", scale="difference", tolerance=0.01
)
OUT_OF_ORDER = Metric(
    name="out_of_order", unit="segments", better="lower", scale="difference", tolerance=10
)
QDISC_DROPS = Metric(name="qdisc_drops", unit="packets", better="lower", scale="difference")
RETRANSMITS = Metric(name="retransmits", unit="segments", better="lower", scale="difference")
