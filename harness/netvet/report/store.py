"""Writes a result's files, and reads `result.json` back."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from netvet.errors import InputError, MachineError
from netvet.host.files import write_whole
from netvet.host.progress import Progress
from netvet.host.result_names import LCOV, NIGHT_FILE, REPORTS
from netvet.host.results import record_files, recorded_files
from netvet.model.base import Value
from netvet.model.result import Result
from netvet.report.text import encodable, one_line

RESULT_FILE = "result.json"
FORMAT: int = Result.model_fields["format"].default


def write_reports(result: Result, out: Path) -> None:
    """`result.json` comes first: if anything after it fails, the rest can be made again."""
    write_files(out, {RESULT_FILE: as_json(result)})
    render_reports(result, out)


def as_json(value: Value) -> str:
    return json.dumps(_encodable(value.model_dump()), indent=1) + "\n"


def write_files(out: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        try:
            write_whole(path := out / name, text)
        except OSError as error:
            cure = "Check the folder's permissions and free space."
            raise MachineError(f"cannot write {path}: {error.strerror}. {cure}") from error


def render_reports(result: Result, out: Path) -> None:
    """Writes every report but `result.json`."""
    for name, text in reports(result):
        write_files(out, {name: text})


def reports(result: Result) -> Iterator[tuple[str, str]]:
    """Each one's file name and text."""
    # Imported here so that reading a result does not load Jinja2 and junitparser.
    from netvet.report import callgrind, cover, junit, ktap, lcov, markdown, page

    yield "junit.xml", junit.render(result)
    yield "report.ktap", ktap.render(result)
    yield "report.txt", cover.render(result)
    yield "report.md", markdown.render(result)
    yield "report.html", page.render(result)
    if result.reach:
        yield LCOV, lcov.render(result.reach)
    for profile in callgrind.profiles(result):
        yield profile.name, callgrind.render(profile)


def renew_reports(result: Result, out: Path, progress: Progress) -> None:
    """For `netvet report`. Writes none if a file that may be the user's has the name of one."""
    texts = dict(reports(result))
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


def read_result(path: Path) -> Result:
    """Takes a run's folder, or the `result.json` in it."""
    try:
        if path.is_dir():
            path /= RESULT_FILE
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Name the --out folder of a finished run."
        ) from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not JSON ({error})") from error

    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise _damaged(path, "it has no format number")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this netvet reads format {FORMAT}. Upgrade netvet."
        )
    try:
        return Result.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged or is not a netvet result: {one_line(cause)}. Repeat the run."
    )


def _encodable(value: object) -> object:
    """JSON can spell a lone surrogate, but strict readers refuse the whole file for it."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value
