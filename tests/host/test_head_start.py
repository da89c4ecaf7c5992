import os
import subprocess
import sys

import pytest

from netvet.host import head_start
from netvet.host.arch import host_arch
from netvet.host.cache import entry, whole_machine
from netvet.host.emulator import Emulator

QEMU = [host_arch().qemu, "base"]
SHELL = ["shell", "--base", "here", "--", "true"]


@pytest.fixture
def started(private_cache, tmp_path, monkeypatch):
    """The emulators started since a first `SHELL` has booted `QEMU`."""
    private_cache.mkdir()
    (tmp_path / QEMU[0]).write_text('#!/bin/sh\necho "booting $1"; exec sleep 600\n')
    (tmp_path / QEMU[0]).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with head_start.guessing(SHELL):
        for argv in (QEMU, [QEMU[0], "a later guest"]):
            head_start.launch(argv).cleanup.close()
    emulators = []

    def noted(argv):
        emulators.append(Emulator(argv))
        return emulators[-1]

    monkeypatch.setattr(head_start, "Emulator", noted)
    yield emulators
    for emulator in emulators:
        emulator.cleanup.close()


def running(emulator):
    return emulator.child.process.poll() is None


def test_a_repeated_command_gets_the_guest_that_was_started_for_it_once(started):
    with head_start.guessing([*SHELL[:-1], "false"]):
        [early] = started
        assert head_start.launch(QEMU) is early
        assert head_start.launch(QEMU) is not early
    assert running(early)


def test_a_wrong_guess_is_ended_and_corrected(started):
    other = [QEMU[0], "patched"]
    with head_start.guessing(SHELL):
        assert head_start.launch(other).argv == other
        assert not running(started[0])
    with head_start.guessing(SHELL):
        assert started[-1].argv == other
    assert not running(started[-1])


def test_an_early_guest_that_died_is_not_given_a_second_try(started, tmp_path):
    (tmp_path / QEMU[0]).write_text("#!/bin/sh\necho no luck; exit 1\n")
    with head_start.guessing(SHELL):
        started[0].child.process.wait()
        emulator = head_start.launch(QEMU)
    emulator.log_to(tmp_path / "qemu.log")
    assert started == [emulator]
    assert (tmp_path / "qemu.log").read_text().splitlines()[1:] == ["no luck"]


def test_a_build_ends_the_early_guest(started, private_cache, progress):
    with head_start.guessing(SHELL):
        entry(private_cache / "kernel", lambda _: None, progress)
        assert not running(started[0])
        assert head_start.launch(QEMU) is not started[0]


def test_nothing_starts_for_another_command_or_beside_a_measurement(started, progress):
    with head_start.guessing(["shell", "--base", "there"]), head_start.guessing(["doctor"]):
        assert not started
    with whole_machine(progress), head_start.guessing(SHELL):
        assert not started


@pytest.mark.parametrize("damage", [b"", b"\xff", b"7", b'[[1, "shell", "--base", "here"], []]'])
def test_a_damaged_memo_is_no_guess(started, private_cache, damage):
    (private_cache / "first-boot-shell.json").write_bytes(damage)
    with head_start.guessing(SHELL):
        assert not started
        assert running(head_start.launch(QEMU))


def test_nothing_slow_is_imported_before_the_guess():
    script = "import sys, netvet.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "netvet.host.head_start" in loaded
    assert not {"pydantic", "pytest", "typer", "filelock", "rich"} & set(loaded)
