"""The machine, as a report names it."""

import os
import platform
import re
import shutil
from pathlib import Path

from netvet.host.arch import host_arch
from netvet.host.process import run
from netvet.model.result import HostInfo


def describe_host() -> HostInfo:
    arch = host_arch()
    # arm64 gives numbers for the maker and the part, and no name.
    fields = r"^(?:model name|CPU implementer|CPU part)\s*: (.*)"
    model = dict.fromkeys(re.findall(fields, Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    said = run([arch.qemu, "--version"]) if shutil.which(arch.qemu) else ""
    version = re.search(r"version (\S+)", said)
    return HostInfo(
        system=platform.freedesktop_os_release()["PRETTY_NAME"],
        arch=arch.name,
        cpu=" ".join(model) or arch.name,
        cores=len(os.sched_getaffinity(0)),
        qemu=version[1] if version else "unknown",
    )
