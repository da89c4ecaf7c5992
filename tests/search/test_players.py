"""How many guests play sequences at once, with stand-ins for the guests."""

import os
from types import SimpleNamespace

import pytest

from netvet.host import memory
from netvet.search import players
from netvet.search.players import SIDES, Pool
from netvet.sequences.transcript import Key, Transcript

KEY = Key(0, "played")


class Host:
    def __init__(self):
        self.running, self.most, self.boots = [], 0, 0

    def boot(self, kernel, logs, **how):
        self.running.append(kernel)
        self.most, self.boots = max(self.most, len(self.running)), self.boots + 1
        return SimpleNamespace(
            kernel=kernel,
            freeze=lambda: None,
            thaw=lambda: None,
            close=lambda: self.running.remove(kernel),
        )


def script(number):
    return SimpleNamespace(play=lambda guest, held: Transcript({KEY: (guest.kernel.side, number)}))


@pytest.mark.parametrize(
    ("cores", "gigabytes", "guests"),
    [(2, 64, 2), (1, 64, 2), (4, 64, 4), (64, 64, 8), (8, 6.1, 4), (8, 2.9, 1), (2, 0.5, 1)],
)
def test_no_more_guests_than_fit_play_each_sequence_on_each_kernel(
    monkeypatch, tmp_path, cores, gigabytes, guests
):
    (tmp_path / "meminfo").write_text(f"MemAvailable: {int(gigabytes * 2**20)} kB\n")
    monkeypatch.setattr(memory, "PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(cores))
    host = Host()
    monkeypatch.setattr(players, "Hypervisor", lambda *how: host)
    kernels = {side: SimpleNamespace(side=side, has=lambda option: False) for side in SIDES}
    subjects = {side: SimpleNamespace(kernel=kernels[side], watchlist=None) for side in SIDES}

    with Pool(subjects, tmp_path) as pool:
        played = [each for _, each in pool.play_each(map(script, range(100)), SIDES)]
        played.append(pool.play(script(100)))

    seen = [{side: each[side].seen[KEY] for side in each} for each in played]
    assert seen == [{side: (side, number) for side in SIDES} for number in range(101)]
    assert (host.most, host.running) == (guests, [])
    assert host.boots <= 8
