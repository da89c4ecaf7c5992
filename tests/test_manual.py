"""The manual's examples are accepted as they stand, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from netvet.cli.commands import app
from netvet.series.manifest import load_claims

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for named, text in found if named in language]


COMMANDS = [
    command
    for page in PAGES
    for block in blocks(page, ("", "sh"))
    for command in re.findall(r"(?:^|run |bin/)netvet (.*)", block.replace("\\\n", " "), re.M)
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_understood(command):
    name, *args = shlex.split(command, comments=True)
    get_command(app).commands[name].make_context(name, args)


def test_every_command_and_every_option_of_run_is_in_the_reference():
    reference = (TOP / "docs/reference.md").read_text()
    commands = get_command(app).commands
    options = [name for param in commands["run"].params for name in param.opts if name[0] == "-"]
    wanted = [*(f"netvet {name}" for name in commands), *options]
    assert [name for name in wanted if f"`{name}" not in reference] == []


def test_the_manifest_example_loads(tmp_path):
    [example] = blocks(TOP / "docs/series.md", ("yaml",))
    (tmp_path / "series.yaml").write_text(example)
    assert len(load_claims(tmp_path / "series.yaml").claims) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_for_scenarios_is_up_to_date():
    made = subprocess.check_output([sys.executable, TOP / "ci/net_reference.py"], text=True)
    assert (TOP / "docs/net.md").read_text() == made, "python ci/net_reference.py > docs/net.md"


def test_it_has_every_call_that_the_bundled_scenarios_make_on_netvet():
    objects = "guest|record|tap|veth|link|counters|cost|iperf3|ktap|pktgen|udp|xdp"
    source = "".join(path.read_text() for path in TOP.glob("harness/netvet/scenarios/*.py"))
    called = set(re.findall(rf"\b(?:{objects})\.(\w+)\(", source))
    listed = re.findall(r"^- `(?:with )?(?:\w+\.)?(\w+)\(", (TOP / "docs/net.md").read_text(), re.M)
    assert len(called) > 20 and called - set(listed) == set()
