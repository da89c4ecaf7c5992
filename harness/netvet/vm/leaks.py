"""Asking kmemleak what a scenario left behind."""

import time

from netvet.vm import splats
from netvet.vm.errors import KernelFault
from netvet.vm.guest import Guest

_FILE = "/sys/kernel/debug/kmemleak"
#: kmemleak reports no younger object.
_MIN_AGE = 5


def look_for_leaks(guest: Guest) -> None:
    def scan() -> str:
        guest.run("@write", _FILE, input="scan", timeout=60)
        return guest.read(_FILE)

    guest.run("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug", check=False)
    started = time.monotonic()
    # An object counts once two scans have found it unchanged and with nothing pointing to it.
    scan()
    guest.sleep(_MIN_AGE - (time.monotonic() - started))
    # A pointer that was on the move during one scan is seen by the next.
    if scan() and (leaks := scan()):
        message = f"{guest.name}: kmemleak: {leaks.count('unreferenced object')} leaked objects"
        trace = guest.decoded(KernelFault(message, trace=leaks)).trace
        signature = f"{guest.name}: {splats.leak_signature(trace)}"
        # As many objects as the first 16,000 characters held before they were decoded.
        kept = trace.split("\n")[: leaks.count("\n", 0, 16_000) + 1]
        raise KernelFault(message, signature=signature, trace="\n".join(kept))
