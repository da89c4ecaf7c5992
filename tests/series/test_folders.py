"""Folders, standard input, and names that are none of these."""

import io
import subprocess
import sys

import pytest

from netvet.errors import InputError
from netvet.series.load import bundled_names, load_series
from series.postbag import diff, origins, posting, subjects, unsent


def test_format_patch_output(folder):
    files = {f"000{n}-step.patch": text for n, text in enumerate(posting())}
    series = folder(files | {"notes.txt": "To do.", "0001-step.patch~": "old"})
    assert (series.title, len(series.patches), series.notes) == ("step plan", 3, ())


def test_renamed_files_reorder_the_series(folder):
    series = folder({"1-b.patch": unsent(2, 2), "2-a.patch": unsent(1, 2)})
    assert subjects(series) == ["step 2", "step 1"]
    assert "order 2, 1" in series.notes[0]


def test_plain_diffs_go_by_number(folder):
    series = folder({"10.diff": diff("b.c"), "9.diff": diff("a.c")})
    assert [patch.files for patch in series.patches] == [("a.c",), ("b.c",)]


def test_quilt(folder):
    series = folder({"series": "# order\nb -p1\na\n", "a": diff("a.c"), "b": diff("b.c")})
    assert subjects(series) == ["b", "a"]


def test_two_revisions_in_one_folder(folder):
    files = {f"000{n}.patch": unsent(n, 2, "old") for n in (1, 2)}
    files |= {f"v2-000{n}.patch": unsent(n, 2, version="v2") for n in (1, 2)}
    assert subjects(folder(files)) == ["step 1", "step 2"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"0001.patch": unsent(1, 3), "0003.patch": unsent(3, 3)}, "2/3 is missing"),
        ({"0001.patch": unsent(1, 2), "0002.patch": ""}, "0002.patch is empty"),
        ({"0001.patch": diff(), "0002.patch": "Text."}, "0002.patch: it has no diff"),
        (
            {"1-a.patch": unsent(1, 2), "1-b.patch": unsent(1, 2, "b"), "2.patch": unsent(2, 2)},
            "stale",
        ),
        ({"notes.txt": "To do."}, "holds no patches"),
    ],
)
def test_a_folder_that_is_refused(folder, files, cause):
    with pytest.raises(InputError, match=cause):
        folder(files)


def test_maildir(folder):
    boxes = ["new/9", "cur/8:2,S", "new/7", "cur/6:2,"]
    files = {box: text.partition("\n")[2] for box, text in zip(boxes, posting(), strict=True)}
    assert origins(folder(files | {"tmp/5": posting(2)[1]})) == ["v1"] * 3


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("".join(posting()).encode())))
    assert len(load_series("-").patches) == 3


@pytest.mark.parametrize(
    "spec", ["", "gone", "../gone", "a/../b", "a@b.patch", "./a@b", "x" * 5000]
)
def test_a_missing_file(spec):
    with pytest.raises(InputError, match="no such file"):
        load_series(spec)


def test_every_bundled_series_loads():
    for name in bundled_names():
        assert load_series(name).base
        with pytest.raises(InputError, match=f"Did you mean {name}"):
            load_series(name[:-1])


def test_a_local_series_needs_no_heavy_import():
    code = "import sys, netvet.series.load; print({'requests', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
