"""The guests that sequences are played in: one for each kernel, side by side."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from netvet.model.footprint import Footprint, Watchlist
from netvet.model.kernel import Kernel
from netvet.model.trial import Side
from netvet.sequences.play import Script
from netvet.sequences.transcript import Transcript
from netvet.vm.boot import Hypervisor
from netvet.vm.guest import Guest
from netvet.vm.probe import Probe

SIDES: tuple[Side, ...] = ("base", "patched")
#: The slowest clock is eight times the fastest.
_CLOCKS = 4


class Players(Protocol):
    def play(self, script: Script, sides: Iterable[Side] = SIDES) -> dict[Side, Transcript]: ...

    def vary(self) -> None:
        """What follows runs in new boots, with other random numbers and another clock rate."""


class Player:
    def __init__(self, kernel: Kernel, watchlist: Watchlist | None, logs: Path) -> None:
        self._kernel, self._logs = kernel, logs
        self._probe = Probe(watchlist) if watchlist else None
        self._guest: Guest | None = None
        self.clock_shift = 0
        self.at_boot: set[int] = set()

    def play(self, script: Script) -> Transcript:
        """Raises GuestError if the kernel does not boot."""
        if self._guest is None:
            self._guest = Hypervisor("qemu", "tcg").boot(
                self._kernel,
                self._logs,
                counted=True,
                plugin=self._probe.argument if self._probe else None,
                clock_shift=self.clock_shift,
            )
            self.at_boot |= self._take()
        transcript = script.play(self._guest)
        transcript.ran = self._take()
        if any(problem.kind != "assertion" for problem in transcript.problems):
            self.switch_off()
        return transcript

    def _take(self) -> frozenset[int]:
        return self._probe.take() if self._probe else frozenset()

    def footprint(self, ran: Iterable[int]) -> Footprint | None:
        if self._probe is None:
            return None
        return Footprint(frozenset(ran), frozenset(self.at_boot), self._probe.obstacle)

    def switch_off(self) -> None:
        if self._guest:
            self._guest.close()
        self._guest = None


class Pair:
    """Counted guests do not disturb each other."""

    def __init__(self, players: Mapping[Side, Player]) -> None:
        self.players = players

    def play(self, script: Script, sides: Iterable[Side] = SIDES) -> dict[Side, Transcript]:
        with ThreadPoolExecutor() as pool:
            plays = {side: pool.submit(self.players[side].play, script) for side in sides}
        return {side: play.result() for side, play in plays.items()}

    def vary(self) -> None:
        for player in self.players.values():
            player.switch_off()
            player.clock_shift = (player.clock_shift + 1) % _CLOCKS
