"""The scenario behind `--selftests`."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

import pytest

from netvet.kernel import tdc
from netvet.net import ktap
from netvet.plugin.record import Record
from netvet.vm.errors import GuestError
from netvet.vm.guest import Guest

#: The fact that holds a test's exit status.
STATUS = "exit_status"
_XFAIL, _SKIPPED = 2, 4
#: What a shell gives for a program that could not start, or that a signal ended.
_ABNORMAL = range(126, 193)
_SECONDS = 900
_TOP = "/tmp/selftests"
#: netdevsim is steered through debugfs, which the guest does not mount.
_SCRIPT = f"""\
cd "{_TOP}/$1" && shift || exit 127
PATH=$PATH:{_TOP}/bin
if [ -d /sys/bus/netdevsim ] && ! mountpoint -q /sys/kernel/debug; then
    mount -t debugfs none /sys/kernel/debug && trap 'umount /sys/kernel/debug' EXIT
fi
env "$@" 2>&1
"""


class EndedBadly(GuestError, AssertionError):
    """A failed assertion with a signature, so that one way to end does not excuse another."""


def run_selftest(guest: Guest, record: Record, archive: Path, test: str) -> None:
    """`archive` holds the built tests, and `test` is like `net:veth.sh`."""
    collection, _, program = test.partition(":")
    guest.run("mkdir", "-p", _TOP)
    guest.run("tar", "-C", _TOP, "-x", input=archive.read_bytes())
    command, seconds = [f"./{program}"], _SECONDS
    if cases := tdc.cases_path(collection, program):
        guest.write(f"{_TOP}/run_tdc.py", Path(__file__).with_name("run_tdc.py").read_bytes())
        command = ["python3", f"{_TOP}/run_tdc.py", cases]
        seconds *= max(_case_files(archive, f"{collection}/{cases}"), 1)
    if guest.machine.accel == "tcg" or guest.machine.instrumented:
        command.insert(0, "KSFT_MACHINE_SLOW=yes")
    done = guest.run("sh", "-c", _SCRIPT, "sh", collection, *command, timeout=seconds, check=False)

    subtests = ktap.parse(done.stdout)
    for subtest in subtests:
        record.part(subtest.name, subtest.status, subtest.output)
    record.fact(STATUS, done.status)
    _conclude(done.status, done.stdout, subtests)


def _case_files(archive: Path, path: str) -> int:
    with tarfile.open(archive) as tar:
        return sum(name.startswith(path) and name.endswith(".json") for name in tar.getnames())


def _conclude(status: int, output: str, subtests: Sequence[ktap.Subtest]) -> None:
    """The outcome of the test as a whole. Its cases have their own."""
    outcomes = {subtest.status for subtest in subtests}
    only_skips = outcomes == {"skipped"}
    short = ktap.cut_short(output)
    if (status == _SKIPPED and outcomes <= {"skipped"}) or (only_skips and not (status or short)):
        lines = (subtests[0].output if subtests else output).strip().splitlines()
        pytest.skip(" ".join(lines[-3:])[-200:] or "it gave no reason")
    explained = (
        status in (0, _SKIPPED)
        or ("assertion" in outcomes and status not in _ABNORMAL)
        or (status == _XFAIL and any("XFAIL" in subtest.output for subtest in subtests))
    )
    if short or not explained:
        how = f"it ended with status {status}" + " before its last case" * short
        raise EndedBadly(how, signature=how, trace=output[-2000:])
