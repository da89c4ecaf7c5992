"""netvet itself in an emulated guest, whose KVM works even where this host's does not."""

import json
import os
from dataclasses import replace

import pytest

from netvet.host.arch import X86_64, host_arch
from netvet.host.paths import cache_dir
from netvet.vm import cpu, qemu
from netvet.vm.boot import Hypervisor
from netvet.vm.channel import Stream
from netvet.vm.initramfs import guest_files
from running import BASE, NETVET, netvet

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.extended,
    pytest.mark.skipif(host_arch() is not X86_64, reason="needs emulated SVM"),
]

#: The host's files, with every change but those to the results kept in the guest's memory.
#: Without their inventories, the sources are not looked at file by file, which takes minutes there.
MOUNT_THE_HOST = """
mkdir /tmp/host /tmp/changes /tmp/work /tmp/root
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,cache=loose,ro host /tmp/host
mount -t overlay -o lowerdir=/tmp/host,upperdir=/tmp/changes,workdir=/tmp/work root /tmp/root
for folder in dev proc sys; do mount --rbind /$folder /tmp/root/$folder; done
mount -t 9p -o $options results "/tmp/root$1"
truncate --size 0 "/tmp/root$2"/sources/*.netvet
"""


def share(tag, path, *options):
    fsdev = ",".join([f"local,id={tag},path={path},security_model=none", *options])
    return ["-fsdev", fsdev, "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


@pytest.fixture
def with_kvm(kernel, tmp_path, monkeypatch):
    """Builds the kernels here, and runs `netvet run` there. Gives its status, result and words."""
    start, command_line = qemu.start, qemu.command_line
    shares = share("host", "/", "readonly=on", "multidevs=remap") + share("results", tmp_path)
    monkeypatch.setattr(qemu, "command_line", lambda *args: command_line(*args) + shares)
    # NumPy needs x86-64-v2.
    monkeypatch.setattr(cpu, "_level", lambda _: 2)
    monkeypatch.setattr(qemu, "start", lambda m, logs: start(replace(m, memory_mb=6144), logs))
    monkeypatch.setenv("NETVET_PATIENCE", "20")

    def with_kvm(series, *args):
        built = netvet("shell", "--series", series, "--base", BASE, "--accel", "tcg", "--", "true")
        assert built.returncode == 0, built.stderr
        environment = [f"{name}={os.environ[name]}" for name in ("PATH", "NETVET_PATIENCE")]
        environment += [f"NETVET_CACHE={cache_dir()}", f"LD_PRELOAD={guest_files()}/reenter.so"]
        command = [*NETVET, "run", series, "--base", BASE, *args, "--out", tmp_path / "out"]
        with (
            Hypervisor("qemu", "tcg").boot(kernel, tmp_path) as guest,
            (tmp_path / "said").open("wb", buffering=0) as log,
        ):
            guest.run("sh", "-ec", MOUNT_THE_HOST, "sh", tmp_path, cache_dir())
            streams = {name: Stream(sink=log.write) for name in ("out", "err")}
            job = guest.start("chroot", "/tmp/root", "env", *environment, *command, **streams)
            status = job.wait(timeout=180, check=False).status
        said = (tmp_path / "said").read_text()
        assert (tmp_path / "out/result.json").exists(), said
        return status, json.loads((tmp_path / "out/result.json").read_text()), said

    return with_kvm


def test_auto_takes_kvm_and_a_warning_fails(with_kvm, plant):
    patch = plant("drivers/net/veth.c", "static netdev_tx_t veth_xmit(", "WARN_ON(skb->len);")
    status, result, said = with_kvm(patch, "--case", "veth_reconfigure action=gro")
    assert (status, result["accel"]) == (1, "kvm"), said
    assert "veth_xmit at drivers/net/veth.c:" in result["failures"][0]["trace"]
