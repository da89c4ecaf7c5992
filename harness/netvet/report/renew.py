"""`netvet report`: a stored result in, its reports out."""

import tempfile
from pathlib import Path

from netvet.host.progress import Progress
from netvet.host.result_names import NIGHT_FILE, REPORTS
from netvet.host.results import record_files, recorded_files
from netvet.model.result import Result
from netvet.report.store import render_reports, write_files


def renew_reports(result: Result, out: Path, progress: Progress) -> None:
    """Writes none if a file that may be the user's has the name of one."""
    with tempfile.TemporaryDirectory() as scratch:
        render_reports(result, Path(scratch))
        texts = {path.name: path.read_bytes().decode() for path in Path(scratch).iterdir()}
    recorded = recorded_files(out)
    # A night in a history has no marker, nor has a whole copy that was made without hidden files.
    whole = (out / NIGHT_FILE).exists() or all((out / name).exists() for name in REPORTS)
    ours = set(texts) if recorded is None and whole else recorded or set()
    for name in sorted(texts.keys() - ours):
        if (path := out / name).exists():
            text = texts.pop(name)
            if not path.is_file() or path.read_bytes() != text.encode():
                progress.say(
                    f"No report was written: netvet cannot tell that it wrote {path}; move it."
                )
                return
    write_files(out, texts)
    if recorded is not None:
        record_files(out, texts)
