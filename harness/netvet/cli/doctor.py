"""`netvet doctor`: what this machine lacks. What it vouches for, it has tried."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.host.cache import is_whole, use
from netvet.host.distribution import as_root
from netvet.host.ownership import is_ours
from netvet.host.paths import cache_dir
from netvet.host.process import attempt, complaint
from netvet.host.requirements import install_command, requirements, unfit_qemu
from netvet.kernel.sandbox import require_sandbox
from netvet.model.kernel import Kernel
from netvet.vm import virtme
from netvet.vm.boot import KVM_DEVICE, Hypervisor, choose_accel
from netvet.vm.errors import GuestError
from netvet.vm.plugins import try_plugin

#: One unpacked source, its objects and a few kernels.
_NEEDED_GB = 3
#: A cached kernel may be one that a series broke.
_KERNELS_TRIED = 3

Check = tuple[Literal["ok", "MISSING", "optional", "untried"], str]


def diagnose() -> tuple[list[str], bool]:
    """The lines to print, and whether the machine is ready."""
    needs = [need for need in requirements() if need.stage != "selftests"]
    missing = [need for need in needs if not need.present()]
    checks: list[Check] = [
        ("MISSING", f"{need.name} (in {need.package})") if need in missing else ("ok", need.name)
        for need in needs
    ]
    if obstacle := unfit_qemu():
        checks.append(("MISSING", obstacle))
    checks += [_cache(), _kvm()]
    if not {need.stage for need in missing} & {"build", "boot"}:
        checks.append(_static_program())
        if _ready(checks[-1:]):
            checks.append(_plugin())
    checks.append(_boot() if _ready(checks) else ("untried", "booting a guest, as more is missing"))
    checks += [_sandbox(), _virtme_ng()]
    if extras := [n for n in requirements() if n.stage == "selftests" and not n.present()]:
        checks.append(("optional", f"--selftests needs more: {install_command(extras)}"))

    lines = [f"{state:9}{text}" for state, text in checks]
    # No package is the cure for such a QEMU.
    if missing and not obstacle:
        lines += ["", f"Install what is missing with: {install_command(missing)}"]
    return lines, _ready(checks)


def _ready(checks: list[Check]) -> bool:
    return all(state != "MISSING" for state, _ in checks)


def _cache() -> Check:
    cache = cache_dir()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(existing).free >> 30
    if existing.is_dir() and os.access(existing, os.W_OK) and free >= _NEEDED_GB:
        return "ok", f"cache {cache}, {free} GB free"
    return "MISSING", f"a writable cache with {_NEEDED_GB} GB free: {cache}; set NETVET_CACHE"


def _kvm() -> Check:
    if os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return "ok", f"{KVM_DEVICE} opens; a run uses it if a guest boots on it"
    if KVM_DEVICE.exists():
        return "optional", f"KVM: {as_root('usermod -aG kvm $USER')}, and log in again"
    return "optional", f"KVM: there is no {KVM_DEVICE}, so guests are emulated"


def _static_program() -> Check:
    with tempfile.TemporaryDirectory(prefix="netvet-") as folder:
        argv = ["gcc", "-static", "-pthread", "-o", f"{folder}/program", "-xc", "-"]
        done = attempt(argv, stdin=b"int main(void) { return 0; }\n")
    if done.returncode:
        return "MISSING", f"a gcc that links a static program, for the guest: {complaint(done)}"
    return "ok", "gcc links a static program"


def _plugin() -> Check:
    if obstacle := try_plugin("probe", "watch")[1]:
        return "MISSING", (
            f"reach, so runs with a series end undecided: {obstacle}; "
            "install a QEMU built with --enable-plugins"
        )
    return "ok", "QEMU loads the plugin that measures reach"


def _sandbox() -> Check:
    try:
        require_sandbox()
    except MachineError as error:
        return "optional", str(error)
    return "ok", "bubblewrap starts"


def _virtme_ng() -> Check:
    try:
        return "ok", virtme.find_vng()
    except MachineError as error:
        return "optional", str(error)


def _boot() -> Check:
    failures = []
    for kernel in islice(_cached_kernels(), _KERNELS_TRIED):
        logs = Path(tempfile.mkdtemp(prefix="netvet-doctor-"))
        try:
            accel, _ = choose_accel("auto", kernel, logs / "kvm-probe")
            with Hypervisor("qemu", accel).boot(kernel, logs) as guest:
                guest.run("ip", "link")
                guest.verify()
        except (GuestError, MachineError) as error:
            failures.append(f"{error} (Linux {kernel.release}; the logs are in {logs})")
            continue
        shutil.rmtree(logs)
        how = "with KVM" if accel == "kvm" else "emulated"
        return "ok", f"a guest boots Linux {kernel.release}, {how}, and runs this host's ip"
    if failures:
        return "MISSING", f"a guest that boots and runs this host's programs: {failures[0]}"
    return "untried", "booting a guest, as the cache holds no kernel yet"


def _cached_kernels() -> Iterator[Kernel]:
    """Those for this architecture, the last used first."""
    folders = [path.parent for path in cache_dir().glob("kernels/*/kernel.json")]
    if folders:
        use(cache_dir() / "kernels")
    folders = [path for path in folders if is_ours(path) and not path.suffix]
    for folder in filter(is_whole, sorted(folders, key=lambda path: -path.stat().st_mtime)):
        kernel = Kernel(folder=folder, **json.loads((folder / "kernel.json").read_text()))
        if kernel.has(f"CONFIG_{host_arch().name.upper()}"):
            yield kernel
