"""Which of the kernel's selftests concern a change."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from typing import Protocol

from netvet.kernel import tdc
from netvet.kernel.selftest_archive import ROOT
from netvet.kernel.selftests import parse_selftests
from netvet.kernel.tree import Blob


class Files(Protocol):
    """A `Tree`, or one with patches on it."""

    def read(self, path: str) -> Blob | None: ...


def _tdc(folder: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{tdc.COLLECTION}:{folder}/{name}" for name in names)


_TUN, _TAP, _VETH = "net:tun", "net:tap", "net:veth.sh"
#: What a file's name does not tell.
_CONCERNS = {
    ("drivers/net/tun.c", f"{ROOT}/net/tun.c", f"{ROOT}/net/tuntap_helpers.h"): (_TUN,),
    ("drivers/net/tap.c", "drivers/net/macvtap.c", "include/linux/if_tap.h"): (_TAP,),
    (f"{ROOT}/net/tap.c",): (_TAP,),
    ("drivers/net/tun_vnet.h", "include/*linux/if_tun.h"): (_TUN, _TAP),
    ("include/*linux/virtio_net.h", "include/linux/skb_array.h"): (_TUN, _TAP),
    # No selftest opens vhost-net. These test the devices behind it.
    ("drivers/vhost/net.c", "drivers/vhost/vhost.[ch]"): (_TUN, _TAP),
    ("drivers/net/veth.c", "include/uapi/linux/veth.h", f"{ROOT}/net/veth.sh"): (_VETH,),
    ("include/linux/ptr_ring.h",): (_TUN, _TAP, _VETH, *_tdc("qdiscs", "pfifo_fast")),
    (
        *("net/sched/sch_generic.c", "net/sched/sch_api.c"),
        *("include/net/sch_generic.h", "include/*/pkt_sched.h"),
    ): _tdc("qdiscs", *tdc.COMMON_QDISCS),
    ("net/sched/sch_cake.c",): _tdc("qdiscs", "cake_mq"),
    ("net/sched/sch_mqprio_lib.[ch]",): _tdc("qdiscs", "mqprio", "taprio"),
    ("include/net/codel*.h",): _tdc("qdiscs", "codel", "fq_codel"),
    ("net/sched/cls_api.c",): _tdc("infra", "filter") + _tdc("filters", "matchall"),
    ("net/sched/act_api.c",): _tdc("infra", "actions") + _tdc("actions", "gact"),
    ("net/sched/em_*.c", "net/sched/ematch.c"): _tdc("filters", "basic"),
    ("net/sched/act_meta_*.c",): _tdc("actions", "ife"),
}
_FOLDERS = {"sch": "qdiscs", "cls": "filters", "act": "actions"}


def concerning(changed_files: Iterable[str], tree: Files) -> list[str]:
    """Names for `--selftests`, of the tests in `tree` for tun, tap, veth, vhost-net and tc."""
    names = sorted({name for path in changed_files for name in _candidates(path)})
    return [str(test) for test in parse_selftests(names) if any(map(tree.read, test.paths))]


def _candidates(path: str) -> Iterator[str]:
    if found := re.fullmatch(r"net/sched/(sch|cls|act)_(\w+)\.[ch]", path):
        yield from _tdc(_FOLDERS[found[1]], found[2])
    if found := re.fullmatch(rf"{ROOT}/{tdc.COLLECTION}/{tdc.CASES}/(\w+)/([\w-]+)\.json", path):
        yield from _tdc(found[1], found[2])
    for globs, names in _CONCERNS.items():
        if any(fnmatch(path, glob) for glob in globs):
            yield from names
