"""These tests use the user's own cache, so that a kernel is built once and not once a run."""

import pytest

from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.series.load import load_series
from running import BASE, Run
from standin import diff


@pytest.fixture(scope="session")
def linux():
    return open_base(BASE, Progress())


@pytest.fixture(scope="session")
def builder(linux):
    return Builder(linux, load_config(host_arch()), host_arch(), Progress())


@pytest.fixture(scope="session")
def kernel(builder):
    return builder.base()


@pytest.fixture
def run(tmp_path):
    def run(*args, base=BASE):
        return Run(tmp_path / "out", *args, "--base", base)

    return run


@pytest.fixture
def plant(linux, tmp_path):
    """A patch file that puts a statement into a function, after its declarations."""

    def plant(path, function, statement):
        text = linux.read(path).data.decode()
        at = text.index("\n\n", text.index(function)) + 2
        file = tmp_path / "planted.patch"
        file.write_text(diff(path, text, f"{text[:at]}\t{statement}\n{text[at:]}"))
        return file

    return plant


@pytest.fixture
def find(request):
    """A bundled series by its name, or a posted one by its file's."""
    return lambda name: (
        request.getfixturevalue("shared") / "series" / name if name.endswith(".mbox") else name
    )


@pytest.fixture
def rearranged(tmp_path):
    """A folder with these of a series' diffs in this order, and an (old, new) edit to the last."""

    def rearranged(series, numbers, edit=None):
        patches = load_series(str(series)).patches
        diffs = [patches[number - 1].diff.decode() for number in numbers]
        if edit:
            assert diffs[-1].count(edit[0]) == 1
            diffs[-1] = diffs[-1].replace(*edit)
        (tmp_path / "series").mkdir()
        for position, text in enumerate(diffs, 1):
            (tmp_path / f"series/{position}.patch").write_text(text)
        return tmp_path / "series"

    return rearranged


@pytest.fixture
def scenarios(tmp_path):
    """The arguments that run these scenarios once on the base alone."""

    def scenarios(source):
        (tmp_path / "test_own.py").write_text(source)
        return "--no-series", "--scenarios", tmp_path / "test_own.py", "-k", "own", "--rounds", 1

    return scenarios
