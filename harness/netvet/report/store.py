"""Writes a result's files, and reads `result.json` back."""

import json
from pathlib import Path

from pydantic import ValidationError

from netvet.errors import InputError, MachineError
from netvet.host.files import write_whole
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
        _write(out / name, text)


def render_reports(result: Result, out: Path) -> None:
    """Writes every report but `result.json`."""
    # Imported here so that reading a result does not load Jinja2 and junitparser.
    from netvet.report import cover, junit, ktap, lcov, markdown, page

    renderers = {
        "junit.xml": junit.render,
        "report.ktap": ktap.render,
        "report.txt": cover.render,
        "report.md": markdown.render,
        "report.html": page.render,
    }
    for name, render in renderers.items():
        _write(out / name, render(result))
    if result.reach:
        _write(out / "reach.lcov", lcov.render(result.reach))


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


def _write(path: Path, text: str) -> None:
    try:
        write_whole(path, text)
    except OSError as error:
        raise MachineError(
            f"cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
        ) from error
