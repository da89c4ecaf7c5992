"""Recognising kernel faults on the console and in the taint flags."""

import re

# Most must open the kernel's line: at boot, harmless notices hold "WARNING:" further in.
FAULT = re.compile(
    r"\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? ("
    r"(?:WARNING: |BUG: |UBSAN: |Oops: |kernel BUG at |Kernel panic - not syncing|Internal error: "
    r"|Unable to handle kernel |general protection fault|watchdog: .*(?:lockup|LOCKUP)"
    r"|(?:rcu: )?INFO: .*(?:detected.* stall|blocked.* for more than)|ref_tracker: "
    r"|unreferenced object 0x|unregister_netdevice: waiting for|Call [Tt]race:"
    r"|Dead loop on |[^\n]*NETDEV WATCHDOG"
    r")[^\r\n]*)"
)
TRACE_END = re.compile(r"---\[ end (trace|Kernel panic)|Kernel Offset: |Rebooting in ")
_OOPS = re.compile(r"BUG: (kernel NULL|unable to)|Oops|general protection|Unable to|Internal error")

_TAINTS = {
    16: "a machine check",
    32: "a bad page",
    128: "an oops",
    512: "a warning",
    16384: "a soft lockup",
}


def signature(headline: str, trace: str = "") -> str:
    """The headline without what changes between boots, or when a patch moves a line."""
    text = re.sub(r"CPU: \d+ PID: \d+ at |, CPU#.*|\[[^\]]*\]|\+0x\w+/0x\w+", "", headline)
    text = re.sub(r"(INFO: task) \S+", r"\1", text)
    # An oops names its function only further down.
    if _OOPS.match(text) and (place := re.search(r"(?:RIP: \d+:|pc : )(\w+)", trace)):
        text += f" in {place[1]}"
    return re.sub(r"\b(0x)?[0-9a-f]{8,}\b|\d+", "", text).strip()


def taint_faults(mask: int) -> list[str]:
    return [name for bit, name in _TAINTS.items() if mask & bit]
