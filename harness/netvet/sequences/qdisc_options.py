"""Each qdisc's options, mostly in tc's words, and the bytes that the kernel takes them as."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from netvet.sequences.netlink import attribute, attributes, u32
from netvet.sequences.world import Licence

Options = dict[str, int | bytes]

#: Bytes a second. The slow one keeps a queue standing for several steps.
RATES = {"fast": 125_000_000, "slow": 200_000}
_ALWAYS, _OFTEN = 0xFFFF_FFFF, 0x4000_0000
#: A millisecond, in nanoseconds and in the scheduler's ticks.
_MS, _TICKS = 10**6, 10**6 // 64
#: The first word of a rate: its link layer, and 10 bytes of overhead.
ETHERNET, ATM = 1 << 8, 2 << 8 | 10 << 16
_KIND, _OPTIONS, _ESTIMATOR, _SIZE_TABLE = 1, 2, 5, 8


@dataclass(frozen=True)
class _Layout:
    fields: str = ""
    """Of a struct. One that is not given is a word of zeros."""
    attributes: str = ""
    """These follow it, and are numbered from 1. The one called `fields` takes it in."""


_LAYOUTS = {
    **dict.fromkeys(("pfifo", "bfifo", "pfifo_head_drop"), _Layout("limit")),
    "fq": _Layout(
        attributes="limit flow_limit quantum initial_quantum pacing defrate maxrate buckets_log "
        "refill_delay orphan_mask low_rate_threshold ce_threshold timer_slack horizon horizon_drop "
        "priomap weights offload_horizon"
    ),
    "fq_codel": _Layout(
        attributes="target limit interval ecn flows quantum ce_threshold drop_batch memory_limit "
        "ce_threshold_selector ce_threshold_mask"
    ),
    "sfq": _Layout(
        "quantum perturb limit divisor flows depth headdrop redflowlimit min max logs_and_flags "
        "probability statistics"
    ),
    "cake": _Layout(
        attributes="pad bandwidth diffserv atm flow_mode overhead rtt target autorate memlimit nat "
        "raw wash mpu ingress ack_filter split_gso fwmark"
    ),
    "tbf": _Layout(
        "linklayer mpu rate peak_linklayer peak_mpu peakrate limit buffer mtu",
        "fields rate_table peak_table rate64 peakrate64 burst minburst",
    ),
    "htb": _Layout(
        "version r2q default debug direct_packets", "class fields ctab rtab direct_qlen"
    ),
    "prio": _Layout("bands priomap"),
    "netem": _Layout(
        "delay limit loss gap duplicate jitter",
        "correlation distribution reorder corrupt loss_model rate ecn rate64 pad delay64 jitter64 "
        "slot slot_distribution seed",
    ),
    "mqprio": _Layout("classes"),
}


def _u64(value: int) -> bytes:
    return struct.pack("=Q", value)


def _bands(bands: int) -> Options:
    priomap = (min(band, bands - 1) for band in (0, 1, 1, 2, 1, 2, 2) + (1,) * 9)
    return {"bands": bands, "priomap": bytes(priomap)}


def _classes(classes: int) -> Options:
    mapping = bytes((classes, 0, 0, classes - 1) + (0,) * 14)
    return {"classes": mapping + struct.pack("=2H28x2H28x", 1, 1, 0, 1)}


def _red(flags: int) -> Options:
    limits: Options = {"redflowlimit": 30_000, "min": 2000, "max": 12_000}
    return limits | {"logs_and_flags": bytes([1, 18, 0, flags]), "probability": _OFTEN}


def _slot(shortest: int, longest: int, packets: int) -> bytes:
    return struct.pack("=2q2i2q", shortest * _MS, longest * _MS, packets, 0, 5 * _MS, _MS)


def _usual(kind: str, limit: int, rate: int) -> Options:
    slow = rate == RATES["slow"]
    usual: dict[str, Options] = {
        "bfifo": {"limit": limit * 500},
        "fq": {"limit": limit, "maxrate": rate},
        "sfq": {"limit": limit, "quantum": 1514, "statistics": bytes(24)},
        "cake": {"bandwidth": _u64(rate * slow), "memlimit": limit * 2000},
        "tbf": {"linklayer": ETHERNET, "rate": rate, "limit": limit * 500, "burst": 10_000},
        "htb": {"version": 3, "r2q": 10, "default": 1},
        "prio": _bands(3),
        "netem": {"limit": limit, "delay": (50 if slow else 1) * _TICKS, "seed": _u64(1)},
        "mqprio": _classes(2),
    }
    return usual.get(kind, {"limit": limit})


_SPREAD = struct.pack("=4h", -8192, -100, 100, 8192)
#: Each kind's less usual ways.
_VARIANTS: dict[str, list[Options]] = {
    "fq": [
        {"flow_limit": 2, "buckets_log": 4},
        {"quantum": 300, "initial_quantum": 300, "buckets_log": 11},
        {"pacing": 0, "orphan_mask": 1},
        {"maxrate": _ALWAYS, "orphan_mask": 0, "timer_slack": 0},
        {"buckets_log": 1, "refill_delay": 0, "low_rate_threshold": _ALWAYS},
        {"ce_threshold": 1000, "horizon": 20_000, "horizon_drop": b"\1"},
        {"maxrate": _ALWAYS, "horizon": 20_000, "horizon_drop": b"\0", "offload_horizon": 0},
        {"priomap": u32(3) + bytes([2, 1, 0, 1] * 4), "weights": u32(16384, 65536, 20_000)},
    ],
    "fq_codel": [
        {"ecn": 0, "drop_batch": 1, "memory_limit": 30_000},
        {"quantum": 300, "ce_threshold": 1000},
        {"flows": 4},
        {"flows": 1, "memory_limit": 10_000},
        {"ecn": 0, "target": 500, "interval": 5000},
        {"ce_threshold": 100, "ce_threshold_selector": b"\1", "ce_threshold_mask": b"\3"},
    ],
    "sfq": [
        {"depth": 4, "headdrop": 1},
        {"depth": 4, "perturb": 1},
        {"divisor": 2, "flows": 2, "perturb": 1, "depth": 30},
        {"flows": 4, "quantum": 300, "depth": 1},
        {"depth": 1, "headdrop": 1},
        _red(flags=0),
        _red(flags=1),
        _red(flags=1) | {"headdrop": 1},
    ],
    "cake": [
        {"diffserv": 3, "flow_mode": 0, "split_gso": 0},
        {"diffserv": 1, "ack_filter": 1, "fwmark": 6},
        {"diffserv": 2, "flow_mode": 5, "wash": 1, "ack_filter": 2},
        {"diffserv": 4, "flow_mode": 3, "split_gso": 1},
        {"flow_mode": 6, "overhead": 10, "atm": 1, "mpu": 96, "split_gso": 0},
        {"flow_mode": 4, "raw": 1, "atm": 2, "autorate": 1},
        {"rtt": 2000, "target": 100, "ingress": 1, "wash": 0},
    ],
    "tbf": [
        {"peak_linklayer": ETHERNET, "peakrate": 2 * RATES["fast"], "minburst": 10_000},
        {"burst": 2000},
        {"peak_linklayer": ETHERNET, "peakrate": 2 * RATES["slow"], "minburst": 1600},
        {"linklayer": ATM, "mpu": 96 << 16},
        {"rate64": _u64(1 << 33)},
    ],
    "htb": [{"default": 2}, {"default": 0}, {"default": 9, "direct_qlen": 3}],
    "prio": [_bands(2), _bands(4)],
    "netem": [
        {"gap": 3},
        {"duplicate": _ALWAYS},
        {"corrupt": u32(_ALWAYS, 0)},
        {"corrupt": u32(_OFTEN, _OFTEN), "duplicate": _OFTEN, "loss": _OFTEN},
        {"loss": _OFTEN, "ecn": 1, "correlation": u32(_OFTEN, _OFTEN, _OFTEN)},
        {"loss_model": attribute(1, u32(*[_OFTEN] * 5))},
        {"loss_model": attribute(2, u32(*[_OFTEN] * 4))},
        {"jitter": 20 * _TICKS},
        {"jitter64": _u64(10 * _MS), "delay64": _u64(30 * _MS), "distribution": _SPREAD},
        {"rate": u32(RATES["slow"], 10, 48, 5), "gap": 2, "reorder": u32(_OFTEN, 0)},
        {"rate": u32(RATES["slow"], 0, 0, 0), "jitter": 5 * _TICKS},
        {"slot": _slot(2, 10, packets=4)},
        {"slot": _slot(0, 0, packets=20), "slot_distribution": _SPREAD},
    ],
    "mqprio": [_classes(1)],
}
#: Those that any kind can be given. The table of sizes rounds up to 512 bytes.
_FOR_ANY: list[Options] = [
    {"estimator": struct.pack("=bB", -2, 2)},
    {
        "stab": attributes(
            {
                1: struct.pack("=2Bh5I", 9, 0, -1, 10, 1, 0, 1024, 2),
                2: struct.pack("=2H", 512, 1024),
            }
        )
    },
]
VARIANTS = 16
_LICENCES: dict[str, set[Licence]] = {
    **{name: {"reorder"} for name in ("gap", "jitter", "jitter64")},
    "duplicate": {"repeat"},
    "autorate": {"crawl"},
    "corrupt": {"damage", "reorder"},
}


def _ways(kind: str) -> list[Options]:
    return [*_VARIANTS.get(kind, ()), *_FOR_ANY]


def options_of(kind: str, limit: int, rate: str, variant: int) -> Options:
    """`limit` is in packets. A `variant` from 1 on is one of the kind's less usual ways."""
    ways = _ways(kind)
    return _usual(kind, limit, RATES[rate]) | (ways[(variant - 1) % len(ways)] if variant else {})


