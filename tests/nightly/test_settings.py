"""The settings file, and the jobs in ci/ that use it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from netvet.errors import InputError
from netvet.nightly.settings import Settings, load_settings
from netvet.series.load import bundled_names

JOBS = Path(__file__).parents[2] / "ci/nightly"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "night.yaml").write_text(text)
        return load_settings(tmp_path / "night.yaml", options)

    return load


def test_no_file_and_an_empty_one_give_the_defaults(load):
    assert load("# nothing\nseries:\n") == load_settings(None, {"base": None}) == Settings()


def test_values_as_people_write_them(load, tmp_path):
    (tmp_path / "mine.mbox").touch()
    settings = load(
        "reference: 012345678e12\nhistory: kept\nseries: [mine.mbox, veth-bql, a@b.org]\n"
        "kconfig: extra.config\nwebhook: yes\nparams: {tap_flood: {threads: 2}}\nrounds: '3'\n",
        rounds=5,
    )
    assert settings == Settings(
        reference="012345678e12",
        history=tmp_path / "kept",
        series=[str(tmp_path / "mine.mbox"), "veth-bql", "a@b.org"],
        kconfig=[tmp_path / "extra.config"],
        webhook=True,
        params={"tap_flood": {"threads": [2]}},
        rounds=5,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "base: net\nkeep-nights: 3",
            "line 2: unknown key .* did you mean `keep_nights`",
        ),
        ("\nkeep_nights: 0", "line 2: `keep_nights` must be greater than or equal to 1, not 0"),
        ("bisect_minutes: 2h", "must be a valid number, not the text '2h'"),
        ("series:\n  - a\n  - {b: c}", "line 3: each of `series` must be text"),
        ("url: example.org", "must be a URL that starts with"),
        ("base: net\nbranches: x", "cannot go with `base`"),
        ("\nbase: ''", "line 2: `base` must be text, not empty"),
        ("serie:", "did you mean `series`"),
        ("params:\n  s:\n    threads: [1, [2]]", "line 3: each of `threads` must be one word"),
        ("- net", "must be a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_the_example_carries_the_bundled_series():
    assert sorted(load_settings(JOBS / "settings.yaml", {}).series) == bundled_names()


@pytest.mark.parametrize("site", ["https://someone.example.org/netvet", ""])
def test_the_github_job_passes_on_where_its_site_is(tmp_path, site):
    job = yaml.safe_load((JOBS / "github.yml").read_text())["jobs"]["night"]
    [pages] = [step for step in job["steps"] if "configure-pages" in step.get("uses", "")]
    [night] = [step for step in job["steps"] if "netvet nightly" in step.get("run", "")]
    assert job["steps"].index(pages) < job["steps"].index(night)
    assert job["permissions"]["pages"] == "read"
    output = f"${{{{ steps.{pages['id']}.outputs.base_url }}}}"
    env = {name: site for name, value in night["env"].items() if value == output}
    script = night["run"].replace(".venv/bin/netvet", "printf '%s\\n'")
    words = subprocess.check_output(["bash", "-c", script], env=os.environ | env, text=True).split()
    assert words[words.index("night") + 1 :] == (["--url", site] if site else [])


def actionlint(path):
    """`ci/bootstrap test` puts it beside the environment's Python."""
    program = Path(sys.executable).with_name("actionlint")
    return subprocess.run([program, path], capture_output=True, text=True)


def test_the_github_workflow_passes_actionlint():
    done = actionlint(JOBS / "github.yml")
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_would_find_a_mistake_in_it(tmp_path):
    text = (JOBS / "github.yml").read_text().replace("needs: night", "needs: day")
    (tmp_path / "github.yml").write_text(text)
    done = actionlint(tmp_path / "github.yml")
    assert done.returncode == 1 and 'needs job "day"' in done.stdout
