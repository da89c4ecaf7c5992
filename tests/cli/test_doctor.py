"""`netvet doctor` with stand-ins for broken programs. tests/real/ has it boot a guest."""

import json
import os
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from netvet.cli import doctor
from netvet.host.arch import host_arch
from netvet.host.cache import entry
from netvet.vm.errors import KernelFault
from running import netvet
from standin import TUN, diff, write_tree


@pytest.fixture
def spoil(tmp_path, private_cache, monkeypatch):
    """Puts a program on PATH that runs `script` if its arguments match, and else the real one."""

    def spoil(name, arguments, script):
        text = f'#!/bin/sh\ncase "$*" in {arguments}) {script} ;; esac\n'
        write_tree(tmp_path / "bin", {name: f'{text}exec {shutil.which(name)} "$@"\n'})
        (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    return spoil


def test_with_an_empty_cache_it_says_that_it_booted_nothing(private_cache):
    done = netvet("doctor")
    assert done.returncode == 0, done.stdout
    assert "ok       gcc links a static program" in done.stdout
    assert "ok       QEMU loads the plugin" in done.stdout
    assert "untried  booting a guest, as the cache holds no kernel" in done.stdout


def test_it_links_a_static_program(spoil):
    spoil("gcc", "*-static*", "echo 'ld: cannot find -lpthread' >&2; exit 1")
    done = netvet("doctor")
    [line] = [line for line in done.stdout.splitlines() if line.startswith("MISSING")]
    assert (done.returncode, "cannot find -lpthread" in line) == (3, True)


def test_it_starts_bubblewrap_which_only_a_fetched_series_needs(spoil):
    spoil("bwrap", "*", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    done = netvet("doctor")
    [line] = [line for line in done.stdout.splitlines() if "in bubblewrap" in line]
    assert (done.returncode, line.split()[0], "uid map" in line) == (0, "optional", True)


def test_a_qemu_without_9p_is_refused_before_anything_is_built(
    spoil, tree, tmp_path, private_cache
):
    spoil(host_arch().qemu, "'-device help'", "echo 'name \"virtio-net-pci\", bus PCI'; exit")
    (tmp_path / "a.patch").write_text(diff("drivers/tun.c", TUN, TUN + "int more;\n"))
    for args in (["doctor"], ["run", "a.patch", "--base", tree], ["shell", "--base", tree]):
        done = netvet(*args, cwd=tmp_path)
        assert (done.returncode, "has no 9p" in done.stdout + done.stderr) == (3, True)
    assert not (private_cache / "kernels").exists()


@pytest.fixture
def cached(private_cache, progress, tmp_path, monkeypatch):
    """Adds made-up kernels, the last used first. One whose release says so panics."""

    def boot(_, kernel, logs):
        if "panics" in kernel.release:
            raise KernelFault("it panicked")
        return nullcontext(SimpleNamespace(run=lambda *_: None, verify=lambda: None))

    def cached(*releases):
        for age, release in enumerate(releases):
            facts = {"release": release, "build_id": "", "toolchain": "", "not_compiled": {}}
            arch = "RISCV" if "foreign" in release else host_arch().name.upper()
            files = {"kernel.json": json.dumps(facts), "config": f"#\nCONFIG_{arch}=y\n"}
            folder = private_cache / "kernels" / f"{age:020}"
            entry(folder, lambda into, files=files: write_tree(into, files), progress)
            os.utime(folder, (100 - age, 100 - age))

    monkeypatch.setattr(doctor.Hypervisor, "boot", boot)
    monkeypatch.setattr(doctor, "choose_accel", lambda *_: ("tcg", []))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return cached


@pytest.mark.parametrize(
    ("releases", "said", "ready"),
    [
        (["7-foreign", "7-panics", "7.2", "6.12"], "a guest boots Linux 7.2, emulated", True),
        (["7-panics"], "it panicked (Linux 7-panics; the logs are in", False),
        (["7-foreign"], "untried  booting a guest", True),
    ],
)
def test_one_cached_kernel_that_boots_is_enough(cached, releases, said, ready):
    cached(*releases)
    lines, found_ready = doctor.diagnose()
    assert (said in "\n".join(lines), found_ready) == (True, ready)
