"""`netvet doctor`: what this machine lacks."""

import os
import shutil

from netvet.errors import MachineError
from netvet.host.paths import cache_dir
from netvet.host.requirements import install_command, requirements
from netvet.vm import probe, virtme
from netvet.vm.boot import KVM_DEVICE

#: One unpacked source, its objects and a few kernels.
_NEEDED_GB = 3


def diagnose() -> tuple[list[str], bool]:
    """The lines to print, and whether the machine is ready."""
    needs = [need for need in requirements() if need.stage != "selftests"]
    missing = [need for need in needs if not need.present()]
    lines = [
        f"MISSING  {need.name} (in {need.package})" if need in missing else f"ok       {need.name}"
        for need in needs
    ]

    cache = cache_dir()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(existing).free >> 30
    usable = os.access(existing, os.W_OK) and free >= _NEEDED_GB
    lines.append(
        f"ok       cache {cache}, {free} GB free"
        if usable
        else f"MISSING  a writable cache with {_NEEDED_GB} GB free: {cache}; set NETVET_CACHE"
    )

    if os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        lines.append(f"ok       {KVM_DEVICE} opens; a run uses it if a guest boots on it")
    elif KVM_DEVICE.exists():
        lines.append("optional KVM: sudo adduser $USER kvm, and log in again")
    else:
        lines.append(f"optional KVM: there is no {KVM_DEVICE}, so guests are emulated")
    if not {need.stage for need in missing} & {"build", "boot"}:
        obstacle = probe.plugin()[1]
        lines.append(
            f"MISSING  reach, so runs with a series end undecided: {obstacle}; "
            "install a QEMU built with --enable-plugins"
            if obstacle
            else "ok       QEMU loads the plugin that measures reach"
        )
        usable &= not obstacle
    try:
        lines.append(f"ok       {virtme.find_vng()}")
    except MachineError as error:
        lines.append(f"optional {error}")
    if extras := [n for n in requirements() if n.stage == "selftests" and not n.present()]:
        lines.append(f"optional --selftests needs more: {install_command(extras)}")

    if missing:
        lines += ["", f"Install what is missing with: {install_command(missing)}"]
    return lines, usable and not missing
