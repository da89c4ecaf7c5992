"""The `pauses` fixture: forcing races, by holding one CPU while the others run on."""

import time
from random import Random

from netvet.model.footprint import Watchlist
from netvet.vm.guest import Guest
from netvet.vm.probe import Probe

#: How long a CPU is given to come by. After a pause, a ring must first fill again.
_PATIENCE = 0.08


class Pauses:
    def __init__(
        self, guest: Guest, probe: Probe, watchlist: Watchlist, ran: set[int], seed: int
    ) -> None:
        """`ran` gets what this takes from the probe."""
        self.seed = seed
        self._guest, self._probe, self._watchlist, self._ran = guest, probe, watchlist, ran

    def force(self, *, places: int = 50, seed: int | None = None) -> int:
        """Hold each CPU once at each of so many places in the changed functions. Returns how often.

        Call it while the load runs, once its condition holds: a CPU is held only where the load
        takes it. It is held until the others are idle, or for 150 ms. Of more places than that,
        `seed` chooses, which is the run's unless given.
        """
        self._ran |= self._probe.take()
        self._guest.sleep(0.3)
        self._ran.update(passed := self._probe.take_with_cpus())
        spans = self._watchlist.functions.values()
        candidates = [at for span in spans for at in span[::16] if at in passed]
        draw = Random(self.seed if seed is None else seed)
        chosen = draw.sample(candidates, min(places, len(candidates)))
        # The reader's CPU sends too, when it has woken the queue, and then races with nobody.
        return sum(self._hold(address, cpu) for address in chosen for cpu in passed[address])

    def _hold(self, address: int, cpu: int) -> bool:
        self._probe.pause_at(address, cpu)
        deadline = time.monotonic() + _PATIENCE * self._guest.slowness
        while (pause := self._probe.pause) != "over":
            if pause == "awaited" and time.monotonic() > deadline:
                self._probe.pause_at(None)
                return False
            self._guest.sleep(0.005)
        return True
