"""Plain pytest in somebody's project, with netvet installed beside it."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from standin import write_tree

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
#: Stands in for the download, the build and the guests.
BENCH = """
from types import SimpleNamespace
import pytest
from netvet.plugin.fixtures import MAKE_GUESTS

def settle(error, keep_nested):
    print("the guest was checked")
    return error

def pytest_sessionstart(session):
    def make_guests(logs):
        print("a kernel was asked for")
        return SimpleNamespace(
            subject=SimpleNamespace(side="base"),
            hypervisor=SimpleNamespace(can_count=True),
            guest=lambda **how: print("booted", how) or "a guest",
            begin=lambda name: None,
            pauses=lambda seed: "pauses",
            nested="nested",
            settle=settle,
            switch_off=lambda: None,
            logs=logs,
        )

    session.config.stash[MAKE_GUESTS] = make_guests
"""
RECORDER = "import pytest\n@pytest.fixture\ndef record():\n    return 'theirs'\n"
OURS = "def test_it(record):\n    assert type(record).__name__ == 'Record'\n"


@pytest.fixture
def run(tmp_path, private_cache):
    """Their own plugins load first, as when their packages sort before netvet."""

    def run(files, *args, theirs=()):
        write_tree(tmp_path, {"bench.py": BENCH, "recorder.py": RECORDER, **files})
        plugins = [*theirs, *PROJECT["entry-points"]["pytest11"].values(), "bench"]
        argv = [sys.executable, "-m", "pytest", "-s", "--strict-markers", *args]
        env = os.environ | {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": ",".join(plugins),
        }
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


@pytest.mark.parametrize("beside", ["", "import netvet.net.tap\n"])
def test_another_plugins_fixture_of_the_same_name_is_not_hidden(run, beside):
    test = "def test_it(record):\n    assert record == 'theirs'\n"
    said = run({"test_it.py": test, "test_other.py": beside}, theirs=["recorder"])
    assert "1 passed" in said and "a kernel" not in said


@pytest.mark.parametrize("names", ["guest", "record, guest", "nested"])
def test_a_guest_that_no_other_plugin_offers_is_netvets(run, names):
    assert "a kernel" in run({"test_it.py": f"def test_it({names}):\n    assert 0\n"})


def test_no_other_fixture_is_offered_unasked(run):
    names = ["record", "pauses"]
    said = run({"test_it.py": "".join(f"def test_{n}({n}):\n    assert 0\n" for n in names)})
    assert all(f"fixture '{name}' not found" in said for name in names), said
    assert "a kernel" not in said


@pytest.mark.parametrize(
    ("files", "args"),
    [
        ({}, ["--netvet-base", "debian:7.2"]),
        ({}, ["--netvet-accel=auto"]),
        ({}, ["-p", "netvet.plugin.fixtures"]),
        ({"pytest.ini": "[pytest]\naddopts = --netvet-vm qemu\n"}, []),
        ({"conftest.py": "import netvet.vm.guest\n"}, []),
        ({"test_it.py": f"from netvet.net.tap import Tap\n{OURS}"}, []),
        ({"test_it.py": f"import pytest\n@pytest.mark.touches('net/*')\n{OURS}"}, []),
        ({"test_it.py": f"import pytest\npytestmark = pytest.mark.counted\n{OURS}"}, []),
    ],
    ids=str,
)
def test_the_ways_to_ask(run, files, args):
    said = run({"test_it.py": OURS} | files, *args)
    assert "1 passed" in said and "the guest was checked" in said, said


def test_nested_and_pauses_bring_their_guest(run):
    tests = "".join(f"def test_{n}({n}):\n    assert {n} == '{n}'\n" for n in ("nested", "pauses"))
    said = run({"test_it.py": f"import netvet.net\n{tests}"})
    assert "2 passed" in said and said.count("the guest was checked") == 2, said
    assert [said.count(f"'racing': {racing}") for racing in (False, True)] == [1, 1]


def test_a_projects_own_fixture_still_goes_first_and_can_use_netvets(run):
    own = "import pytest\n@pytest.fixture\ndef record(record):\n    return [record]\n"
    test = "import netvet.net\ndef test_it(record):\n    assert record[0].samples == []\n"
    said = run({"conftest.py": own, "test_it.py": test})
    assert "1 passed" in said, said
