"""pytest offers a plugin's fixtures to every project, and `record` or `guest` may be another's."""

import inspect
import sys
from collections.abc import Callable

import pytest

#: False under plain pytest, unless its command line names netvet.
ASKED: pytest.StashKey[bool] = pytest.StashKey()
#: On a test that got one of netvet's fixtures.
SERVED: pytest.StashKey[bool] = pytest.StashKey()
_MARKERS = {"touches", "counted", "sharing"}
#: What scenarios are written with. The plugin imports none of it by itself.
_LIBRARY = ("netvet.model", "netvet.net", "netvet.scenarios", "netvet.vm")


def only_if_asked(make: Callable[..., object]) -> Callable[[pytest.FixtureRequest], object]:
    """Keeps a fixture, and those that it takes, from a test that shows no sign of meaning it."""
    name = make.__name__

    def fixture(request: pytest.FixtureRequest) -> object:
        marks = {mark.name for mark in request.node.iter_markers()}
        if not (request.config.stash.get(ASKED, True) or marks & _MARKERS):
            try:
                return request.getfixturevalue(name)  # The one that this hides.
            except pytest.FixtureLookupError as error:
                if error.argname != name:
                    raise
            # Nothing but a scenario asks for a guest that no other plugin offers.
            imported = any(package in sys.modules for package in _LIBRARY)
            if not (imported or {"guest", "nested"} & set(request.fixturenames)):
                hint = "for netvet's, pass -p netvet or any --netvet-* option"
                pytest.fail(f"fixture {name!r} not found; {hint}", pytrace=False)
        request.node.stash[SERVED] = True
        return make(*map(request.getfixturevalue, inspect.signature(make).parameters))

    # Not functools.wraps, by which pytest would set up what `make` takes.
    fixture.__name__, fixture.__doc__ = name, make.__doc__
    return fixture