def licences(options: Options) -> set[Licence]:
    return {licence for name in options for licence in _LICENCES.get(name, ())}


def _encoded(kind: str, options: Options) -> bytes | None:
    if not (layout := _LAYOUTS.get(kind)):
        return None
    words = (options.get(name, 0) for name in layout.fields.split())
    fields = b"".join(word if isinstance(word, bytes) else u32(word) for word in words)
    names, given = layout.attributes.split(), options | {"fields": fields}
    numbered = attributes({n: given[name] for n, name in enumerate(names, 1) if name in given})
    return numbered if "fields" in names else fields + numbered


def _described(kind: str, encoded: bytes | None, options: Options) -> bytes:
    parts: dict[int, Any] = {_KIND: kind, _OPTIONS: encoded}
    parts |= {_ESTIMATOR: options.get("estimator"), _SIZE_TABLE: options.get("stab")}
    return attributes({number: part for number, part in parts.items() if part is not None})


def described(kind: str, options: Options) -> bytes:
    """What follows the header of a request."""
    return _described(kind, _encoded(kind, options), options)


def misdescribed(kind: str, value: int) -> Iterator[tuple[str, bytes]]:
    """Requests that lack the options or half of them, and those in which one option is `value`."""
    usual = _usual(kind, 20, RATES["slow"])
    whole = _encoded(kind, usual) or u32(value)
    for name, part in (("no", None), ("empty", b""), ("half of its", whole[: len(whole) // 2])):
        yield f"{name} options", _described(kind, part, {})
    way_with = {name: way for way in (*_ways(kind), usual) for name in way}
    for name, way in way_with.items():
        old = way[name]
        new = value if isinstance(old, int) else (u32(value) * len(old))[: len(old)]
        yield f"{name} {value:#x}", described(kind, usual | way | {name: new})
