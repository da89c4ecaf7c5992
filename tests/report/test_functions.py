"""Cost by function: on the terminal, on the page and for KCachegrind."""

import re
import shutil
import subprocess

import pytest

from netvet.host.results import results_folder
from netvet.model.result import Column
from netvet.report import callgrind, page
from netvet.report.store import write_reports
from report import results
from report.results import counted, passing
from report.test_page import Parsed
from report.test_text_reports import terminal

VETH = counted("veth", veth_xmit=(200, 300), dev_xmit=(500, 540), memcpy=(900.25, 900.75))


def of(*rows):
    return passing(comparisons=rows)


def test_the_terminal_names_the_few_that_moved_and_sums_the_rest():
    costs = {f"f{n}": (100, 100 + n) for n in range(6)}
    result = of(counted("veth", gone=(30, 0), still=(7, 7.9), **costs))
    assert "\n    gone -30.0, f5 +5.0, f4 +4.0, f3 +3.0, 1 more +2.0\n" in terminal(result)
    assert "f3 +3.0, f2 +2.0\n" in terminal(result, verbose=True)


def test_a_finding_is_told_once():
    tap = counted("tap", dev_xmit=(700, 740.2), tun_xmit=(2000, 2010))
    qdisc = counted("qdisc", "same", dev_xmit=(9000, 9040))
    other = counted("other", dev_xmit=(7000, 7080))
    text = terminal(of(VETH, tap, qdisc, other))
    assert re.findall(r"dev_xmit \S+", text) == ["dev_xmit +40.0", "dev_xmit +80.0"]
    assert "tun_xmit +10.0, 1 as above +40.2" in text
    assert "path=qdisc" not in text


def test_a_move_within_the_tolerance_is_still_shown():
    assert "veth_xmit +5.0" in terminal(of(counted("veth", "same", veth_xmit=(3000, 3005))))


def test_the_page_has_every_function_in_a_closed_table():
    [table] = re.findall(
        r"<details>\s*<summary>3 functions.*?</details>", page.render(of(VETH)), re.S
    )
    cells = " ".join(re.findall(r"<td>(.*?)</td>", table))
    assert cells == (
        "veth_xmit 200.0 300.0 +100.0 dev_xmit 500.0 540.0 +40.0 memcpy 900.2 900.8 +0.5 "
        "total 1600.2 1740.8 +140.5"
    )
    assert 'href="./callgrind/callgrind.out.packet_cost-path-veth.patched"' in table


def test_the_base_alone_has_no_moves_and_one_profile():
    result = passing(series=(), comparisons=(VETH.model_copy(update={"patched": Column()}),))
    assert "veth_xmit" not in terminal(result, verbose=True)
    assert "<summary>3 functions</summary>" in page.render(result)
    assert [profile.side for profile in callgrind.profiles(result)] == ["base"]


def test_names_stay_text():
    hostile, plain = (of(counted(t, **{t: (1, 9)})) for t in (results.HOSTILE, "plain"))
    assert Parsed(hostile).tags == Parsed(plain).tags
    assert terminal(hostile).replace("\n", "").isprintable()
    one, other = (callgrind.render(callgrind.profiles(each)[0]) for each in (hostile, plain))
    assert len(one.splitlines()) == len(other.splitlines())


@pytest.mark.skipif(not shutil.which("callgrind_annotate"), reason="needs valgrind")
def test_callgrind_annotate_reads_the_files(tmp_path):
    row = counted("veth", veth_xmit=(200, 300.5), gone=(9, -0.01), **{"(2) odd": (1, 1)})
    write_reports(of(row), tmp_path)
    file = tmp_path / "callgrind/callgrind.out.packet_cost-path-veth.patched"
    argv = ["callgrind_annotate", "--threshold=100", file]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert not done.stderr
    assert re.findall(r"^ *([\d,]+) \(.*?%\) +(.*)", done.stdout, re.M) == [
        ("301,500", "PROGRAM TOTALS"),
        ("300,500", "???:veth_xmit"),
        ("1,000", "???:(2) odd"),
    ]


def test_each_row_has_files_of_its_own_which_the_next_command_removes(tmp_path):
    rows = [counted(path, f=(1, 2)) for path in ("a/b", "a b", "../" + "é" * 300, "x" * 300)]
    with results_folder(tmp_path) as out:
        write_reports(of(*rows), out)
    assert len(list((out / "callgrind").iterdir())) == 8
    (out / "callgrind/callgrind.out.4242").touch()
    with results_folder(tmp_path):
        assert [path.name for path in (out / "callgrind").iterdir()] == ["callgrind.out.4242"]
