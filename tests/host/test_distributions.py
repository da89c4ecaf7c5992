"""Other distributions, played by an os-release file and stand-ins for their programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.host.requirements import install_command, require, requirements
from standin import write_tree

BOOTSTRAP = Path(__file__).parents[2] / "ci/bootstrap"
UBUNTU = {"ID": "ubuntu", "ID_LIKE": "debian"}
FEDORA = {"ID": "fedora"}
ROCKY = {"ID": "rocky", "ID_LIKE": "rhel centos fedora"}
MANJARO = {"ID": "manjaro", "ID_LIKE": "arch"}
GENTOO = {"ID": "gentoo"}


def write_programs(folder, scripts):
    write_tree(folder, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    for name in scripts:
        (folder / name).chmod(0o755)


@pytest.fixture
def become(monkeypatch):
    return lambda release: monkeypatch.setattr("platform.freedesktop_os_release", lambda: release)


@pytest.fixture
def bootstrap(tmp_path):
    """Runs it in a checkout whose environment is made. Returns its end, and the installs."""
    write_tree(tmp_path, {"pyproject.toml": "", "installs": ""})
    write_programs(tmp_path / ".venv/bin", dict.fromkeys(["pip", "python", "actionlint"], ""))
    log = f'echo "${{0##*/}} $*" >> {tmp_path}/installs'
    has = 'for name; do :; done; case " $HAS " in *" $name "* | " all ") ;; *) exit 1 ;; esac'
    managers = {
        **{"sudo": 'exec "$@"', "apt-get": log, "dnf": log, "rpm": has},
        "dpkg-query": f"{has}; printf installed",
        "pacman": f'if [ "$1" = -T ]; then {has}; else {log}; fi',
    }
    write_programs(tmp_path / "bin", managers)
    for name in ("cmp", "cp", "dirname", "env", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    script = BOOTSTRAP.read_text().replace("/etc/os-release", str(tmp_path / "os-release"))
    write_tree(tmp_path, {"ci/bootstrap": script})

    def run(release, *args, has=""):
        (tmp_path / "os-release").write_text("".join(f'{k}="{v}"\n' for k, v in release.items()))
        argv = [shutil.which("bash"), tmp_path / "ci/bootstrap", *args]
        env = {"PATH": str(tmp_path / "bin"), "HAS": has}
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
        return done, (tmp_path / "installs").read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("release", "manager"), [(UBUNTU, "apt-get"), (FEDORA, "dnf"), (MANJARO, "pacman")]
)
def test_bootstrap_installs_what_doctor_asks_for(bootstrap, become, release, manager):
    become(release)
    done, installs = bootstrap(release, "test,virtme-ng")
    assert done.returncode == 0, done.stderr
    assert {line.split()[0] for line in installs} == {manager}
    assert manager in install_command(requirements()).split()
    part_of_debian = {"tar", "python3"} if release is UBUNTU else set()
    assert {need.package for need in requirements()} - set(installs[-1].split()) == part_of_debian


@pytest.mark.parametrize("release", [UBUNTU, FEDORA, MANJARO])
def test_it_installs_only_what_is_missing(bootstrap, release):
    done, installs = bootstrap(release, has="all")
    assert (done.returncode, installs) == (0, [])
    words = bootstrap(release, has="gcc")[1][-1].split()
    assert ["gcc" in words, "flex" in words] == [False, True]


def test_on_an_unknown_distribution_both_give_debians_names(bootstrap, become, tmp_path):
    (tmp_path / "bin/dpkg-query").unlink()
    done, installs = bootstrap(GENTOO)
    assert (done.returncode, installs) == (0, [])
    become(GENTOO)
    for said in (done.stderr, install_command(requirements())):
        assert "libelf-dev" in said and "Containerfile" in said and "apt-get" not in said


def test_fedora_is_told_of_glibc_static_before_anything_is_built(become, tmp_path, monkeypatch):
    become(FEDORA)
    write_programs(tmp_path, {"gcc": "echo libc.a"})
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(MachineError, match=r"lacks libc\.a; run: .*dnf install glibc-static$"):
        require("build", "boot")


def test_rhel_is_not_sent_for_a_qemu_that_it_does_not_have(
    bootstrap, become, tmp_path, monkeypatch
):
    done, installs = bootstrap(ROCKY)
    assert (done.returncode, installs, "has no 9p" in done.stderr) == (3, [], True)
    become(ROCKY)
    with monkeypatch.context() as changed, pytest.raises(MachineError, match=r"RHEL .* has no 9p"):
        changed.setenv("PATH", str(tmp_path))
        require("boot")

    write_programs(tmp_path / "bin", {host_arch().qemu: ""})
    done, [install] = bootstrap(ROCKY)
    assert (done.returncode, "qemu" in install) == (0, False)
