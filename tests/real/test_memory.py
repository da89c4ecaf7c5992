"""What is kept of a real base."""

import pytest

from standin import diff

pytestmark = pytest.mark.kernel

VETH, LINE = "drivers/net/veth.c", "\tskb_tx_timestamp(skb);\n"


def test_the_base_is_recalled_with_its_reach_but_not_to_blame_a_series(run, linux, tmp_path):
    def quick(line):
        text = linux.read(VETH).data.decode()
        assert text.count(LINE) == 1
        (tmp_path / "edit.patch").write_text(diff(VETH, text, text.replace(LINE, line)))
        done = run(tmp_path / "edit.patch", "--quick")
        return done, [trial for trial in done.result["trials"] if trial["side"] == "base"]

    for _ in range(2):
        done, on_base = quick("")  # A line that is removed must be seen to run on the base.
        assert done.status == 0, done.said
    assert any(trial["recalled"] for trial in on_base if trial["scenario"] == "packet_cost")
    assert on_base[-1]["facts"]["recalled"] >= 20
    assert done.result["reach"]["ran"] == done.result["reach"]["lines"] > 0

    done, on_base = quick(LINE + '\tasm volatile(".rept 100\\nnop\\n.endr");\n')
    assert (done.status, done.failures[0]["kind"]) == (1, "regression"), done.said
    blamed = [trial for trial in on_base if trial["params"] == done.failures[0]["params"]]
    assert blamed and not any(trial["recalled"] for trial in blamed)
