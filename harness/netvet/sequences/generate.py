"""Sequences from a seed. Each area has an opening, and then steps drawn by weight."""

import fnmatch
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from random import Random

from netvet.sequences import qdiscs
from netvet.sequences.qdisc_options import VARIANTS
from netvet.sequences.steps import OPERATIONS, Step, drawn, step

#: The name under which they are selected and reported.
SCENARIO = "sequences"
Steps = tuple[Step, ...]
#: Of a qdisc, beside the file of its name.
_SOURCES = {
    **dict.fromkeys(("pfifo", "bfifo", "pfifo_head_drop"), ("net/sched/sch_fifo.c",)),
    "fq_codel": ("include/net/codel*.h",),
    "sfq": ("include/net/red.h",),
    "mqprio": ("net/sched/sch_mqprio_lib.[ch]",),
}


def qdiscs_in(files: Collection[str]) -> tuple[str, ...]:
    """The kinds that sequences know, and that have their code in one of these files."""
    kinds = (*qdiscs.LEAVES, *qdiscs.PARENTS)
    globs = {kind: (f"net/sched/sch_{kind}.c", *_SOURCES.get(kind, ())) for kind in kinds}
    return tuple(kind for kind in kinds if any(fnmatch.filter(files, g) for g in globs[kind]))


def _weights(**weights: int) -> list[str]:
    return [name for name, weight in weights.items() for _ in range(weight)]


_LINK = _weights(link=2, bounce=2, set_mtu=1, set_txqueuelen=2, set_feature=2, wait=1, move=1)
_LINK += _weights(ask_ethtool=1, set_coalescing=1, set_clsact=1, set_qdisc=2)
_NAPI = _weights(set_xdp=4, thread_napi=1, defer_napi=1)
_TUN = _weights(detach=4, attach=3, open_queue=3, close_queue=3, persist=1, set_owner=1, steer=1)
_TUN += _weights(set_offloads=1, set_header_size=1, set_endianness=1, set_sndbuf=1, set_carrier=1)
_TUN += _weights(set_filter=2, set_signals=1, try_link_type=1, ask_tun=1, misuse_tun=1)
_VETH = _weights(set_channels=4, set_feature=6, link=3, set_qdisc=2)
_VHOST = _weights(set_backend=3, reset_vhost=1, ask_vhost=1, set_sndbuf=3, set_xdp=3, link=2)
_VHOST += _weights(set_clsact=1, set_mapping=1)
_VHOST += _weights(detach=1, attach=1, set_txqueuelen=1, set_coalescing=1, set_qdisc=1)
_QDISC = _weights(set_qdisc=6, change_qdisc=6, delete_qdisc=2, set_class=2, delete_class=2, wait=2)
_QDISC += _weights(classify=2, set_clsact=2, ask_classes=1, bounce=1, set_txqueuelen=2, link=1)
_QDISC += _weights(set_channels=1, detach=1, attach=1, set_mtu=1, spread=1, set_departures=1)
#: The parameters by which one step builds on another.
_LAYOUT = {"device", "target", "place", "kind", "queue", "queues", "up", "feature", "packet_info"}
_NESTED = [(kind, "") for kind in qdiscs.LEAVES]
_NESTED += product(qdiscs.PARENTS, (*qdiscs.LEAVES, *qdiscs.PARENTS[:4]))


def _tun(random: Random, number: int) -> list[Step]:
    veth = [drawn(random, "add_veth", up=True), step("set_feature", device="veth1", on=True)]
    full = number % 4 == 1
    fixed = {"up": True, "backpressure": True, "steered": True} if full else {}
    steps = [drawn(random, "add_tap", **fixed), *veth * (random.random() < 0.15)]
    if full:  # A drawn burst fills no ring of the usual length.
        steps += [step("set_txqueuelen", length=10), step("send", count=80, flows=16)]
    return steps + [drawn(random, "set_xdp", device="tap0", target="tap0")] * (number % 6 == 0)


def _ring(random: Random) -> list[Step]:
    """What it takes for packets from veth0 to pass through veth1's ring."""
    napi = step("set_feature", device="veth1", feature="gro", on=True)
    if random.random() < 0.4:
        napi = drawn(random, "set_xdp", device="veth1", generic=False)
    steps = [step("set_feature", device="veth0", feature="tso", on=False), napi]
    return [*steps, drawn(random, random.choice(["thread_napi", "defer_napi"]), device="veth1")]


