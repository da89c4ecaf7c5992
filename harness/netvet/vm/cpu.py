"""The emulated CPU: the plainest one that runs the host's programs, as the guest uses those."""

import re
from functools import cache

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.host.process import run

_V2 = "+cx16,+lahf-lm,+popcnt,+sse4.1,+sse4.2,+ssse3"
#: Without the second, QEMU refuses to turn the first on.
_XSAVE = "+xsave,+xsaveopt"
#: What each level of x86-64 has beyond QEMU's first. QEMU does not emulate the fourth.
_FEATURES = {1: "", 2: _V2, 3: f"{_V2},+abm,+avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+movbe,{_XSAVE}"}


def emulated_cpu(program: str = "/usr/bin/env") -> str:
    """The value of QEMU's `-cpu`."""
    if (level := _level(program)) not in _FEATURES:
        raise MachineError(
            f"this host's programs need x86-64-v{level}, which QEMU does not emulate; "
            "use netvet's Containerfile"
        )
    return ",".join(filter(None, [host_arch().emulated_cpu, _FEATURES[level]]))


def can_nest(model: str) -> bool:
    """QEMU's emulated SVM hides XSETBV from KVM, whose guest then faults as it sets up its FPU."""
    return _XSAVE not in model


@cache
def _level(program: str) -> int:
    """The C library's start-up code marks each program with the level that it was built for."""
    needed = "".join(re.findall(r"ISA needed: .*", run(["readelf", "--notes", program])))
    return max(map(int, re.findall(r"x86-64-v(\d)", needed)), default=1)
