import json

import pytest
from typer.testing import CliRunner

from check.minilinux import HARMLESS, SIGNED, mail, series, statuses
from netvet.cli.commands import app
from netvet.errors import InputError
from standin import diff


@pytest.fixture
def netvet(linux, tmp_path):
    def netvet(text, *args):
        (tmp_path / "a.mbox").write_text(text)
        argv = ["check", str(tmp_path / "a.mbox"), "--base", str(linux), "--skip=sparse", *args]
        return CliRunner().invoke(app, argv, catch_exceptions=False)

    return netvet


def test_a_clean_patch_passes_every_check(netvet):
    done = netvet(mail(), "--json", "--strict")
    review = json.loads(done.stdout)
    assert (done.exit_code, review["format"], review["verdict"]) == (0, 1, "pass")
    others = {one["check"] for one in review["checks"] if one["status"] != "pass"}
    assert others == {"fixes-present", "fixes", "selftest", "clang", "sparse"}


def test_the_terminal_shows_cause_and_verdict_and_text_stays_text(netvet):
    done = netvet(mail(message="Fixes: [bold]\x1b[2J\n"), "--skip", "build,checkpatch")
    assert done.exit_code == 1 and done.stdout.endswith("Verdict: FAIL\n")
    assert r"| Fixes: [bold]\x1b[2J" in done.stdout and "build (--skip" in done.stdout
    done = netvet(mail(message=f'Fixes: {"a" * 12} ("a")\n{SIGNED}'), "--skip=build")
    assert done.exit_code == 3 and "Not run in full: fixes, cc." in " ".join(done.stdout.split())


def test_an_unknown_check_is_refused(netvet):
    with pytest.raises(InputError, match="--skip biuld"):
        netvet(mail(), "--skip=biuld")


def test_nothing_passes_on_source_that_a_patch_did_not_reach(check):
    review = check(series(diff("net/tun.c", "a\n", "b\n"), HARMLESS), "inline", "build", "sign-off")
    assert statuses(review, "apply") == ["fail", "not run"]
    assert statuses(review, "inline") == statuses(review, "build") == ["not run"] * 2
    assert statuses(review, "sign-off") == ["pass"] * 2


def test_a_patch_that_the_base_has_is_undecided(check, linux):
    (linux / "net/veth.c").write_text("int veth;\nint more;\n")
    assert check(mail(), "build").verdict == "undecided"
