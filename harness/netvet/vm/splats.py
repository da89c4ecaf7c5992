"""Recognising kernel faults on the console and in the taint flags."""

import re

from netvet.vm import stack
from netvet.vm.decode import FRAME

_STAMP = r"\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? "
#: No stack belongs to these.
_ONE_LINE = (
    r"unregister_netdevice: waiting for|Dead loop on |Virtual device \S+ asks to queue packet"
    r"|\S+: recursion limit reached on datapath|[^\n]*NETDEV WATCHDOG"
)
# Most must open the kernel's line: at boot, harmless notices hold "WARNING:" further in.
FAULT = re.compile(
    rf"{_STAMP}("
    r"(?:WARNING: |BUG: |UBSAN: |Oops: |kernel BUG at |Kernel panic - not syncing|Internal error: "
    r"|Unable to handle kernel |general protection fault|watchdog: .*(?:lockup|LOCKUP)"
    r"|(?:rcu: )?INFO: .*(?:detected.* stall|blocked.* for more than)|ref_tracker: "
    rf"|unreferenced object 0x|Call [Tt]race:|{_ONE_LINE}"
    r")[^\r\n]*)"
)
TRACE_END = re.compile(r"---\[ end (trace|Kernel panic)|Kernel Offset: |Rebooting in ")
LEAK = "memory leak"

_STALL = re.compile(r"watchdog: .*(lockup|LOCKUP)|(rcu: )?INFO: .*detected.* stall")
_CHECK = re.compile(r"WARNING: .*\+0x|kernel BUG at ")
#: What a check that many callers share has found. It stands next to the headline.
_REASON = re.compile(r"refcount_t: [a-z][\w ]+|skb_(over|under)_panic|list_(add|del) \w+")
_TASK = re.compile(
    r"CPU: \d+ PID: \d+ at |,? (on )?CPU#.*|\[[^\]]*\]|(?<=INFO: task ).*:\d+ | Comm:.*"
    r"|(?<=while atomic).*|(?<= code): .*|(?<=in process).*|(?<=workqueue leaked).*"
    r"|(?<=WARNING: ).*(?=still has locks)"
)
#: Group 1 is a source file, whose digits are part of its name.
_NUMBER = re.compile(r"([\w/.-]+\.[chS]\b)|\b0x[0-9a-f]+|\b[0-9a-f]{8,}\b|:?\d+")

_TAINTS = {
    16: "a machine check",
    32: "a bad page",
    128: "an oops",
    512: "a warning",
    16384: "a soft lockup",
}


def report(headline: str, trace: str) -> list[str]:
    """The lines from the headline on, without their times."""
    if re.match(_ONE_LINE, headline):
        return [headline]
    _, found, rest = trace.partition(headline)
    return _lines(headline + (rest if found else f"\n{trace}"))


def _lines(text: str) -> list[str]:
    return [re.sub(f"^{_STAMP}", "", f"{line} ").strip() for line in text.split("\n")]


def has_stack(headline: str, trace: str) -> bool:
    """Whether all that the signature is made from has arrived."""
    return bool(re.match(_ONE_LINE, headline) or stack.END.search(trace.partition(headline)[2]))


def signature(headline: str, trace: str = "") -> str:
    """The kind of fault and the function to blame. A boot, a task or a moved line alters none."""
    lines = report(headline, trace)
    frames = stack.frames(lines)
    if _STALL.match(headline):
        return _joined("CPU stall", [stack.spinner(frames)])
    title = re.sub(rf"( at| in)? {FRAME.pattern}", "", _TASK.sub("", headline))
    title = " ".join(_NUMBER.sub(lambda found: found[1] or "", title).split())
    details = []
    if _CHECK.match(headline):
        near = [*trace.partition(headline)[0].split("\n")[-4:], *lines[1:2]]
        details += [found[0] for line in near if (found := _REASON.search(line))]
        details += [frame.function for frame in frames[:1]]
    elif headline.startswith("WARNING: "):
        details += [lock[1] for line in lines if (lock := stack.LOCK.match(line))][:2]
    return _joined(title, [*details, stack.culprit(frames)])


def leak_signature(leaks: str) -> str:
    """The function that asked for each object, so that the base's leaks hide no others."""
    traces = leaks.split("backtrace")[1:]
    return _joined(LEAK, sorted(stack.culprit(stack.frames(_lines(each))) for each in traces))


def _joined(title: str, details: list[str]) -> str:
    named = ", ".join(dict.fromkeys(filter(None, details)))
    return f"{title} ({named})" if named else title


def taint_faults(mask: int) -> list[str]:
    return [name for bit, name in _TAINTS.items() if mask & bit]
