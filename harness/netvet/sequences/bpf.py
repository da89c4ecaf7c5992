"""The few BPF programs that sequences attach, as instructions, so that no compiler is needed."""

import struct

from netvet.sequences.packets import LANE_AT, QUEUE_AT, SEEN_AT
from netvet.sequences.program import Program

#: The descriptor of the program that was loaded last.
LOADED = 90
SOCKET_FILTER, CLASSIFIER, XDP = 1, 3, 6
XDP_ACTIONS = ("pass", "drop", "tx", "redirect", "mixed", "aborted", "invalid")
XDP_EDITS = ("meta", "trim", "pad", "push", "pop", "mixed")

_MOV, _MOV_REG, _ADD, _AND, _MUL = 0xB7, 0xBF, 0x07, 0x57, 0x27
_ADD_REG, _MOD, _STORE32_REG = 0x0F, 0x97, 0x63
_LOAD32, _LOAD8, _STORE8, _STORE32, _STORE8_REG = 0x61, 0x71, 0x72, 0x62, 0x73
_IF_NOT, _IF_WITHIN, _CALL, _EXIT = 0x55, 0xBD, 0x85, 0x95
_REDIRECT, _ADJUST_HEAD, _SET_HASH, _ADJUST_META, _ADJUST_TAIL = 23, 44, 48, 54, 65
_NOW, _SET_STAMP, _MONOTONIC = 5, 192, 1
_DROP, _PASS, _TX = 1, 2, 3
_MARK, _RX_QUEUE, _PRIORITY = 8, 16, 32


def _do(code: int, to: int = 0, source: int = 0, offset: int = 0, value: int = 0) -> bytes:
    return struct.pack("=2Bhi", code, to | source << 4, offset, value)


def _return(value: int) -> bytes:
    return _do(_MOV, value=value) + _do(_EXIT)


def _if(register: int, value: int, then: bytes) -> bytes:
    return _do(_IF_NOT, register, offset=len(then) // 8, value=value) + then


def _adjust(helper: int, by: int) -> bytes:
    return _do(_MOV_REG, 1, 6) + _do(_MOV, 2, value=by) + _do(_CALL, value=helper)


def xdp(action: str, target: int, edit: str = "none") -> bytes:
    """A packet is sent on only once, so that no two programs play with it for ever.

    `mixed` goes by the lane, so that 16 flows have each of four edits with each of four actions.
    """
    redirect = _do(_MOV, 1, value=target) + _do(_MOV, 2) + _do(_CALL, value=_REDIRECT) + _do(_EXIT)
    by_lane = _do(_LOAD8, 4, 2, LANE_AT) + _do(_AND, 4, value=3)
    by_lane += _if(4, 1, _return(_DROP)) + _if(4, 2, _return(_TX)) + _if(4, 3, redirect)
    endings = {
        "pass": _return(_PASS),
        "drop": _return(_DROP),
        "tx": _return(_TX),
        "redirect": redirect,
        "mixed": by_lane + _return(_PASS),
        "aborted": _return(0),
        "invalid": _return(77),
    }
    bounds = _do(_LOAD32, 2, 6) + _do(_LOAD32, 3, 6, 4) + _do(_MOV_REG, 4, 2)
    bounds += _do(_ADD, 4, value=14) + _do(_IF_WITHIN, 4, 3, 2) + _return(_DROP)
    edits = {
        "none": b"",
        "meta": _adjust(_ADJUST_META, -8),
        "trim": _adjust(_ADJUST_TAIL, -8),
        "pad": _adjust(_ADJUST_TAIL, 8),
        "push": _adjust(_ADJUST_HEAD, -4) + bounds + _do(_STORE32, 2, value=2),
        "pop": _adjust(_ADJUST_HEAD, 4),
    }
    edits["mixed"] = _do(_LOAD8, 7, 2, LANE_AT) + _do(_AND, 7, value=12)
    for lanes, name in enumerate(("pop", "push", "trim", "pad")):
        edits["mixed"] += _if(7, 4 * lanes, edits[name])
    start = _do(_MOV_REG, 6, 1) + bounds + _do(_LOAD8, 4, 2, SEEN_AT) + _if(4, 9, _return(_PASS))
    start += _do(_LOAD32, 4, 6, _RX_QUEUE) + _do(_STORE8_REG, 2, 4, QUEUE_AT)
    return start + edits[edit] + bounds + _do(_STORE8, 2, 0, SEEN_AT, 9) + endings[action]


def by_mark() -> bytes:
    return _do(_LOAD32, 0, 1, _MARK) + _do(_EXIT)


def keeping(length: int) -> bytes:
    """Drops the packets with an odd mark, and cuts the others to `length`."""
    return (
        _do(_LOAD32, 2, 1, _MARK) + _do(_AND, 2, value=1) + _if(2, 1, _return(0)) + _return(length)
    )


def hash_from_mark() -> bytes:
    """The kernel's own hash of a flow differs from boot to boot."""
    spread = _do(_LOAD32, 2, 1, _MARK) + _do(_ADD, 2, value=1) + _do(_MUL, 2, value=-0x61C88647)
    return spread + _do(_CALL, value=_SET_HASH) + _return(-1)


def priority_from_mark(first: int, count: int) -> bytes:
    chosen = _do(_LOAD32, 2, 1, _MARK) + _do(_MOD, 2, value=count) + _do(_ADD, 2, value=first)
    return chosen + _do(_STORE32_REG, 1, 2, _PRIORITY) + _return(-1)


def departure_from_mark(ns: int) -> bytes:
    """The lanes' delays are shuffled, so that a later packet may be due sooner."""
    now = _do(_MOV_REG, 6, 1) + _do(_CALL, value=_NOW)
    due = _do(_LOAD32, 2, 6, _MARK) + _do(_MUL, 2, value=7) + _do(_AND, 2, value=15)
    due += _do(_MUL, 2, value=ns) + _do(_ADD_REG, 2, 0)
    stamp = _do(_MOV_REG, 1, 6) + _do(_MOV, 3, value=_MONOTONIC) + _do(_CALL, value=_SET_STAMP)
    return now + due + stamp + _return(-1)


def load(program: Program, kind: int, code: bytes, *, frags: bool = False) -> int:
    places = program.put(code), program.put(b"GPL\0")
    attr = struct.pack("=2I2Q20xI", kind, len(code) // 8, *places, 32 * frags)
    return program.call("bpf", 5, attr, len(attr), keep_as=LOADED)


def attach_to_egress(program: Program, index: int) -> int:
    return program.call("bpf", 8, struct.pack("=4I", index, LOADED, 47, 0), 16)
