from dataclasses import replace

import pytest

from check.minilinux import FILES
from netvet.check import command as workflow
from netvet.check.result import CHECKS
from netvet.model.request import KernelRequest
from netvet.series.load import load_series
from standin import write_tree


@pytest.fixture
def linux(tmp_path, private_cache):
    return write_tree(tmp_path / "linux", FILES)


@pytest.fixture
def check(linux, tmp_path, progress, monkeypatch):
    """Runs only the named checks on the text of an mbox."""

    def check(text, *names, remote=False, strict=False, **asked):
        (tmp_path / "series.mbox").write_text(text)
        series = replace(
            load_series(asked.pop("spec", str(tmp_path / "series.mbox"))), remote=remote
        )
        monkeypatch.setattr(workflow, "load_stack", lambda *_: [series])
        request = KernelRequest(**{"base": str(linux), **asked})
        skip = set(CHECKS) - {"apply", *names}
        return workflow.check(request, progress, skip=skip, strict=strict)

    return check
