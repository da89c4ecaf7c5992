"""Results of every shape, made up for the report tests."""

from statistics import median

from netvet.model import metrics
from netvet.model.reach import DiffLine, Hunk, Place, Reach
from netvet.model.result import (
    BaseInfo,
    ClaimResult,
    Column,
    Comparison,
    Failure,
    FunctionCost,
    HostInfo,
    Interval,
    KernelInfo,
    PatchInfo,
    Result,
    SeriesInfo,
)
from netvet.model.series import Claim, Unrun
from netvet.model.trial import Sample, Trial

FLOOD = {"scenario": "tap_flood", "params": {"qdisc": "fq_codel", "threads": 1}}
COST = {"scenario": "packet_cost", "params": {"path": "tap"}}
REORDER = {"scenario": "veth_reorder", "params": {"streams": 4}}
SPLAT = "\n".join(
    ["WARNING: net/core/dev.c:4021 at tun_net_xmit+0x1c/0x90, CPU#1"]
    + [f" frame_{depth}+0x10/0x20" for depth in range(300)]
    + ["---[ end trace 0000000000000000 ]---"]
)
HOSTILE = (
    "<script>x</script> ]]> &amp; [bold]b[/red] :smile: **b** _i_ `c` [l](x) | # SKIP @all "
    "\x1b[2J\x00\x07\x9b\r\u202e\u2028\uffff\udcff\ud800 漢字\n```\nok 99 forged\n---\n# h"
)


def column(samples):
    return Column(median=median(samples) if samples else None, samples=samples)


def comparison(case, metric, base, patched, change="inconclusive", bounds=None, **fields):
    if bounds:
        low, estimate, high = bounds
        wide = Interval(low=low - (estimate - low) / 3, high=high + (high - estimate) / 3)
        fields |= {"estimate": estimate, "interval": Interval(low=low, high=high)}
        fields |= {"run_interval": wide}
    return Comparison(
        **case,
        **metric.model_dump(exclude={"name", "exact"}),
        metric=metric.name,
        base=column(base),
        patched=column(patched),
        change=change,
        **fields,
    )


def trial(case, side, outcome="passed", number=1, **fields):
    log = f"boots/{side}-{number}"
    return Trial(**case, side=side, round=number, outcome=outcome, **{"log": log, **fields})


def claim(status, message="the patched median is 0"):
    promise = Claim(scenario="tap_flood", metric="ring_loss", at_most=0.001)
    return ClaimResult(**FLOOD, claim=promise, status=status, message=message)


def series(*patches, title="Stop the tun queue on a full ring"):
    return (SeriesInfo(name="tun", title=title, version=2, patches=patches),)


def patch(subject, status="applied", **fields):
    defaults = {"author": "author@example.org", "files": ("drivers/net/tun.c",)}
    return PatchInfo(subject=subject, status=status, **defaults | fields)


def result(verdict, **fields):
    defaults = {
        "summary": "The summary of the run.",
        "method": "Paired rounds, 95% intervals.",
        "netvet": "0.1.0",
        "command": "netvet run tun --base debian:7.2.12",
        "started": "2026-05-08T15:10:48Z",
        "seconds": {"build": 312.0, "measure": 41.5},
        "accel": "tcg",
        "vm": "qemu",
        "host": HostInfo(system="Linux 6.1", arch="x86_64", cpu="A CPU", cores=2, qemu="7.2"),
        "base": BaseInfo(spec="debian:7.2.12", id="5f1c"),
        "series": series(patch("tun: wake the queue"), patch("tun: stop the queue")),
    }
    return Result(verdict=verdict, **defaults | fields)


def sweep():
    for qdisc in ("fq_codel", "sfq"):
        for usecs in (0, 100, 1000, 10000):
            params = {"qdisc": qdisc, "rules": 5000, "tx_usecs": usecs}
            case = {"scenario": "veth_latency", "params": params}
            ratio = 0.05 + usecs / 11000
            base = (21.0, 24.5, 22.1)
            patched = tuple(ratio * value for value in base)
            change = "better" if ratio < 0.5 else "inconclusive"
            bounds = (ratio * 0.8, ratio, ratio * 1.3)
            yield comparison(case, metrics.RTT_P50, base, patched, change, bounds)


