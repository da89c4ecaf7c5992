"""Builds, boots and measures a Linux networking patch series against its base."""
