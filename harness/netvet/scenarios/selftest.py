"""The scenario behind `--selftests`."""

from pathlib import Path

import pytest

from netvet.net import ktap
from netvet.plugin.record import Record
from netvet.vm.guest import Guest

_SKIPPED = 4
_EXPECTED = (0, 2, _SKIPPED)


def run_selftest(guest: Guest, record: Record, archive: Path, test: str) -> None:
    """`archive` holds the built tests, and `test` is like `net:veth.sh`."""
    collection, _, program = test.partition(":")
    guest.run("mkdir", "-p", "/tmp/selftests")
    guest.run("tar", "-C", "/tmp/selftests", "-x", input=archive.read_bytes())
    script = 'cd "/tmp/selftests/$1" && exec "./$2" 2>&1'
    done = guest.run("sh", "-c", script, "sh", collection, program, timeout=900, check=False)

    subtests = ktap.parse(done.stdout)
    for subtest in subtests:
        record.part(subtest.name, subtest.status, subtest.output)
    if done.status == _SKIPPED and not subtests:
        pytest.skip(done.stdout.strip()[-200:])
    tail = done.stdout[-2000:]
    assert not ktap.cut_short(done.stdout), f"it ended before its last case\n{tail}"
    explained = any(subtest.status == "assertion" for subtest in subtests)
    assert done.status in _EXPECTED or explained, f"it ended with status {done.status}\n{tail}"
