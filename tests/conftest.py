from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's postings and test files, which are kept beside the checkout."""
    if not (SHARED / "series").is_dir():
        pytest.skip("the posted series and public samples are not in ../shared")
    return SHARED
