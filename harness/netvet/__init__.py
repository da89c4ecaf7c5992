"""Builds, boots and measures a Linux networking patch series against its base."""

__version__ = "0.1.0"
