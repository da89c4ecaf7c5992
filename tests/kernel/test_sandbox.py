import dataclasses
import socket

import pytest

from netvet.compare.prepare import prepare
from netvet.errors import MachineError
from netvet.kernel.kbuild import MakeFailed
from netvet.kernel.sandbox import require_sandbox
from netvet.model.request import KernelRequest
from netvet.model.series import Series
from netvet.runner.local import LocalRunner
from standin import MAKEFILE, patch, snapshot, write_tree


@pytest.fixture
def build(tree, progress):
    """Builds a series that adds these commands to the Makefile."""
    try:
        require_sandbox()
    except MachineError as error:
        pytest.skip(str(error))

    def build(*commands, remote=True, **asked):
        added = "".join(f"\t-@{command}\n" for command in commands)
        series = Series("s", "", (patch("Makefile", MAKEFILE, MAKEFILE + added),), remote=remote)
        request = dataclasses.replace(KernelRequest(base=str(tree)), **asked)
        source = prepare(request, [series], LocalRunner("qemu", "tcg", progress), progress)
        return source.base.builds.patched(source.applied.overlay)

    return build


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_fetched_series_sees_no_user_file_and_no_network(build, tmp_path, sandbox):
    (tmp_path / "private").write_text("a user's words")
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"bash -c ': > /dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo call taken"
        log = build(f"cat {tmp_path}/private", call, sandbox=sandbox).build_log.read_text()
    assert ["a user's words" in log, "call taken" in log] == [not sandbox] * 2


def test_it_cannot_alter_what_other_runs_use(build, private_cache):
    clean = build("true", remote=False)
    before = snapshot(private_cache)
    build("echo x >> drivers/tun.c", "echo x | tee .obj-*/drivers/veth.o", f"rm {clean.image}")
    after = snapshot(private_cache)
    assert {path.name for path in before if after.get(path) != before[path]} == {"Makefile"}
    assert build("true again", remote=False).build_id == clean.build_id


def test_a_link_brings_no_file_out(build, tmp_path):
    (tmp_path / "private").write_text("a user's words")
    with pytest.raises(MakeFailed, match="did not make"):
        build(f"ln -sf {tmp_path}/private $(O)/include/config/kernel.release")


@pytest.mark.parametrize(
    ("setting", "value", "cure"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, " .*apparmor_parser -r .*restrict."),
        ("kernel/unprivileged_userns_clone", 0, " .*sysctl -w kernel.unprivileged_userns_clone=1."),
        ("user/max_user_namespaces", 0, r" .*sysctl -w user.max_user_namespaces=\d+."),
        ("kernel/apparmor_restrict_unprivileged_userns", 0, ""),
    ],
)
def test_a_bubblewrap_that_cannot_start_comes_with_the_cure(
    tmp_path, monkeypatch, setting, value, cure
):
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    write_tree(tmp_path, {"bwrap": script, setting: f"{value}\n"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("netvet.kernel.sandbox._SYSCTL", tmp_path)
    with pytest.raises(MachineError, match=f"Permission denied{cure}; if you trust"):
        require_sandbox()


def test_without_bubblewrap_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MachineError, match="--no-sandbox"):
        require_sandbox()
