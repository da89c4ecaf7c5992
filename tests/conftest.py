import io
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from netvet.host.progress import Progress
from standin import write_tree

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's postings and test files, which are kept beside the checkout."""
    if not (SHARED / "series").is_dir():
        pytest.skip("the posted series and public samples are not in ../shared")
    return SHARED


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NETVET_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CCACHE_DIR", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def progress():
    return Progress(io.StringIO())


@pytest.fixture
def tree(tmp_path, private_cache):
    """A stand-in kernel tree, with a cache of its own."""
    return write_tree(tmp_path / "a linux tree")


@pytest.fixture
def retry_waits(monkeypatch):
    """The seconds that HTTP requests would have waited between their tries."""
    waits = []
    clock = SimpleNamespace(time=time.time, sleep=waits.append)
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    return waits
