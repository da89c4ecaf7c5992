"""Whole runs on a simulated noisy machine. As a program, prints the figures in docs/verdicts.md."""

import math
import random
import statistics
from dataclasses import dataclass

from judge.bench import ended, passed, plan_of, run
from netvet.model.metrics import OUT_OF_ORDER, RECEIVED_PPS, RING_LOSS, RTT_P50, RTT_P99
from netvet.model.series import Claim

LEVELS = {RECEIVED_PPS: 100e3, RTT_P50: 35, RTT_P99: 50, RING_LOSS: 0.4, OUT_OF_ORDER: 80}


@dataclass(frozen=True)
class Noise:
    """Each part is in natural logarithms of the slowdown."""

    jitter: float = 0.1
    skew: float = 0.12
    drift: float = 0.15
    outliers: float = 0.05
    """The share of trials that are slowed 1.5 to 2.5 times more."""


class Machine:
    """Its speed wanders from boot to boot, and other work only ever slows a trial down."""

    def __init__(self, seed, noise):
        self.random = random.Random(seed)
        self.noise = noise
        self.boot = None
        self.load = self.random.gauss(0, noise.drift)

    def slowdown(self, boot):
        draw, noise = self.random, self.noise
        if boot != self.boot:
            self.boot = boot
            self.load = 0.8 * self.load + 0.6 * draw.gauss(0, noise.drift)
        power = self.load + draw.gauss(0, noise.jitter) + noise.skew * draw.expovariate(1)
        outlier = draw.uniform(1.5, 2.5) if draw.random() < noise.outliers else 1
        return math.exp(power) * outlier

    def read(self, metric, boot, loss=1):
        factor = self.slowdown(boot) * loss
        value = LEVELS[metric] * (factor if metric.better == "lower" else 1 / factor)
        if metric is RING_LOSS:
            return min(value, 1)
        return round(value) if metric is OUT_OF_ORDER else value


def simulate(seed, rows, *, loss=1, full=True):
    """One run with five rows to a case. The first case's packet rate falls `loss` times."""
    machine = Machine(seed, Noise())

    def kernel(case, side, number):
        hurt = {RECEIVED_PPS: loss} if (case.scenario, side) == ("case0", "patched") else {}
        boot = (side, number)
        return passed(*((each, machine.read(each, boot, hurt.get(each, 1))) for each in LEVELS))

    names = [f"case{number}" for number in range(rows // len(LEVELS))]
    return run(plan_of(*names, full=full), kernel)


def alarmed(done):
    return any(row.change in ("better", "worse") for row in done.judgement.comparisons)


def detected(done):
    return done.judgement.verdict == "fail" and done.judgement.comparisons[0].change == "worse"


def simulate_claim(seed, ratio, bound):
    """A claim that `rtt_p50` falls to `bound` times the base's, when it falls to `ratio`."""
    machine = Machine(seed, Noise())

    def kernel(case, side, number):
        loss = ratio if side == "patched" else 1
        return passed((RTT_P50, machine.read(RTT_P50, (side, number), loss)))

    claim = Claim(scenario="a", metric="rtt_p50", ratio_at_most=bound)
    return run(plan_of("a", claims=(claim,)), kernel)


def simulate_stall(seed, base, patched):
    """A case that stalls in these shares of its boots."""
    draw = random.Random(seed)

    def kernel(case, side, number):
        stalls = draw.random() < (base if side == "base" else patched)
        return ended("stall", "queue stopped") if stalls else passed()

    return run(plan_of("a", full=True), kernel)


def failed(done):
    return done.judgement.verdict == "fail"


def held(done):
    return done.judgement.claims[0].status == "holds"


def _report(title, event, count, scenario, *arguments, **options):
    hits, rounds = 0, []
    for seed in range(count):
        done = scenario(seed, *arguments, **options)
        hits += event(done)
        rounds.append(done.rounds)
    median = statistics.median(rounds)
    print(f"{title:54} {hits:4} of {count:<4} {hits / count:6.1%}, median rounds {median:g}")


def main():
    for rows, count, losses in ((10, 400, (1.75, 2, 2.25, 3)), (90, 100, (2, 2.25, 3))):
        for full in (True, False):
            shape = f"{rows} rows, {'full' if full else 'one pass'}"
            _report(f"{shape}: false alarm", alarmed, count, simulate, rows, full=full)
            for loss in losses:
                title = f"{shape}: {loss}-fold loss found"
                _report(title, detected, max(count // 4, 50), simulate, rows, loss=loss, full=full)
    _report("claim of 0.25, truth 0.114: holds", held, 300, simulate_claim, 0.114, 0.25)
    _report("claim of 0.5, truth 0.5: holds", held, 300, simulate_claim, 0.5, 0.5)
    _report("claim of 0.5, truth 1: false", failed, 300, simulate_claim, 1, 0.5)
    for base, patched in ((0.5, 0.5), (0.8, 0.8), (0, 0.25), (0, 0.5), (0.1, 1), (0.5, 1)):
        title = f"stalls {base:.0%} base, {patched:.0%} patched: series blamed"
        _report(title, failed, 500, simulate_stall, base, patched)


if __name__ == "__main__":
    main()
