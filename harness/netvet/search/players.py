"""The guests that sequences are played in, side by side."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol, Self

from netvet.model.footprint import Code, Footprint
from netvet.model.trial import Side
from netvet.plugin.guests import KernelUnderTest
from netvet.sequences.leaks import Held, can_count
from netvet.sequences.play import Script
from netvet.sequences.transcript import Transcript
from netvet.vm.boot import Hypervisor, guests_in_memory, guests_that_fit
from netvet.vm.guest import Guest
from netvet.vm.probe import Probe

SIDES: tuple[Side, ...] = ("base", "patched")
#: The slowest clock is eight times the fastest.
_CLOCKS = 4
#: More would spend longer booting than playing.
_MOST_GUESTS = 8
#: Where only one guest fits, it plays so many sequences before the other kernel's turn.
_TO_A_BOOT = 40


class Players(Protocol):
    def play(self, script: Script, sides: Iterable[Side] = SIDES) -> dict[Side, Transcript]: ...

    def vary(self) -> None:
        """What follows runs in new boots, with other random numbers and another clock rate."""


class _Seat:
    """Room for one guest, of either kernel, and the thread that drives it."""

    def __init__(self, pool: "Pool", number: int) -> None:
        self._pool, self._number = pool, number
        self._thread = ThreadPoolExecutor(1)
        self._guest: Guest | None = None
        self._probe: Probe | None = None
        self._booted: tuple[Side, int] | None = None
        self._booting: Future[Guest] | None = None
        self._held: Held = Counter()

    @property
    def booting(self) -> bool:
        return bool(self._booting and not self._booting.done())

    def start(self, side: Side, script: Script, *, with_code: bool = False) -> Future[Transcript]:
        """Its result raises GuestError if the kernel does not boot."""
        pool = self._pool
        # What is kept may serve a later run that looks for leaks.
        weighing = (pool.weighing or with_code) and can_count(pool.subjects[side].kernel)
        return self._thread.submit(self._play, side, pool.varied, script, with_code, weighing)

    def get_ready(self, side: Side) -> None:
        self._booting = self._thread.submit(self._boot, side, self._pool.varied)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._switch_off()

    def _boot(self, side: Side, varied: int) -> Guest:
        if self._guest and self._booted == (side, varied):
            return self._guest
        self._switch_off()
        subject, self._booted = self._pool.subjects[side], (side, varied)
        self._probe = probe = Probe(subject.watchlist.widened()) if subject.watchlist else None
        self._guest = Hypervisor("qemu", "tcg").boot(
            subject.kernel,
            self._pool.logs / side / f"guest-{self._number}",
            counted=True,
            plugin=probe.argument if probe else None,
            clock_shift=varied % _CLOCKS,
        )
        self._guest.freeze()
        if probe:
            self._pool.booted[side] = Footprint(at_boot=probe.take(), obstacle=probe.obstacle)
        return self._guest

    def _play(
        self, side: Side, varied: int, script: Script, with_code: bool, weighing: bool
    ) -> Transcript:
        guest, probe = self._boot(side, varied), self._probe
        if probe and with_code:
            probe.forget_code()
        guest.thaw()
        if not weighing:
            self._held.clear()
        transcript = script.play(guest, self._held if weighing else None)
        if any(problem.kind != "assertion" for problem in transcript.problems):
            self._switch_off()
        else:
            guest.freeze()
        transcript.ran = probe.take() if probe else frozenset()
        transcript.code = probe.take_code() if probe and with_code else Code()
        return transcript

    def _switch_off(self) -> None:
        if self._guest:
            self._guest.close()
        self._guest = None
        self._held.clear()


class Pool:
    """Counted guests do not disturb each other. There are as many as fit."""

    def __init__(self, subjects: Mapping[Side, KernelUnderTest], logs: Path) -> None:
        self.subjects, self.logs = subjects, logs
        self.varied = 0
        self.weighing = False
        """Each play then notes what it leaves allocated."""
        self.booted: dict[Side, Footprint] = {}
        kernel = subjects["base"].kernel
        # On one core too, a guest for each kernel saves many boots.
        width = min(max(guests_that_fit(kernel), 2), guests_in_memory(kernel), _MOST_GUESTS)
        self._seats = [_Seat(self, number + 1) for number in range(width)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for seat in self._seats:
            seat.close()

    def play(self, script: Script, sides: Iterable[Side] = SIDES) -> dict[Side, Transcript]:
        if len(sides := list(sides)) > 1:
            [(_, transcripts)] = self.play_each([script], SIDES)
            return transcripts
        # After a fault, the other seat goes on while this one boots again.
        seat = min(self._seats[:2], key=lambda seat: seat.booting)
        transcript = seat.start(sides[0], script).result()
        if any(problem.kind != "assertion" for problem in transcript.problems):
            seat.get_ready(sides[0])
        return {sides[0]: transcript}

    def play_each(
        self, scripts: Iterable[Script], sides: tuple[Side, ...], *, with_code: bool = False
    ) -> Iterator[tuple[Script, dict[Side, Transcript]]]:
        """In order. It takes a few scripts ahead, so that no guest waits for the next."""
        if not (lanes := len(self._seats) // len(sides)):
            yield from self._kernel_by_kernel(iter(scripts), sides, with_code)
            return
        ahead: deque[tuple[Script, dict[Side, Future[Transcript]]]] = deque()

        def finished() -> tuple[Script, dict[Side, Transcript]]:
            script, plays = ahead.popleft()
            return script, {side: plays[side].result() for side in sides}

        try:
            for turn, script in enumerate(scripts):
                seats = self._seats[turn % lanes * len(sides) :]
                plays = {
                    side: seat.start(side, script, with_code=with_code and side == "base")
                    for side, seat in zip(reversed(sides), seats, strict=False)
                }
                ahead.append((script, plays))
                if len(ahead) > 2 * lanes:
                    yield finished()
            while ahead:
                yield finished()
        finally:
            for play in (play for _, plays in ahead for play in plays.values()):
                play.cancel()

    def _kernel_by_kernel(
        self, scripts: Iterator[Script], sides: tuple[Side, ...], with_code: bool
    ) -> Iterator[tuple[Script, dict[Side, Transcript]]]:
        while batch := list(islice(scripts, _TO_A_BOOT)):
            first, second = (
                list(self.play_each(batch, (side,), with_code=with_code)) for side in sides
            )
            for (script, one), (_, other) in zip(first, second, strict=True):
                yield script, one | other

    def vary(self) -> None:
        self.varied += 1

    def reset_clock(self) -> None:
        self.varied += -self.varied % _CLOCKS

    def footprint(self, side: Side, ran: Iterable[int]) -> Footprint | None:
        if self.subjects[side].watchlist is None:
            return None
        return replace(self.booted.get(side, Footprint()), in_case=frozenset(ran))
