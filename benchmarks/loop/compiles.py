"""Where a cold build's time goes."""

import shlex
from collections import defaultdict
from pathlib import Path

#: The first part with a prefix of a source's path takes it.
PARTS = {
    "ACPI, PCI, IOMMU": (
        *("drivers/acpi/", "drivers/pnp/", "arch/x86/kernel/acpi/"),
        *("drivers/pci/", "arch/x86/pci/", "drivers/iommu/"),
    ),
    "KVM for Intel": ("arch/x86/kvm/vmx/",),
    "the rest of KVM": ("arch/x86/kvm/", "arch/arm64/kvm/", "virt/"),
    "perf events": ("arch/x86/events/", "kernel/events/"),
    "9p, overlayfs, virtio, tty": (
        *("fs/9p/", "net/9p/", "fs/netfs/", "fs/overlayfs/"),
        *("drivers/virtio/", "drivers/char/", "drivers/tty/"),
    ),
    "networking and BPF": ("net/", "drivers/net/", "drivers/vhost/", "kernel/bpf/"),
    "the core kernel": ("",),
}


def timing_script(log: Path) -> str:
    """Stands in for gcc, and notes each call's start, end and source."""
    return f"""
    for word; do case $word in *.[cS]) source=$word; esac; done
    began=$EPOCHREALTIME; "$real" "$@"; status=$?
    [[ -z $source ]] || echo "$began $EPOCHREALTIME $source" >> {shlex.quote(str(log))}
    exit $status
    """


def profile(log: Path) -> list[str]:
    times: dict[str, list[float]] = defaultdict(list)
    for line in log.read_text().splitlines():
        began, ended, source = line.replace(",", ".").split(" ", 2)
        path = source.split("../")[-1]
        part = next(name for name, prefixes in PARTS.items() if path.startswith(prefixes))
        times[part].append(float(ended) - float(began))
    total = sum(map(sum, times.values()))
    return [
        f"    {name:28}{len(each):5} files{sum(each):6.0f} s of gcc{sum(each) / total:5.0%}"
        for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))
    ]
