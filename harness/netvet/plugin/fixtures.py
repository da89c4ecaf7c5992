"""The fixtures and markers. pytest loads this in every project, so it imports little until used."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from netvet.plugin.unasked import only_if_asked

if TYPE_CHECKING:
    from netvet.net.vhost import VhostTap
    from netvet.plugin.guests import Guests
    from netvet.plugin.pauses import Pauses
    from netvet.plugin.record import Record
    from netvet.vm.guest import Guest

MARKERS = (
    "touches(*globs): kernel files that the scenario exercises; a change to one selects it",
    "counted(optional=False): run on one emulated CPU whose clock counts instructions, and leaps "
    "when it idles; with optional, on an ordinary guest where that cannot be had",
    "sharing: run on emulated CPUs whose accesses to memory are watched",
)
RECORD: pytest.StashKey[Record] = pytest.StashKey()
GUESTS: pytest.StashKey[Guests] = pytest.StashKey()
SEED: pytest.StashKey[int] = pytest.StashKey()
#: Under plain pytest: takes a folder for the logs.
MAKE_GUESTS: pytest.StashKey[Callable[[Path], Guests]] = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def must_count(item: pytest.Item) -> bool:
    marker = item.get_closest_marker("counted")
    return marker is not None and not marker.kwargs.get("optional")


@pytest.fixture(scope="session")
def netvet_bench(request: pytest.FixtureRequest) -> Guests:
    stash = request.config.stash
    if GUESTS not in stash:
        logs = request.getfixturevalue("tmp_path_factory").mktemp("netvet")
        stash[GUESTS] = stash[MAKE_GUESTS](logs)
        request.addfinalizer(stash[GUESTS].switch_off)
    return stash[GUESTS]


@pytest.fixture
@only_if_asked
def guest(netvet_bench: Guests, request: pytest.FixtureRequest) -> Guest:
    """A booted guest on the kernel under test."""
    can_count = netvet_bench.hypervisor.can_count
    if must_count(request.node) and not can_count:
        pytest.skip("counting instructions needs --vm qemu")
    marked = request.node.get_closest_marker("counted") is not None
    racing = "pauses" in request.fixturenames
    if sharing := request.node.get_closest_marker("sharing") is not None:
        from netvet.vm.probe import plugin

        if obstacle := plugin()[1] if can_count else "watching memory needs --vm qemu":
            pytest.skip(obstacle)
    booted = netvet_bench.guest(counted=marked and can_count, racing=racing, sharing=sharing)
    netvet_bench.begin(request.node.name.removeprefix("test_").rstrip("]"))
    return booted


@pytest.fixture
@only_if_asked
def pauses(netvet_bench: Guests, guest: Guest, request: pytest.FixtureRequest) -> Pauses:
    """`pauses.force()` holds a CPU at places in the changed functions. Time nothing beside it."""
    seed = request.config.stash.get(SEED, 0)
    return netvet_bench.pauses(seed) or pytest.skip("there is no changed function to pause in")


@pytest.fixture
@only_if_asked
def nested(netvet_bench: Guests, guest: Guest) -> Callable[..., VhostTap]:
    """`nested(queues=1, iommu=False)`: a guest inside `guest`, behind its vhost-net."""
    return netvet_bench.nested


@pytest.fixture
@only_if_asked
def record(netvet_bench: Guests, request: pytest.FixtureRequest) -> Record:
    """`record(METRIC, value)`."""
    from netvet.plugin.record import Record

    request.node.stash[RECORD] = recorder = Record(netvet_bench.subject.side)
    return recorder
