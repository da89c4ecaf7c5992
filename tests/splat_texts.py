"""Kernel reports, in the form that the console shows."""

from netvet.model.trial import Trial
from netvet.vm import splats


def splat(head, stack=""):
    """`stack` names the frames, innermost first. `?name` is one that the unwinder doubts."""
    frames = [
        name if name[0] == "<" else f"{name.replace('?', '? ')}+0x1f/0x80" for name in stack.split()
    ]
    lines = [*head.split("\n"), *(["Call Trace:", *frames, "</TASK>"] if stack else [])]
    return "".join(f"[   12.345678] {line}\n" for line in lines)


def sign(text):
    return splats.signature(splats.FAULT.search(text)[1], text)


def fault(trace, signature=None, **place):
    signature = f"guest: {signature or sign(trace)}"
    place = {"scenario": "flood", "side": "patched", "round": 1} | place
    return Trial(outcome="kernel-fault", signature=signature, trace=trace, **place)


def hung(stack, task="tc"):
    return splat(f"INFO: task {task}:88 blocked for more than 20 seconds.", stack)


OLD_HUNG = "INFO: task blocked for more than  seconds."