def _veth(random: Random, number: int) -> list[Step]:
    steps = [drawn(random, "add_veth"), *_ring(random)[: random.choice([0, 2, 3, 3])]]
    held_back = len(steps) > 3
    if random.random() < 0.3:
        steps.append(drawn(random, "set_xdp", device="veth0", target="veth0", generic=False))
    if random.random() < 0.5:
        kind = random.choice(["pfifo", "mq", "fq_codel"])
        steps.append(step("set_qdisc", device="veth0", kind=kind))
    if held_back and number % 3 == 0:
        # A drawn burst fills one ring at most.
        packets = 300 * int(steps[0].arguments["queues"])
        steps.append(step("send", device="veth0", count=packets, flows=16))
    return steps + [step("add_tap")] * (random.random() < 0.15)


def _vhost(random: Random, number: int) -> list[Step]:
    queues, header = random.choice([1, 1, 1, 2]), random.choice([12, 12, 12, 0])
    napi = random.choice(["off", "off", "on"])
    fixed = {"kind": "tap", "packet_info": False, "up": True, "napi": napi}
    steps = [drawn(random, "add_tap", queues=queues, header=header, **fixed)]
    steps += [drawn(random, "add_vhost", queue=queue) for queue in range(queues)]
    if steps[1].arguments["iotlb"] and number % 2:
        steps.append(step("set_mapping", mapped=False))
    return steps + [drawn(random, "give_buffers", queue=0)] * (random.random() < 0.6)


def _qdisc(random: Random, number: int, kind: str = "") -> list[Step]:
    """Each pair of a qdisc and its child in turn, flooded and then changed.

    With `kind`, only the pairs that have it.
    """
    pairs = [pair for pair in _NESTED if kind in pair] if kind else _NESTED
    root, child = pairs[number * 37 % len(pairs)]
    if kind in qdiscs.LEAVES and number % 2:  # Only below a shaper does its queue stand.
        root, child = random.choice(["tbf", "htb"]), kind
    queues = 2 if root.startswith("mq") or random.random() < 0.15 else 1
    device = random.choice(["tap0", "veth0"]) if queues == 1 else "veth0"
    if device == "tap0":
        steps = [drawn(random, "add_tap", kind="tap", queues=1, napi="off", up=True)]
    else:
        steps = [step("add_veth", queues=queues), *_ring(random) * (random.random() < 0.5)]
    places = {"": root, "1": child} if child else {"": root}
    for place, each in places.items():
        settings = _settings_around(random, kind, each) if kind else {}
        steps.append(drawn(random, "set_qdisc", device=device, place=place, kind=each, **settings))
    if random.random() < 0.25:
        steps.append(drawn(random, "spread", device=device, place=random.choice([*places])))
    if "fq" in places.values() and random.random() < 0.4:
        steps.append(drawn(random, "set_departures", device=device))
    # A timer of one second then meets the flood.
    steps += [step("wait", ms=900)] * (random.random() < 0.3)
    # Small packets would fit in a shaper's burst, and leave no queue.
    flood = {"count": 80, "size": random.choice([304, 1400, 1400]), "priority": 0, "vlan": False}
    steps.append(drawn(random, "send", device=device, **flood))
    steps += [step("ask_classes", device=device)] * (random.random() < 0.15)
    tight = {"limit": random.choice([3, 3, 1, 0])} if random.random() < 0.4 else {}
    changes = [drawn(random, "change_qdisc", device=device, place=p, **tight) for p in places]
    steps += random.sample(changes, len(changes))
    misuse = drawn(random, "misuse_qdisc", kind=kind or child or root)
    return steps + [misuse] * (random.random() < 0.15)


def _settings_around(random: Random, studied: str, kind: str) -> dict[str, object]:
    """The qdisc that is studied is mostly an unusual one, and the other lets a queue form."""
    if kind == studied:
        return {"variant": random.randint(0, VARIANTS)}
    return {"limit": 1000, "rate": "slow", "variant": 0} if random.random() < 0.6 else {}


@dataclass(frozen=True)
class Area:
    opening: Callable[[Random, int], list[Step]]
    traffic: list[str]
    changes: list[str]


AREAS = {
    "tun": Area(_tun, _weights(send=3, write=3, read=2), _TUN + _LINK + _NAPI),
    "veth": Area(_veth, ["send"], _VETH + _LINK + _NAPI),
    "vhost": Area(_vhost, _weights(transmit=3, give_buffers=2, send=3), _VHOST),
    "qdisc": Area(_qdisc, _weights(send=5, read=1), _QDISC),
}


