import json

import pytest

from netvet.errors import InputError, MachineError
from netvet.model.result import Result
from netvet.report import page
from netvet.report.store import read_result, render_reports, write_reports
from report import results

REPORTS = {"junit.xml", "report.html", "report.ktap", "report.md", "report.txt"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("shape", results.SHAPES)
def test_reports_can_be_made_again_from_the_stored_result(shape, tmp_path):
    write_reports(shape(), tmp_path / "first")
    render_reports(read_result(tmp_path / "first"), tmp_path / "again")

    first = contents(tmp_path / "first")
    reports = REPORTS | ({"reach.lcov"} if shape().reach else set())
    assert first.keys() == reports | {"result.json"}
    assert contents(tmp_path / "again") == {name: first[name] for name in reports}


def test_result_is_read_back_unchanged(tmp_path):
    write_reports(results.failing(), tmp_path)
    assert read_result(tmp_path / "result.json") == results.failing()


def test_invalid_utf8_is_stored_so_that_a_strict_reader_takes_it(tmp_path):
    write_reports(results.hostile("a\udcff\ud800\x1b"), tmp_path)
    stored = Result.model_validate_json((tmp_path / "result.json").read_bytes())
    assert stored.summary == "a\\xff\\ud800\x1b"


def test_result_survives_a_report_that_breaks(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "render", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_reports(results.passing(), tmp_path)
    assert read_result(tmp_path).verdict == "pass"


def test_unwritable_file_is_one_message_and_leaves_nothing(tmp_path):
    (tmp_path / "result.json").mkdir()
    with pytest.raises(MachineError, match=r"cannot write .*result\.json"):
        write_reports(results.passing(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b'{"format": 1, "verd', "not JSON"),
        (b"\xff\xfe\xfa", "not JSON"),
        (b"[" * 5000, "not JSON"),
        (b"[]", "no format number"),
        (b'{"format": 2}', "Upgrade netvet"),
        (json.dumps(results.conflict().model_dump() | {"verdict": "ok"}).encode(), "verdict: "),
    ],
    ids=["missing", "cut", "binary", "deep", "other", "newer", "invalid"],
)
def test_unreadable_result_is_one_message(content, message, tmp_path):
    if content is not None:
        (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        read_result(tmp_path)
    assert "\n" not in str(caught.value)
    assert "result.json" in str(caught.value)
