"""A YAML file as plain values, remembering the line of each."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from netvet.errors import InputError
from netvet.series import limits, mime

Location = tuple[str | int, ...]

#: YAML 1.2's numbers. PyYAML follows 1.1, where 1e-3 is text, 010 is 8 and 1:30 is 90.
INTEGER = re.compile(r"[-+]?\d[\d_]{0,30}(?<!_)")
FLOAT = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
MERGE = "<<"
MAX_VALUES = 50_000


@dataclass
class YamlFile:
    path: Path
    data: object = None
    lines: dict[Location, int] = field(default_factory=dict)
    texts: dict[Location, str] = field(default_factory=dict)
    """Each scalar as it was written."""
    visited: int = 0

    def error(self, location: Location, message: str) -> InputError:
        while location and location not in self.lines:
            location = location[:-1]
        return InputError(f"{self.path}, line {self.lines.get(location, 1)}: {message}")

    def convert(self, node: yaml.Node, location: Location) -> object:
        # Aliases can make a few lines stand for billions of values.
        self.visited += 1
        if self.visited > MAX_VALUES:
            raise self.error(location, f"the file has more than {MAX_VALUES} values")
        self.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*location, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, location)
        assert isinstance(node, yaml.ScalarNode)
        self.texts[location] = node.value
        return node.value if node.style else _scalar(node.value)

    def mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, object]:
        values: dict[str, object] = {}
        for key, value in node.value:
            here, line = (*location, str(key.value)), key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self.path}, line {line}: a key must be a name")
            if key.value in values:
                raise InputError(
                    f"{self.path}, line {line}: duplicate key `{key.value}`, "
                    f"first given on line {self.lines[here]}"
                )
            self.lines[here] = line
            values[key.value] = self.convert(value, here)
        merged = values.pop(MERGE, {})
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise self.error((*location, MERGE), f"`{MERGE}` must name a mapping")
            values = inherited | values
        return values


def read_yaml(path: Path) -> YamlFile:
    text = mime.to_text(limits.read_file(path, limits.MAX_MANIFEST_BYTES))
    # Text pasted from a web page has no-break spaces, which YAML reads as part of a word.
    text = text.replace("\xa0", " ")
    document = YamlFile(path)
    try:
        node = yaml.compose(text, Loader=yaml.SafeLoader)
        document.data = document.convert(node, ()) if node else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        if "mapping values are not allowed" in problem:
            hint = "; check the indentation, and put text that has `: ` in quotes"
        raise InputError(f"{path}, line {line}: not valid YAML: {problem}{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from error
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply, or contain themselves") from None
    return document


def _scalar(text: str) -> object:
    """`on` and `off` stay words, as ethtool uses them."""
    if text.lower() in ("", "~", "null"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if FLOAT.fullmatch(text) else text
