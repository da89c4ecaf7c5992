import io

import pytest

from netvet.cli.options import AccelChoice, ArchChoice, VmChoice, kernel_request
from netvet.compare.planning import make_plan
from netvet.errors import InputError, MachineError
from netvet.host.arch import ARCHES, host_arch
from netvet.host.progress import Progress
from netvet.host.requirements import require_cross
from netvet.host.toolchain import newest_llvm
from netvet.model.request import KernelRequest, RunRequest
from netvet.model.series import Patch, Series

[FOREIGN] = (arch for arch in ARCHES.values() if arch.foreign)


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(release, ending, tools=("ld.lld", "llvm-ar", "llvm-nm", "llvm-objcopy")):
        for name in ("clang", *tools):
            (tmp_path / f"{name}{ending}").write_text(f"#!/bin/sh\necho {name} version {release}.1")
            (tmp_path / f"{name}{ending}").chmod(0o755)

    return install


def test_the_newest_whole_llvm_is_taken(install):
    install(14, "")
    assert newest_llvm(host_arch(), 13).make_arguments == ["LLVM=1"]
    with pytest.raises(MachineError, match="release 17 or later"):
        newest_llvm(host_arch(), 17)
    install(9, "-9")
    install(19, "-19")
    install(20, "-20", tools=())
    tools = newest_llvm(FOREIGN, 17)
    assert tools.make_arguments == [f"ARCH={FOREIGN.name}", "LLVM=-19"]
    assert tools.describe() == "clang version 19.1; ld.lld version 19.1"


def test_what_a_cross_build_lacks_is_named(install):
    with pytest.raises(MachineError, match=f"{FOREIGN.triple}-gcc.*{FOREIGN.qemu}"):
        require_cross(FOREIGN)


@pytest.mark.parametrize(
    "other", [{"accel": AccelChoice.KVM}, {"vm": VmChoice.VIRTME_NG}, {"cluster": "tcp://a:1"}]
)
def test_only_another_architecture_than_the_hosts_is_limited(other):
    kernel_request([], arch=ArchChoice(host_arch().name), **other)
    with pytest.raises(InputError, match="--arch"):
        kernel_request([], arch=ArchChoice(FOREIGN.name), **other)


def test_nested_scenarios_are_named_as_untested_on_another_architecture():
    series = Series("name", "title", (Patch("subject", "author", "", b"", ("drivers/net/tun.c",)),))
    request = RunRequest(KernelRequest(arch=FOREIGN.name))
    plan = make_plan(request, [series], Progress(io.StringIO())).plan
    assert {"tap_flood", "packet_cost"} <= {one.case.scenario for one in plan.cases}
    assert not [one for one in plan.cases if one.case.scenario.startswith("vhost")]
    assert plan.caveats[0] == f"on {FOREIGN.name}" and "vhost_tx" in plan.caveats[1]
