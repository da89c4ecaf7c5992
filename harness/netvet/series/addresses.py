"""Mail addresses in headers and trailers."""

import re

_WORD = re.compile(r"[^\s<>,;:\"()\[\]]+")


def addresses(text: str) -> tuple[str, ...]:
    """In lower case. The email package gives up on a whole list over one badly quoted name."""
    words = (word.strip("'") for word in _WORD.findall(text.lower()))
    return tuple(dict.fromkeys(word for word in words if "@" in word[1:-1]))
