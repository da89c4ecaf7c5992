"""--each-patch, --selftests, --profile debug, and --thorough, which is all three."""

import re
from collections import Counter
from itertools import product

import pytest

from netvet.kernel import tdc
from netvet.model.base import PART
from netvet.report.store import read_result

pytestmark = [pytest.mark.kernel, pytest.mark.extended]
VHOST = ("--each-patch", "-k", "vhost_xdp_drop and fq_codel and threads1", "--rounds", 1)
SELFTESTS = ("--selftests", "net:veth.sh,net:tun,net:tap", "-k", "selftest")
DEBUG = ("--profile", "debug")


@pytest.mark.parametrize(
    ("series", "order"),
    [("tun-backpressure", (1, 2, 4, 3)), ("tun-backpressure-v11.mbox", (1, 3, 4, 2))],
)
def test_the_stop_before_the_waker_stalls_at_that_patch(run, find, rearranged, series, order):
    done = run(rearranged(find(series), order), *VHOST)
    assert done.status == 1, done.said
    assert [(f["kind"], f["patch"]) for f in done.failures] == [("stall", 3)]


def test_the_posted_tun_series_works_after_every_patch(run, shared):
    done = run(shared / "series/tun-backpressure-v11.mbox", *VHOST)
    assert (done.status, done.failures) == (0, []), done.said


def test_a_patch_that_breaks_one_case_of_a_selftest(run, plant):
    refuse_gso = (
        "{ struct iov_iter peek = *from; struct virtio_net_hdr h;"
        " if (copy_from_iter_full(&h, sizeof(h), &peek) && h.gso_type) return -EINVAL; }"
    )
    done = run(plant("drivers/net/tap.c", "static ssize_t tap_get_user(", refuse_gso), *SELFTESTS)
    assert done.status == 1, done.said
    [failure] = [failure for failure in done.failures if failure["blame"] == "series"]
    assert failure["params"]["test"] == "net:tap" and "udp_gso" in failure["params"]["case"]


PLANTED = {
    "use after free": (
        "{ char *p = kmalloc(8, GFP_KERNEL); kfree(p); OPTIMIZER_HIDE_VAR(p); WRITE_ONCE(*p, 1); }",
        "KASAN: slab-use-after-free",
    ),
    "lock inversion": (
        "{ static DEFINE_MUTEX(a); static DEFINE_MUTEX(b);"
        " mutex_lock(&a); mutex_lock(&b); mutex_unlock(&b); mutex_unlock(&a);"
        " mutex_lock(&b); mutex_lock(&a); mutex_unlock(&a); mutex_unlock(&b); }",
        "circular locking dependency",
    ),
    "leak": (
        "for (int i = 0; i < 9; i++) { char *p = kzalloc(99, GFP_KERNEL); OPTIMIZER_HIDE_VAR(p); }",
        "kmemleak",
    ),
}
OPENS_TUN = """
def test_own(guest):
    guest.run("sh", "-c", ": < /dev/net/tun")
"""


@pytest.mark.parametrize("fault", PLANTED)
def test_the_debug_profile_names_file_and_line(run, plant, tmp_path, fault):
    statement, report = PLANTED[fault]
    patch = plant("drivers/net/tun.c", "static int tun_chr_open(", statement)
    line = int(re.search(r"@@ -(\d+)", patch.read_text())[1]) + 3
    (tmp_path / "test_own.py").write_text(OPENS_TUN)
    done = run(patch, *DEBUG, "--scenarios", tmp_path / "test_own.py", "-k", "own")
    assert done.status == 1, done.said
    [failure] = done.failures
    assert report in failure["message"]
    assert f"drivers/net/tun.c:{line}" in failure["trace"]


def test_the_bundled_stack_passes_a_thorough_run(run):
    done = run("--thorough")
    assert done.status == 0, done.said
    assert len(done.result["patch_costs"]) > 1
    debug, selftests = (read_result(done.out / "logs" / name) for name in ("debug", "selftests"))
    assert not debug.comparisons
    assert {t.outcome for t in debug.trials if t.side == "patched"} == {"passed"}
    passed = Counter(
        (trial.side, trial.params["test"])
        for trial in selftests.trials
        if trial.outcome == "passed" and PART in trial.params
    )
    tests = ["net:veth.sh", "net:tun", "net:tap"]
    tests += [f"{tdc.COLLECTION}:qdiscs/{name}" for name in tdc.COMMON_QDISCS]
    assert [each for each in product(("base", "patched"), tests) if passed[each] < 2] == []
