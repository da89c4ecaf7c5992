"""Calls that netdev wants no more of."""

import re
from collections.abc import Iterator

from netvet.check.csource import only_code
from netvet.check.result import Finding
from netvet.check.steps import Step, with_excerpts, written_findings

#: What to call in the place of each.
SUCCESSORS = {
    "dev_hold": "netdev_hold",
    "dev_put": "netdev_put",
    "get_net": "get_net_track",
    "put_net": "put_net_track",
    "init_dummy_netdev": "alloc_netdev_dummy",
}
_PARAMETER = r"\w*module_param\w*"


def deprecated_api(step: Step) -> Iterator[Finding]:
    texts = step.c_texts()
    codes = [{path: only_code(text) for path, text in side.items()} for side in texts]

    def calls(name: str, message: str) -> tuple[list[Finding], bool]:
        """Those that the patch writes, and whether it leaves more than it found."""
        before, after = (
            with_excerpts(_calls(name, message, code), side)
            for code, side in zip(codes, texts, strict=True)
        )
        return written_findings(step, before, after), len(after) > len(before)

    written, more = calls(_PARAMETER, "netdev takes no new module parameters")
    yield from (one.model_copy(update={"level": "fail" if more else "warn"}) for one in written)
    for name, successor in SUCCESSORS.items():
        written, more = calls(name, f"{name}() is deprecated; call {successor}()")
        if more:
            yield from written


def _calls(name: str, message: str, codes: dict[str, str]) -> Iterator[Finding]:
    for path, code in codes.items():
        for found in re.finditer(rf"\b{name}\s*\(", code):
            line = code.count("\n", 0, found.start()) + 1
            yield Finding(level="warn", message=message, file=path, line=line)
