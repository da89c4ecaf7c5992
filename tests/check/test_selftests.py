import pytest

from check.minilinux import findings, listing, mail, statuses
from standin import diff, write_tree

NET = "tools/testing/selftests/drivers/net/"
MORE = "TEST_INCLUDES := $(wildcard lib/*.py)\n"
FILES = {
    "Makefile": listing("bridge.sh", "ping.py") + MORE,
    ".gitignore": "old\n",
    "config": "CONFIG_TUN=y\n",
    "hw/Makefile": listing("c.sh", "b.sh", "a.sh"),
}


def listed(*entries):
    return {"Makefile": listing(*entries) + MORE}


@pytest.fixture
def review(check, linux):
    write_tree(linux / NET, FILES)

    def review(files):
        changes = (diff(NET + name, FILES.get(name), text) for name, text in files.items())
        return check(mail("".join(changes)), "selftest")

    return review


@pytest.mark.parametrize(
    ("files", "levels"),
    [
        ({"mtu.sh": "true\n"}, ["fail"]),
        ({"mtu.py": "pass\n"}, ["fail"]),
        ({"mtu.sh": "true\n", **listed("bridge.sh", "mtu.sh", "ping.py")}, []),
        ({"mtu.sh": "true\n", **listed("bridge.sh", "ping.py", "mtu.sh")}, ["fail"]),
        ({"ridge.sh": "true\n"}, ["warn"]),
        ({"new/mtu.sh": "true\n"}, ["fail"]),
        ({"lib/mtu.py": "pass\n"}, []),
        ({"lib/deep/mtu.py": "pass\n"}, ["fail"]),
        ({"mtu.c": "int a;\n"}, ["fail", "fail"]),
        ({"mtu.c": "int a;\n", **listed("mtu")}, ["fail"]),
        ({"mtu.c": "int a;\n", ".gitignore": "mtu\nold\n", **listed("mtu")}, []),
        ({"mtu.bpf.c": "int a;\n", "mtu.h": "int a;\n"}, []),
        ({"config": "CONFIG_TUN=y\nCONFIG_DUMMY=y\n"}, ["fail"]),
        ({"config": "CONFIG_TUN=y\nCONFIG_VETH=y\n"}, []),
        ({"config": None}, []),
    ],
)
def test_a_selftest_is_wired_in(review, files, levels):
    assert [one.level for one in findings(review(files), "selftest")] == levels


def test_old_disorder_warns_once(review):
    for last, levels in (("d.sh", ["warn"]), ("0.sh", ["fail", "warn"])):
        done = review({"hw/Makefile": listing("c.sh", "b.sh", "a.sh", last)})
        assert [one.level for one in findings(done, "selftest")] == levels


def test_other_selftests_are_not_netdevs(check):
    text = mail(diff("tools/testing/selftests/mm/new.sh", None, "true\n"))
    assert statuses(check(text, "selftest"), "selftest") == ["skip"]
