"""Histories of made-up nights, as large as real ones."""

import json
import random
from datetime import UTC, datetime, timedelta

from netvet.host.result_names import NIGHT_FILE
from netvet.model.base import Case
from netvet.model.night import Cell, Finding, Night, Point
from netvet.nightly.history.store import Store

SCENARIOS = [
    "packet_cost",
    "tap_flood",
    "tap_reconfigure",
    "tap_shaping",
    "veth_latency",
    "veth_reconfigure",
    "veth_reorder",
    "vhost_tcp",
    "vhost_tx",
    "vhost_xdp_drop",
]
CASES = [Case(scenario=name, params={"threads": n}) for name in SCENARIOS for n in (1, 2, 4)]
METRICS = (("received_pps", "pps", "higher", 90_000), ("rtt_p50", "ms", "lower", 3))


def made_up_night(number):
    """The first case is flaky in every fourth night. The second is slow from night 5 to 7."""
    dice = random.Random(number)
    commit = f"{dice.getrandbits(160):040x}"
    status = {5: "new", 6: "known", 7: "known", 8: "recovered"}.get(number)
    slow = {"kind": "regression", "cases": CASES[1:2], "metric": "rtt_p50", "since": 5}
    findings = [Finding(**slow, status=status, message="slower", bad=commit)] if status else []
    cells = [Cell(**dict(case), status="pass", passed=3) for case in CASES]
    cells[1] = Cell(**dict(CASES[1]), status=status or "pass", passed=3)
    if number % 4 == 0:
        cells[0] = Cell(**dict(CASES[0]), status="known", passed=2, failed=1)
    points = [
        Point(
            **dict(case),
            metric=metric,
            unit=unit,
            better=better,
            previous=level,
            value=level * dice.uniform(0.95, 1.05),
        )
        for case in CASES
        for metric, unit, better, level in METRICS
    ]
    started = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)).isoformat()
    return Night(
        number=number,
        started=started,
        ended=started,
        tree="net-next",
        branch="main",
        commit=commit,
        settings="",
        tested=True,
        previous=None,
        reference=None,
        verdict="fail" if status == "new" else "pass",
        summary="A made-up night.",
        findings=findings,
        cells=cells,
        points=points,
    )


def fill(folder, count, progress):
    store = Store(folder, progress, create=True)
    for number in range(1, count + 1):
        (store.folder(number) / "logs").mkdir(parents=True)
        (store.folder(number) / "report.html").touch()
        record = json.dumps(made_up_night(number).model_dump())
        (store.folder(number) / NIGHT_FILE).write_text(record)
    return store
