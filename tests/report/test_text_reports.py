"""The terminal, the cover letter's table and Markdown."""

import io
import re
from functools import partial

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from netvet.report import cover, junit, ktap, markdown, page
from netvet.report.terminal import print_result
from netvet.report.text import one_line
from report import results


def terminal(result, width=80, verbose=False):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    print_result(result, console, verbose=verbose)
    return console.file.getvalue()


RENDERERS = {
    "terminal": terminal,
    "verbose": partial(terminal, verbose=True),
    "cover": cover.render,
    "markdown": markdown.render,
    "html": page.render,
    "junit": junit.render,
    "ktap": ktap.render,
}


@pytest.mark.parametrize("report", RENDERERS)
def test_invisible_characters_are_spelt_out(report):
    text = RENDERERS[report](results.hostile())
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[2J\x00\x07\x9b\r\u202e\u2028\uffff\xff\ud800" in text


@pytest.mark.parametrize("report", RENDERERS)
def test_every_report_names_base_and_accelerator(report):
    text = RENDERERS[report](results.passing())
    assert "debian:7.2.12" in text
    assert "TCG (qemu); emulated speed is not hardware speed" in text


@pytest.mark.parametrize("shape", [s for s in results.SHAPES if s is not results.hostile])
@pytest.mark.parametrize("verbose", [False, True])
def test_terminal_fits_and_ends_with_the_verdict(shape, verbose):
    lines = terminal(shape(), verbose=verbose).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert lines[-1] == f"Verdict: {shape().verdict.upper()}"


@pytest.mark.parametrize("verbose", [False, True])
def test_narrow_terminal_loses_nothing(verbose):
    narrow, wide = (terminal(results.failing(), width, verbose) for width in (20, 80))
    assert narrow.split() == wide.split()


def test_verbose_terminal_tells_the_whole_story():
    text = " ".join(terminal(results.failing(), verbose=True).split())
    for part in (
        "ring_loss 64% 0% -64pp -72pp..-56pp better",
        "qdisc_drops 0 86.5k +86.5k +64.5k..+104k not judged",
        "4512.0 4612.0 +2.2% +2.1%..+2.3% worse (the series accepts up to +5.0%)",
        "kicks_per_packet 0 0 - unbounded inconclusive",
        "false: tap_flood qdisc=fq_codel threads=1 ring_loss is 0.2",
        "threads=1, caused by the series WARNING in tun_net_xmit Patch: 2 (tun: stop the queue)",
        "| WARNING: net/core/dev.c:4021",
        "lines left out]",
        "end trace",
        "stall in veth_reorder streams=4, the base's own",
        "Patch 1 (ptr_ring: add a helper) is already in the base",
        "applied with fuzz: drivers/net/tun.c:1052 (1)",
        "left out: vhost_tcp, vhost_tx",
    ):
        assert part in text
    assert "did not fill the ring" in terminal(results.undecided())


def test_terminal_does_not_read_rich_markup():
    result = results.hostile("[bold]b[/red]:smile:")
    assert "Base: [bold]b[/red]:smile:" in terminal(result, verbose=True)
    assert "FAIL: [bold]b[/red]:smile:" in terminal(result)


def test_base_alone_is_not_shown_as_a_comparison():
    text = terminal(results.base_alone())
    assert re.search(r"ring_loss +64% +61% +70%\n", text)
    assert "patched" not in text
    assert "inconclusive" not in text


@pytest.mark.parametrize("shape", [*results.SHAPES, lambda: results.hostile("--- " + "漢#" * 99)])
def test_cover_table_is_safe_in_a_commit_message(shape):
    for line in cover.render(shape()).splitlines():
        assert cell_len(line) <= 72
        assert line == line.rstrip()
        assert not line.startswith(("---", "#", "diff -", "From "))


def test_cover_table_keeps_its_columns_and_method():
    text = cover.render(results.passing())
    assert "                      base  patched  change       interval  result\n" in text
    assert "  throughput (bit/s)  1.9G     1.7G    -11%      unbounded  inconclusive\n" in text
    assert "Method: Paired rounds, 95% intervals." in text


@pytest.mark.parametrize(
    "text",
    [results.HOSTILE, "1. a", "- a", "# a #", "`a@b`|x@y\\", "__a__ ~~b~~ ![c](http://d)", "==="],
)
def test_markdown_keeps_foreign_text_as_text(text):
    def parse(text):
        tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(
            markdown.render(results.hostile(text))
        )
        inline = [child for token in tokens for child in token.children or ()]
        markup = [t.type for t in tokens + inline if t.type not in ("text", "code_inline")]
        return markup, "".join(token.content for token in inline)

    markup, shown = parse(text)
    assert markup == parse("plain")[0]
    assert one_line(text) in shown
