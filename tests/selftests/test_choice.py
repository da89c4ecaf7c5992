"""Naming selftests, their options, and `auto`."""

import json
import venv
from types import SimpleNamespace

import pytest

from netvet.errors import InputError, MachineError
from netvet.host import requirements
from netvet.kernel import tdc
from netvet.kernel.config import Config
from netvet.kernel.selftest_archive import ROOT
from netvet.kernel.selftest_choice import concerning
from netvet.kernel.selftests import parse_selftests, with_options
from netvet.kernel.tree import Blob, FolderTree
from netvet.model.request import KernelRequest, RunRequest
from netvet.model.series import Series
from netvet.validate.auto_selftests import resolve_auto
from netvet.validate.selftests import Selftests, open_selftests
from selftest_bench import Printer, empty_archive, trials_of
from standin import patch, write_tree

CASES = f"{ROOT}/tc-testing/tc-tests"
COMMON = sorted(f"tc-testing:qdiscs/{name}" for name in tdc.COMMON_QDISCS)


@pytest.fixture
def linux(tree):
    files = [f"qdiscs/{name}" for name in (*tdc.COMMON_QDISCS, "drr")] + [
        "filters/fw",
        "actions/nat",
    ]
    write_tree(tree, {f"{CASES}/{name}.json": "[]\n" for name in files})
    others = ("net/tun.c", "net/tap.c", "net/veth.sh", "tc-testing/tdc.py")
    write_tree(tree, {f"{ROOT}/{name}": "" for name in others})
    write_tree(tree, {f"{ROOT}/tc-testing/config": "CONFIG_NET_SCH_DRR=m\n"})
    return FolderTree(tree)


@pytest.mark.parametrize(
    ("changed", "names"),
    [
        ("drivers/net/tun.c", ["net:tun"]),
        ("drivers/net/tap.c drivers/net/veth.c", ["net:tap", "net:veth.sh"]),
        ("drivers/vhost/net.c drivers/net/tun.c", ["net:tap", "net:tun"]),
        ("net/sched/sch_fq.c", ["tc-testing:qdiscs/fq"]),
        (
            "net/sched/cls_fw.c net/sched/act_nat.c",
            ["tc-testing:actions/nat", "tc-testing:filters/fw"],
        ),
        ("net/sched/sch_generic.c", COMMON),
        ("net/sched/sch_api.c net/sched/sch_htb.c", COMMON),
        (f"{CASES}/qdiscs/drr.json", ["tc-testing:qdiscs/drr"]),
        ("net/sched/sch_blackhole.c fs/open.c", []),
    ],
)
def test_the_tests_that_concern_a_change(linux, changed, names):
    assert concerning(changed.split(), linux) == names


def test_auto_sees_what_the_series_adds_and_removes(linux, tree, progress):
    patches = (
        patch(f"{CASES}/qdiscs/novel.json", None, "[]\n"),
        patch(f"{CASES}/qdiscs/drr.json", "[]\n", None),
    )
    request = RunRequest(KernelRequest([], str(tree)), selftests=["auto, net:tun"])
    resolved, _ = resolve_auto(request, [Series("s", "", patches)], progress)
    assert resolved.selftests == ("net:tun", "tc-testing:qdiscs/novel")


def options(name, linux):
    return with_options(Config({}, frozenset(), {}), parse_selftests([name]), linux, {}).user


def test_only_the_common_qdiscs_need_no_build(linux):
    assert options(",".join(COMMON), linux) == {}
    for part in ("qdiscs/drr", "qdiscs/drr.json", "qdiscs", "tdc.sh"):
        assert options(f"tc-testing:{part}", linux) == {"CONFIG_NET_SCH_DRR": "y"}


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("tc-testing:qdiscs/none", r"has no .*qdiscs/none\.json"),
        ("tc-testing:../net/tun", "write it like"),
        ("net:lib/csum", "write it like"),
    ],
)
def test_a_bad_name(linux, name, said):
    with pytest.raises(InputError, match=said):
        options(name, linux)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("not ok 1 01 - old\nnot ok 2 02 - new\n", 1),
        ("ok 1 00 - fine\nok 2 01 - old # skipped\nok 3 02 - new # skipped\n", 0),
    ],
)
def test_only_the_tdc_cases_that_a_series_writes_must_pass(tmp_path, output, status):
    def file(*ids):
        return Blob(json.dumps([{"id": name} for name in ids]).encode())

    source = SimpleNamespace(
        base=SimpleNamespace(tree=SimpleNamespace(read=lambda path: file("01"))),
        applied=SimpleNamespace(overlay={f"{CASES}/qdiscs/fq.json": file("01", "02")}),
    )
    name, guest = "tc-testing:qdiscs/fq", Printer(output, status)
    trials = trials_of(guest, empty_archive(tmp_path), name, "patched")
    [reason] = Selftests(parse_selftests([name])).unproven(source, trials)
    assert "02 - new" in reason


def test_a_missing_module_is_named_before_anything_is_built(tmp_path, monkeypatch):
    """The guest's Python keeps its packages in `site-packages`, as on any host but Debian."""
    venv.create(tmp_path, symlinks=True)
    (tmp_path / "bin/clang").symlink_to("python3")
    [packages] = tmp_path.glob("lib/*/site-packages")
    (packages / "jsonschema.py").touch()
    (tmp_path / "yaml.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(requirements, "GUEST_PATH", str(tmp_path / "bin"))
    with pytest.raises(MachineError, match="lacks Python's yaml; "), open_selftests(["net:a.py"]):
        pass
    (packages / "yaml.py").touch()
    with open_selftests(["net:a.py"]) as selftests:
        assert selftests.tests