def _devices(steps: Steps | list[Step]) -> list[str]:
    """Those that were made first are the likeliest."""
    made = {"add_tap": ["tap0"], "add_veth": ["veth0", "veth0", "veth1"]}
    found = [made[each.name] for each in steps if each.name in made] or [["tap0"]]
    return found[0] * 3 + [device for devices in found[1:] for device in devices]


def _another(random: Random, names: list[str], steps: Steps | list[Step]) -> Step:
    """It mostly concerns a device, a queue or a qdisc that the steps before it have made."""
    name, devices = random.choice(names), _devices(steps)
    fixed: dict[str, object] = {"device": random.choice(devices), "target": random.choice(devices)}
    earlier = {each.name: each.arguments for each in steps}
    if random.random() < 0.85 and name != "open_queue":
        fixed["queue"] = random.randrange(int(earlier.get("add_tap", {}).get("queues", 1)))
        if name == "attach" and "detach" in earlier:
            fixed["queue"] = earlier["detach"]["queue"]
        made = [each.arguments for each in steps if each.name == "set_qdisc"]
        if made and name != "set_qdisc" and "place" in OPERATIONS[name].choices:
            qdisc = random.choice(made)
            fixed |= {"place": qdisc["place"], "device": qdisc["device"]}
    return drawn(random, name, **fixed)


def _queues_back(steps: list[Step]) -> list[Step]:
    """A queue that comes back inherits whatever its place was left with."""
    undo = {"detach": "attach", "close_queue": "open_queue"}
    gone = {each.arguments["queue"]: undo[each.name] for each in steps if each.name in undo}
    return [step(name, queue=queue) for queue, name in gone.items()]


def _last_packets(steps: list[Step]) -> Iterator[Step]:
    """A few by every way that the first steps made, to show what the changes have left."""
    first, few = steps[0].arguments, {"count": 16, "flows": 16}
    rings = [each.arguments["queue"] for each in steps if each.name == "add_vhost"]
    if steps[0].name == "add_tap":
        for queue in range(int(first["queues"])):
            yield step("transmit" if queue in rings else "write", queue=queue, **few)
    for device in dict.fromkeys(_devices(steps[:1])):
        yield step("send", device=device, **few)


def sequences(area: str, seed: int, qdisc: str = "") -> Iterator[Steps]:
    """Without end. Each uses only a few kinds of change, so that those meet each other.

    With `qdisc`, each of that area's sets up one of this kind.
    """
    kinds = AREAS[area]
    opening = partial(_qdisc, kind=qdisc) if qdisc else kinds.opening
    for number in count():
        random = Random(f"{qdisc or area} {seed} {number}")
        steps = opening(random, number + seed)
        changes = random.sample(kinds.changes, random.randint(2, 7))
        for _ in range(random.randint(3, 9) if area == "qdisc" else random.randint(6, 14)):
            steps.append(_another(random, random.choice([kinds.traffic, changes]), steps))
            if steps[-1].name in kinds.traffic and random.random() < 0.15:
                steps[-1:] = [step("hurry"), steps[-1], _another(random, changes, steps)]
        # After this, little is left to do anything with.
        if random.random() < 0.2:
            steps.insert(-2, _another(random, ["delete"], steps))
        elif random.random() < 0.7:  # The others end with whatever is still under way.
            steps += _queues_back(steps) * ((number + seed) % 2)
            steps += _last_packets(steps.copy())
        yield tuple(steps)


def _drawn_again(random: Random, old: Step) -> Step:
    kept = {k: v for k, v in old.arguments.items() if k in _LAYOUT or random.random() < 0.6}
    return drawn(random, old.name, **kept)


def mutated(random: Random, area: str, steps: Steps) -> Steps:
    """With a few steps added, dropped or given other values, or the same steps with many."""
    changed, kinds = list(steps), AREAS[area]
    if random.random() < 0.4:
        return tuple(_drawn_again(random, each) for each in steps)
    for _ in range(random.randint(2, 6)):
        at, chance = random.randrange(len(changed)), random.random()
        if chance < 0.4 and len(changed) < 30:
            names = random.choice([kinds.traffic, kinds.changes])
            changed.insert(at + 1, _another(random, names, changed))
        elif chance < 0.5 and at:
            del changed[at]
        elif names := sorted(OPERATIONS[changed[at].name].choices.keys() - {"device"}):
            name = random.choice(names)
            value = random.choice(OPERATIONS[changed[at].name].choices[name])
            changed[at] = changed[at].changed(**{name: value})
    return tuple(changed)