def passing(**fields):
    loss, pps, cost = metrics.RING_LOSS, metrics.RECEIVED_PPS, metrics.INSTRUCTIONS_PER_PACKET
    rows = (
        comparison(FLOOD, loss, (0.61, 0.64, 0.7), (0, 0, 0), "better", (-0.7, -0.64, -0.58)),
        comparison(FLOOD, pps, (1.1e6, 1.132e6), (1.2e6, 1.1e6), "same", (0.97, 1.03, 1.07)),
        comparison(FLOOD, metrics.QDISC_DROPS, (0, 0), (81e3, 92e3), bounds=(7e4, 86500, 1e5)),
        comparison(COST, cost, (4512.0,), (4612.0,), "worse", (1.021, 1.022, 1.023), accepted=1.05),
        comparison(REORDER, metrics.THROUGHPUT, (1.9e9,), (1.7e9,), estimate=0.89),
        comparison(REORDER, metrics.KICKS_PER_PACKET, (0,), (0,)),
        *sweep(),
    )
    noted = {"facts": {"backpressure_flag": True}, "samples": (Sample(metric=loss, value=0),)}
    defaults = {
        "comparisons": rows,
        "claims": (claim("holds"),),
        "trials": tuple(
            trial(case, side, seconds=1.5, **noted)
            for case in (FLOOD, COST, REORDER)
            for side in ("base", "patched")
        ),
        "series": series(
            patch("ptr_ring: add a helper", "already applied"),
            patch("tun: stop the queue", fuzzed=("drivers/net/tun.c:1052 (1)",)),
        ),
        "kernels": {
            side: KernelInfo(release="7.2.12", build_id=digit * 40, toolchain="gcc 12.2.0")
            for side, digit in (("base", "a"), ("patched", "b"))
        },
        "left_out": ("vhost_tcp", "vhost_tx"),
        "notes": ("KVM is not available.",),
    }
    return result("pass", **defaults | fields)


def counted(path, change="worse", **functions):
    """A row of `packet_cost`, from each function's (base, patched)."""
    base, patched = (sum(side) for side in zip(*functions.values(), strict=True))
    ratio = patched / base
    return comparison(
        {"scenario": "packet_cost", "params": {"path": path}},
        metrics.INSTRUCTIONS_PER_PACKET,
        (base,),
        (patched,),
        change,
        (ratio - 0.001, ratio, ratio + 0.001),
        functions=[FunctionCost(name=n, base=b, patched=p) for n, (b, p) in functions.items()],
    )


def base_stalls():
    stall = Failure(kind="stall", blame="base", **REORDER, message="no packet for 5 s")
    trials = tuple(trial(REORDER, side, "stall") for side in ("base", "patched"))
    return passing(failures=(stall,), trials=trials)


def failing():
    fault = Failure(
        kind="kernel-fault",
        blame="series",
        patch=2,
        **FLOOD,
        message="WARNING in tun_net_xmit",
        trace=SPLAT,
        log="boots/patched-1",
    )
    false = Failure(kind="claim", blame="series", **FLOOD, message="ring_loss is 0.2")
    return passing().model_copy(
        update={
            "verdict": "fail",
            "failures": (*base_stalls().failures, fault, false),
            "claims": (claim("false", "ring_loss is 0.2"),),
            "trials": (trial(FLOOD, "base"), trial(FLOOD, "patched", "kernel-fault", trace=SPLAT)),
        }
    )


def conflict():
    failure = Failure(kind="conflict", blame="series", patch=1, message="tun.c: hunk 2 failed")
    patches = series(patch("tun: wake the queue", "conflict"), patch("tun: stop", "not tried"))
    return result("fail", accel=None, method="", failures=(failure,), series=patches)


