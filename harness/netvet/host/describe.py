"""The machine, as a report names it."""

import os
import platform
import re
from pathlib import Path

from netvet.host.arch import host_arch
from netvet.host.process import run
from netvet.model.result import HostInfo


def describe_host() -> HostInfo:
    arch = host_arch()
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    version = re.search(r"version (\S+)", run([arch.qemu, "--version"]))
    return HostInfo(
        system=platform.freedesktop_os_release()["PRETTY_NAME"],
        arch=arch.name,
        cpu=model[1] if model else arch.name,
        cores=len(os.sched_getaffinity(0)),
        qemu=version[1] if version else "unknown",
    )
