import re
from html.parser import HTMLParser

import pytest

from netvet.model.metrics import RTT_P50
from netvet.model.result import Interval
from netvet.report import page
from netvet.report.plots import interval_plot
from netvet.report.sweeps import sweeps
from report import results
from report.results import FLOOD, comparison


class Parsed(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags = []
        self.attributes = []
        self.text = ""
        self.feed(page.render(result))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("shape", results.SHAPES)
def test_page_stands_alone_and_draws_within_its_plots(shape):
    parsed = Parsed(shape())
    assert not {"script", "link", "img", "iframe"} & set(parsed.tags)
    assert not re.search(r"None|\bnan\b|url\(", parsed.text)
    for name, value in parsed.attributes:
        if name == "href":
            assert value.startswith(("#", "./"))
        if name in ("x", "y", "x1", "x2", "y1", "y2", "cx", "cy", "width") and "%" in value:
            assert 0 <= float(value[:-1]) <= 100


def test_sections_come_in_order_of_interest():
    headings = re.findall(r'<h2>(.*)</h2>|class="verdict">(\w+)', page.render(results.failing()))
    order = ["FAIL", "Claims", "Notes", "Measurements", "Sweeps", "Failures", "What ran where"]
    assert ["".join(heading) for heading in headings] == order


def test_markup_stays_text():
    text = '"><b onclick=x>&amp;</b></pre></title>{{ 1 }}'
    parsed, plain = Parsed(results.hostile(text)), Parsed(results.hostile("plain"))
    assert parsed.tags == plain.tags
    assert [name for name, _ in parsed.attributes] == [name for name, _ in plain.attributes]
    assert text in parsed.text


@pytest.mark.parametrize(
    ("log", "links"),
    [("boots/a b", {"./boots/a%20b"}), ("x:y", {"./x%3Ay"}), ("//x", set()), ("../x", set())],
)
def test_links_stay_in_the_results_folder(log, links):
    found = {value for name, value in Parsed(results.hostile(log)).attributes if name == "href"}
    assert found - {"#failure-1", "#reach"} == links


def test_interval_beyond_the_tolerance_is_drawn_beyond_the_band():
    plot = interval_plot(comparison(FLOOD, RTT_P50, (1,), (2,), "worse", (1.5, 2, 2.5)))
    assert plot.tolerance.start < 50 < plot.tolerance.end < plot.run_interval.start
    assert plot.run_interval.start < plot.interval.start < plot.estimate < plot.interval.end


def test_ratio_of_zero_and_missing_bound_run_off_the_plot():
    row = comparison(FLOOD, RTT_P50, (1,), (0,), estimate=0, interval=Interval(low=0))
    plot = interval_plot(row)
    assert plot.interval.open_start
    assert plot.interval.open_end
    assert plot.estimate == plot.interval.start


def test_sweep_holds_the_other_parameters_still():
    first, second = sweeps(results.result("pass", comparisons=list(results.sweep())[::-1]))
    assert (first.parameter, first.case) == ("tx_usecs", "veth_latency qdisc=sfq rules=5000")
    assert second.case == "veth_latency qdisc=fq_codel rules=5000"
    assert [step.label for step in first.steps] == ["0", "100", "1000", "10000"]
    assert first.steps[0].patched.median > first.steps[-1].patched.median  # y runs downwards


@pytest.mark.parametrize(
    ("values", "ticks"),
    [((0, 0), ["0", "0.5", "1"]), ((0.2, 90), ["0.1", "1", "10", "100"])],
)
def test_sweep_axis(values, ticks):
    rows = [
        comparison({"scenario": "s", "params": {"size": size}}, RTT_P50, (value,), ())
        for size, value in enumerate(values)
    ]
    (sweep,) = sweeps(results.result("pass", comparisons=rows))
    assert [label for _, label in sweep.ticks] == ticks


def test_two_point_sweeps_give_way_to_a_longer_one():
    rows = [
        comparison({"scenario": "s", "params": {"rules": rules, "size": size}}, RTT_P50, (1,), ())
        for rules in (0, 5000)
        for size in (1, 2, 3)
    ]
    drawn = sweeps(results.result("pass", comparisons=rows))
    assert [sweep.parameter for sweep in drawn] == ["size", "size"]