def undecided():
    return result(
        "undecided",
        undecided=("tap_flood did not fill the ring",),
        claims=(claim("inconclusive", "no samples"),),
        comparisons=(comparison(FLOOD, metrics.RING_LOSS, (), (0.0,)),),
        trials=(trial(FLOOD, "base", "missed", message="never full"), trial(FLOOD, "patched")),
    )


def base_alone():
    rows = tuple(
        row.model_copy(update={"patched": Column(), "estimate": None, "interval": Interval()})
        for row in passing().comparisons
    )
    return result("pass", series=(), comparisons=rows, trials=(trial(FLOOD, "base"),))


def reach(*hunks, **fields):
    """With the counts that its diff implies."""
    lines = [(hunk.file, line) for hunk in hunks for line in hunk.lines]
    sides = {"added": "patched", "removed": "base"}
    not_run = [
        Place(file=file, line=line.number, function=line.function, side=sides[line.kind])
        for file, line in lines
        if line.state == "not run"
    ]
    ran = sum(line.state == "ran" for _, line in lines)
    return Reach(lines=ran + len(not_run), ran=ran, not_run=not_run, diff=hunks, **fields)


def hunk(function, start, states, file="drivers/net/tun.c", kind="added", cases=("tap_flood",)):
    lines = [
        DiffLine(
            kind=kind if state else "context",
            number=number,
            text=f"    queue->slot[{number}] = ring_peek(&tfile->tx_ring, {function});",
            state=state,
            function=function,
            cases=cases if state == "ran" else (),
        )
        for number, state in enumerate(states, start)
    ]
    return Hunk(file=file, lines=lines)


def partly_run():
    many = tuple(f"tap_flood qdisc=fq_codel threads={n}" for n in range(40))
    measured = reach(
        hunk(
            "tun_xmit", 10, [None, "ran", "ran", "not run", "not run", "ran", "not run"], cases=many
        ),
        hunk("tun_xmit", 30, ["not run", "ran"], kind="removed"),
        hunk("tun_undo", 50, ["not run", None]),
        hunk("ring_peek", 7, ["ran", "not run"], file="include/linux/ring.h"),
        accepted=(Unrun(function="tun_undo", reason="It needs a failed allocation."),),
    )
    return passing(reach=measured, caveats=("v1 was tested, v2 lacks patch 2/2",))


def hostile(text=HOSTILE):
    """`text` in every field that takes free text."""
    metric = metrics.Metric(name=text, unit=text, better="lower", tolerance=0.1)
    cases = [{"scenario": text, "params": {text: text, f"{text}2": size}} for size in (1, 2)]
    said = {"message": text, "trace": text, "log": text}
    promise = Claim(scenario=text, metric=text, at_most=1)
    unrun = (Unrun(function=text, reason=text, file=text),)
    return result(
        "fail",
        **dict.fromkeys(("summary", "method", "netvet", "command", "started"), text),
        **dict.fromkeys(("undecided", "notes", "left_out", "caveats"), (text,)),
        reach=reach(
            hunk(text, 1, ["ran", "not run"], file=text, cases=(text,) * 3),
            accepted=unrun,
            unexcused=unrun,
        ),
        seconds={text: 1},
        host=HostInfo(system=text, arch=text, cpu=text, cores=1, qemu=text),
        base=BaseInfo(spec=text, id=text, commit=text),
        kernels={text: KernelInfo(release=text, build_id=text, toolchain=text)},
        series=series(patch(text, author=text, files=(text,), fuzzed=(text,)), title=text),
        comparisons=tuple(comparison(case, metric, (1,), (2,), estimate=2) for case in cases),
        claims=(ClaimResult(**cases[0], claim=promise, status="false", message=text),),
        failures=(Failure(kind="stall", blame="series", patch=1, commit=text, **cases[0], **said),),
        trials=(trial(cases[1], "patched", "skipped", facts={text: text}, **said),),
    )


SHAPES = (passing, base_stalls, failing, conflict, undecided, base_alone, hostile)
