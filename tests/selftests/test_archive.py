"""What the guest gets, and tdc's driver on a stand-in for tdc."""

import json
import subprocess
import sys
import tarfile

from netvet.host.arch import host_arch
from netvet.host.paths import PACKAGE
from netvet.kernel.selftest_archive import ROOT, pack
from netvet.kernel.selftests import build_selftests, parse_selftests
from netvet.kernel.tree import Blob, FolderTree
from netvet.net import ktap
from standin import write_tree

KEPT = (
    *(
        "net/lib/py/a.py",
        "net/lib/sh/a.sh",
        "drivers/net/lib/py/b.py",
        "drivers/net/hw/lib/py/c.py",
    ),
    *("tc-testing/tc-tests/qdiscs/q.json", "tc-testing/plugin-lib/p.py", "tc-testing/scripts/s.sh"),
)
LEFT = ("net/a.c", "net/other/Makefile", "net/other/t.sh", "lib/t.sh", "mm/t.sh")


def test_libraries_and_data_are_packed(tmp_path):
    source = write_tree(tmp_path / "linux", {f"{ROOT}/{name}": "" for name in KEPT + LEFT})
    write_tree(
        source, {"tools/net/ynl/pyynl/lib/y.py": "", "Documentation/netlink/specs/s.yaml": ""}
    )
    (tmp_path / "private").write_text("")
    (source / ROOT / "net/link").symlink_to(tmp_path / "private")
    pack(["drivers/net/hw", "tc-testing"], source, tmp_path / "a.tar")
    with tarfile.open(tmp_path / "a.tar") as tar:
        assert set(tar.getnames()) == {
            *KEPT,
            *("net/lib/ynl/pyynl/lib/y.py", "net/lib/specs/s.yaml"),
            *("kselftest-list.txt", "bin/udevadm"),
        }


def test_cases_that_a_series_adds_are_packed_without_make(tree, progress):
    folders = ("tools", "scripts", "include/uapi", "Documentation/netlink")
    folders += (f"{host_arch().source_dir}/include/uapi",)
    write_tree(tree, {"MAINTAINERS": ""} | {f"{folder}/file": "" for folder in folders})
    name, tests = "tc-testing/tc-tests/qdiscs/q.json", parse_selftests(["tc-testing:qdiscs/q"])
    overlay = {f"{ROOT}/{name}": Blob(b"[]")}
    archive = build_selftests(tests, FolderTree(tree), overlay, progress, sandbox=False)
    with tarfile.open(archive) as tar:
        assert name in tar.getnames()


TDC = """
import json, os, sys
NAMES = {"NS": "n"}
def main():
    [case] = json.load(open(sys.argv[-1]))
    assert NAMES == {"NS": "n"}
    NAMES["NS"] += "-used"
    os.write(1, b"...")  # As scapy does.
    print("why:", case["setup"])
    print(case["says"])
    sys.exit(0)
"""


def test_no_tdc_case_keeps_another_from_running(tmp_path):
    def case(name, **fields):
        return {"id": name, "name": "x #1", "setup": [], "teardown": [], **fields}

    cases = [
        case("a", says="not ok 1 a - x", setup=["too new"]),
        case("b"),
        case("c", plugins={"requires": ["scapyPlugin"]}),
        case("d", says="ok 1 d - x # skipped - probe"),
        case("e", says="ok 1 e - x"),
    ]
    plugin = "class SubPlugin: pass"
    write_tree(
        tmp_path, {"tdc.py": TDC, "plugin-lib/nsPlugin.py": plugin, "q.json": json.dumps(cases)}
    )
    driver = [sys.executable, "-S", PACKAGE / "scenarios/run_tdc.py", "q.json"]
    done = subprocess.run(driver, cwd=tmp_path, capture_output=True, text=True)
    found = ktap.parse(done.stdout)
    assert [one.status for one in found] == [*["assertion"] * 2, *["skipped"] * 2, "passed"]
    assert (found[0].name, done.returncode) == ("a - x 1", 1) and "too new" in found[0].output
