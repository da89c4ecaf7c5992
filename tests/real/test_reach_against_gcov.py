"""Reach beside gcov, which counts in a build of its own, on the posted tun series."""

import json
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from netvet.compare.source import KernelSource
from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.apply import apply_patches
from netvet.kernel.build import Builder
from netvet.kernel.buildtree import BuildTree
from netvet.kernel.config import load_config
from netvet.kernel.outline import JUMPS, outline
from netvet.kernel.tree import Blob
from netvet.plugin.guests import Guests, KernelUnderTest
from netvet.reach.tally import tally
from netvet.reach.tracking import track
from netvet.runner.collect import collect
from netvet.runner.suite import Suite
from netvet.runner.trials import run_cases
from netvet.series.load import load_series
from netvet.vm.boot import Hypervisor
from netvet.vm.errors import GuestError

pytestmark = [pytest.mark.kernel, pytest.mark.extended]
COUNTED = ("drivers/net/tun", "drivers/vhost/net")
CASES = "(tap or vhost) and not sequences"
#: The sender stops the queue just as the reader makes room, and wakes it again itself.
RACES = {("tun_net_xmit", "netif_tx_wake_queue(queue);")}
EMULATOR = Hypervisor("qemu", "tcg")


def one_round(guests, out):
    cases = [one.case for one in collect(Suite(), CASES) if one.named]
    return run_cases(Suite(), cases, guests, round=1, out=out, announce=lambda case: None)


class Counting(Guests):
    """Fetches gcov's counters after each case, as the next may get another guest."""

    def __init__(self, kernel, objects, folder):
        super().__init__(EMULATOR, KernelUnderTest("patched", kernel, kernel), folder / "logs")
        self._objects, self._folder = objects, folder
        self.counts = {}

    def settle(self, error, *, keep_nested):
        guest = self._guest
        # Before a failure ends the guest, and also once the nested guest has gone.
        if not error:
            error = super().settle(error, keep_nested=keep_nested)
        with suppress(GuestError):
            guest.run("mount", "-t", "debugfs", "none", "/sys/kernel/debug", check=False)
            for stem in COUNTED:
                data = guest.read_bytes(f"/sys/kernel/debug/gcov{self._objects}/{stem}.gcda")
                self._add(data, self._objects / f"{stem}.gcno")
        return super().settle(error, keep_nested=keep_nested) if error else None

    def _add(self, data, notes):
        (self._folder / "unit.gcda").write_bytes(data)
        shutil.copy(notes, self._folder / "unit.gcno")
        argv = ["gcov", "--json-format", "--stdout", "unit.gcda"]
        said = subprocess.run(argv, cwd=self._folder, capture_output=True, check=True).stdout
        for file in json.loads(said)["files"]:
            for line in file["lines"]:
                place = file["file"].removeprefix("../"), line["line_number"]
                self.counts[place] = self.counts.get(place, False) or line["count"] > 0


def by_gcov(linux, overlay, folder):
    """(file, line) -> whether it ran."""
    # New to the cache, as gcov needs the notes that only a build leaves.
    extra = {"Documentation/unique": Blob(str(time.time_ns()).encode())}
    for stem in COUNTED:
        parent, _, name = stem.rpartition("/")
        rules = linux.read(f"{parent}/Makefile").data + f"GCOV_PROFILE_{name}.o := y\n".encode()
        extra[f"{parent}/Makefile"] = Blob(rules)
    config = replace(load_config(host_arch()), user={"CONFIG_GCOV_KERNEL": "y"})
    kernel = Builder(linux, config, host_arch(), Progress()).patched(overlay | extra)
    try:
        [notes] = BuildTree(linux).source.glob(f".obj-*/{COUNTED[0]}.gcno")
        guests = Counting(kernel, notes.parents[2], folder)
        one_round(guests, folder)
    finally:
        shutil.rmtree(kernel.folder)
    return guests.counts


def states(tracking, trials):
    """(file, line) -> the line, for each added one."""
    diff = tally(tracking, trials, required=False).reach.diff
    return {(h.file, line.number): line for h in diff for line in h.lines if line.kind == "added"}


def explanation(line, counted, source):
    """Why the two may differ. `counted` is whether gcov saw it run, or None if it has no count."""
    definition = source.definition_at(line.number)
    statements = definition.statements if definition else ()
    doing = [s for s in statements if line.number in s.lines and s.kind in ("plain", "guard")]
    if line.state and counted is not None:
        return "it depends on a race" if (line.function, line.text.strip()) in RACES else None
    if not doing:
        return "a function's head, a brace or a declaration" if counted is not None else "a type"
    if doing[0].tokens[0].text in JUMPS:
        return "a jump that one of the two builds has no instruction for"
    if counted is None and doing[0].lines.start < line.number:
        return "gcov counts the statement on its first line"
    return None


def test_reach_agrees_with_gcov(linux, builder, kernel, shared, tmp_path):
    patches = load_series(str(shared / "series/tun-backpressure-v11.mbox")).patches
    overlay = apply_patches(linux, patches).overlay
    base, patched = KernelSource(linux, builder), KernelSource(linux, builder, overlay)
    kernels = {"base": kernel, "patched": patched.kernel}
    series = track(kernels, {"base": base.read, "patched": patched.read}, list(overlay))
    # As if every line of the two files were new.
    files = [f"{stem}.c" for stem in COUNTED]
    whole = track(kernels, {"base": lambda _: None, "patched": patched.read}, files)
    addresses = {at for each in (series, whole) for at in each.watchlists["patched"].addresses}
    watchlist = replace(series.watchlists["patched"], addresses=tuple(sorted(addresses)))
    subject = KernelUnderTest("patched", patched.kernel, kernel, watchlist)
    trials = one_round(Guests(EMULATOR, subject, tmp_path / "reach"), tmp_path)
    gcov = by_gcov(linux, overlay, tmp_path)

    def agrees(place, line):
        return gcov.get(place) == {"ran": True, "not run": False}.get(line.state)

    sources = {path: outline(blob.data.decode()) for path, blob in overlay.items()}
    lines = states(series, trials)
    reasons = {
        place: explanation(line, gcov.get(place), sources[place[0]])
        for place, line in lines.items()
        if not agrees(place, line)
    }
    print(Counter(reasons.values()))
    assert [(place, lines[place].text) for place, why in reasons.items() if not why] == []
    for title, found, least in (("series", lines, 60), ("files", states(whole, trials), 2000)):
        both = {place: line for place, line in found.items() if line.state and place in gcov}
        differing = Counter(line.state for place, line in both.items() if not agrees(place, line))
        print(f"{title}: both count {len(both)} lines, and differ where reach says {differing}")
        assert len(both) >= least
        assert differing.total() <= 0.04 * len(both)
