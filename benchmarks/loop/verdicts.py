"""From an edit to its verdict, beside the first release in its own environment and cache."""

import difflib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from bench import BASE, VETH, Bench, Row, call, seconds

RELEASE = "5f1ec0b"
FUNCTIONS = {"veth_xmit": VETH, "tun_net_xmit": "drivers/net/tun.c"}
#: Runs netvet on the first release's cases. Naming them with -k would earn them more rounds.
_OLD_CASES_ONLY = """
from netvet.cli.main import main
from netvet.compare import selection
usual = selection.relevant_cases
OLD = (
    *("tap_flood", "tap_reconfigure", "tap_shaping", "vhost_tcp", "vhost_tx", "vhost_xdp_drop"),
    *("veth_latency", "veth_reconfigure", "veth_reorder"),
    *(f"packet_cost path={path}" for path in ("veth", "tap", "qdisc")),
)
selection.relevant_cases = lambda *args: [
    one for one in usual(*args) if one.case.scenario in OLD or one.case.label in OLD
]
selection.relevant_areas = lambda *args: []
main()
"""


@cache
def _released(bench: Bench) -> list[str]:
    home = bench.work / "release"
    if not (home / "venv/bin/netvet").exists():
        call(["git", "clone", "-q", str(Path(__file__).parents[2]), str(home / "main")])
        call(["git", "checkout", "-q", RELEASE], cwd=home / "main")
        call([sys.executable, "-m", "venv", str(home / "venv")])
        call([str(home / "venv/bin/pip"), "install", "-q", str(home / "main")])
    return ["env", "-uPYTHONPATH", f"NETVET_CACHE={home}/cache", str(home / "venv/bin/netvet")]


def _edit(bench: Bench, function: str, *, warns: bool = False) -> str:
    """A patch that no build has seen. It changes the first line that reads the packet's length."""
    path, number = FUNCTIONS[function], 10**7 + time.time_ns() // 10**6 % 10**8
    blob = bench.tree.read(path)
    assert blob
    text = blob.data.decode()
    at = text.index("skb->len;", text.index(f"netdev_tx_t {function}("))
    new = f"skb->len + !WARN_ON(skb->len < {number});" if warns else f"min(skb->len, {number}u);"
    lines = (each.splitlines(True) for each in (text, text[:at] + new + text[at + 9 :]))
    file = bench.work / "edit.patch"
    file.write_text("".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}")))
    return str(file)


def _run(bench: Bench, out: str, netvet: list[str], *words: str, status: int = 0) -> float:
    argv = [*netvet, "run", *words, "--base", BASE, "--accel", bench.accel]
    return seconds(lambda: call([*argv, f"--out={bench.work / out}"], status=status))


def _edited(bench: Bench, out: str, netvet: list[str], function: str, *options: str) -> float:
    return _run(bench, out, netvet, _edit(bench, function), *options)


def _profile(bench: Bench, *outs: str) -> list[str]:
    """Of the last run in each folder: its stages, and the scenarios that took longest."""
    lines = []
    for out in outs:
        result = json.loads((bench.work / out / "result.json").read_text())
        spent: Counter[str] = Counter()
        for trial in result["trials"]:
            spent[trial["scenario"]] += trial["seconds"]
        stages = (f"{name} {took:.0f}" for name, took in result["seconds"].items() if took >= 1)
        longest = (f"{name} {took:.0f}" for name, took in spent.most_common(3) if took >= 1)
        rounds = max(trial["round"] for trial in result["trials"])
        lines.append(f"    {out}: {', '.join(stages)}; {rounds} rounds: {', '.join(longest)}")
    return lines


def _edits(bench: Bench, function: str) -> Iterator[Row]:
    """Both have used the base before the clock starts. That first run's memory is watched."""
    call([*_released(bench), "shell", "--base", BASE, "--accel", bench.accel, "--", "true"])
    first = bench.netvet("run", _edit(bench, function), f"--out={bench.work}/first")
    yield Row(f"{function}, peak memory in MB", _peak_mb(first), None, 3072)
    quick, default, before = bench.in_turn(
        partial(_edited, bench, "quick", ["netvet"], function, "--quick"),
        partial(_edited, bench, "netvet", ["netvet"], function),
        partial(_edited, bench, RELEASE, _released(bench), function),
    )
    work, profile = f"{function}, {{}} / {RELEASE}".format, partial(_profile, bench)
    yield Row(work("--quick"), quick, before, 0.2, profile=profile("quick"))
    yield Row(work("default"), default, before, 1, profile=profile("netvet", RELEASE))


def veth(bench: Bench) -> Iterator[Row]:
    return _edits(bench, "veth_xmit")


def tun(bench: Bench) -> Iterator[Row]:
    return _edits(bench, "tun_net_xmit")


def bundled(bench: Bench) -> Iterator[Row]:
    """Without the later cases, some of the changed lines do not run."""
    ours = partial(_run, bench, "netvet", [sys.executable, "-c", _OLD_CASES_ONLY], "--allow-unrun")
    theirs = partial(_run, bench, RELEASE, _released(bench))
    for building in (ours, theirs):
        building("-k", "packet_cost and qdisc")
    now, before = bench.in_turn(ours, theirs)
    profile = _profile(bench, "netvet", RELEASE)
    yield Row(f"The bundled series / {RELEASE}", now, before, 0.5, profile=profile)


def warning(bench: Bench) -> Iterator[Row]:
    def failing(out: str, netvet: list[str], *options: str) -> float:
        return _run(bench, out, netvet, _edit(bench, "veth_xmit", warns=True), *options, status=1)

    now, before = bench.in_turn(
        partial(failing, "netvet", ["netvet"], "--fail-fast"),
        partial(failing, RELEASE, _released(bench)),
    )
    profile = _profile(bench, "netvet", RELEASE)
    yield Row(f"A WARN, --fail-fast / {RELEASE}", now, before, 0.15, profile=profile)


def cores(bench: Bench) -> Iterator[Row]:
    """With the kernels built, and nothing of the base's recalled."""
    untimed = (_edit(bench, "veth_xmit"), "-k", "packet_cost", "--rounds=1")
    allowed = sorted(os.sched_getaffinity(0))
    on = {"two": ",".join(map(str, allowed[:2])), "one": str(allowed[0])}
    call(bench.netvet("shell", "--series", untimed[0], "--", "true"))
    two, one = bench.in_turn(
        *(partial(_run, bench, out, ["taskset", "-c", on[out], "netvet"], *untimed) for out in on)
    )
    yield Row("Untimed work, two cores / one", two, one, 0.6, profile=_profile(bench, *on))


def _peak_mb(argv: list[str]) -> float:
    """With the build, the guests and the nested guests. Two guests may have 1.5 GB each."""
    most = 0
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            most = max(most, _resident_kb(run.pid))
            time.sleep(0.5)
    if run.returncode:
        sys.exit(f"{shlex.join(argv)} ended with {run.returncode}")
    return most / 1024


def _resident_kb(pid: int) -> int:
    """Of a process and all below it. Shared pages count for each."""
    total = 0
    with suppress(OSError):
        total += sum(
            map(int, re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()))
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_resident_kb(int(child)) for child in children.read_text().split())
    return total


ALL = (veth, tun, bundled, warning, cores)
