"""Builds, boots and measures a Linux networking patch series against its base."""

from netvet import aliases

__version__ = "0.1.0"

aliases.install()
