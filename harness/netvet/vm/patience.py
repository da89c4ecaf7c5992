"""Longer time limits, for a host that is far slower than hardware."""

import os
import re

from netvet.errors import InputError


def patience() -> int:
    """What every wait for a guest is multiplied by."""
    text = os.environ.get("NETVET_PATIENCE", "").strip() or "1"
    if not re.fullmatch(r"[1-9][0-9]?", text):
        raise InputError(f"NETVET_PATIENCE is {text!r}; it takes a whole number from 1 to 99")
    return int(text)
