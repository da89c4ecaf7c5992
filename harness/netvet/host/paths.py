"""Where netvet keeps and finds things."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]


def cache_dir() -> Path:
    chosen = os.environ.get("NETVET_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("netvet")


def bundled(name: str) -> Path:
    """`kconfigs` or `patches`: inside the package in a wheel, at the top of a checkout."""
    installed = PACKAGE / "bundled" / name
    return installed if installed.is_dir() else PACKAGE.parents[1] / name
